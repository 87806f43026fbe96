package client

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Holder is the query.Source, and the query.ItemSource, that asks the process which holds a store. Its answers, errors
// and progress are those that the store would give here. server.Handler.Unlimited describes the requests.
type Holder struct {
	socket *socket.Client
	// hold is the path of the ledger that the holder keeps until release.
	hold    string
	release func()
}

// Hold makes the holder keep a ledger until Close, or until ctx ends.
func Hold(ctx context.Context, c *socket.Client, moment query.Moment) (*Holder, error) {
	next, release := iter.Pull2(socket.Call(ctx, c, "/holds", query.Query{Kind: query.HeaderKind, Moment: moment}.Form()))
	path, err, _ := next()
	if err != nil {
		release()
		return nil, err
	}
	return &Holder{socket: c, hold: string(path), release: release}, nil
}

// Close lets go of the ledger.
func (h *Holder) Close() {
	h.release()
	h.socket.Close()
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

func (h *Holder) stream(ctx context.Context, q query.Query) iter.Seq2[[]byte, error] {
	return socket.Call(ctx, h.socket, h.hold+"/"+query.Routes[q.Kind].Name, q.Form())
}
