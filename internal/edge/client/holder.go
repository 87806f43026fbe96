package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Holder is the query.Source, and the query.ItemSource, that asks the process which holds a store. Its answers, errors
// and progress are those that the store would give here. server.Handler.Unlimited describes the requests.
type Holder struct {
	http *http.Client
	// hold is the path of the ledger that the holder keeps for as long as holding is open.
	hold    string
	holding io.Closer
}

// Hold makes the holder keep a ledger until Close, or until ctx ends. web is from package socket.
func Hold(ctx context.Context, web *http.Client, moment query.Moment) (*Holder, error) {
	frames, err := socket.Post(ctx, web, "/holds", query.Query{Kind: query.HeaderKind, Moment: moment}.Form())
	if err != nil {
		return nil, err
	}
	path, err := frames.Next(ctx)
	if err != nil {
		return nil, errors.Join(err, frames.Close())
	}
	return &Holder{http: web, hold: string(path), holding: frames}, nil
}

// Close lets go of the ledger.
func (h *Holder) Close() {
	_ = h.holding.Close() // nothing more is read from it
	h.http.CloseIdleConnections()
}

// Ask implements query.Source.
func (h *Holder) Ask(ctx context.Context, q query.Query, send func(query.Answer) error) error {
	for data, err := range h.stream(ctx, q) {
		answer := query.Routes[q.Kind].NewAnswer()
		if err == nil {
			err = json.Unmarshal(data, answer)
		}
		if page, hasRows := answer.(*query.Page); hasRows {
			for i := range page.Rows {
				err = cmp.Or(err, page.Rows[i].AddJSON())
			}
		}
		if err == nil {
			err = send(answer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Items implements query.ItemSource.
func (h *Holder) Items(ctx context.Context, q query.Query) iter.Seq2[store.RawItem, error] {
	return func(yield func(store.RawItem, error) bool) {
		for data, err := range h.stream(ctx, q) {
			if err != nil {
				yield(store.RawItem{}, err)
			} else if !yield(query.SplitItem(data), nil) {
				return
			}
		}
	}
}

// stream yields the data of a query's answer. An error ends the iteration.
func (h *Holder) stream(ctx context.Context, q query.Query) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		frames, err := socket.Post(ctx, h.http, h.hold+"/"+query.Routes[q.Kind].Name, q.Form())
		if err != nil {
			yield(nil, err)
			return
		}
		defer frames.Close()
		for {
			if data, err := frames.Next(ctx); err == io.EOF || !yield(data, err) || err != nil { //nolint:errorlint // as from a reader
				return
			}
		}
	}
}
