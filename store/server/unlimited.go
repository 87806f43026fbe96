package server

import (
	"context"
	"crypto/rand"
	"iter"
	"math"
	"net/http"
	"net/url"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

// Unlimited returns the handler for the store's Unix socket, whose callers are trusted. Never mount it anywhere else.
//
// It has the handler's routes, and two more for commands. POST /holds keeps a ledger open for as long as that request
// lasts, and answers with a path. Below that path each query has its route again, which streams the whole answer from
// that ledger. It has no time limit, and has a worker only while it makes a page, so a caller that stops reading holds
// up only itself. Its parameters are a JSON object of lists, since a form holds only so many.
func (h *Handler) Unlimited() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", h)
	mux.Handle("POST /holds", h.streamed(query.HeaderKind, h.hold))
	for kind, route := range query.Routes {
		mux.Handle("POST /holds/{hold}/"+route.Name, h.streamed(query.Kind(kind), h.answerHeld))
	}
	return mux
}

type streamRoute func(ctx context.Context, hold string, q query.Query, out *socket.FrameWriter) error

func (h *Handler) streamed(kind query.Kind, answer streamRoute) http.HandlerFunc {
	return socket.Route(func(ctx context.Context, r *http.Request, form url.Values, out *socket.FrameWriter) error {
		q, err := query.Parse(kind, form, math.MaxInt)
		if err == nil {
			err = answer(ctx, r.PathValue("hold"), q, out)
		}
		h.watch(err)
		return err
	})
}

// hold takes a snapshot of its own: those of the recent ledgers lack an index that was added since their commit.
func (h *Handler) hold(ctx context.Context, _ string, q query.Query, out *socket.FrameWriter) error {
	snapshot, err := q.Snapshot(h.store)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	name := rand.Text() // a count would let a caller reach another's hold, after the holder has restarted
	h.holds.Store(name, query.Local{Snapshot: snapshot, Store: h.store, XDROnly: true})
	defer h.holds.Delete(name)
	if err := out.Send([]byte("/holds/" + name)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (h *Handler) answerHeld(ctx context.Context, hold string, q query.Query, out *socket.FrameWriter) error {
	found, _ := h.holds.Load(hold)
	source, held := found.(query.Local)
	if !held {
		return store.ErrClosed
	}
	if q.Kind == query.EntriesKind {
		return writeItems(source.Items(ctx, q), out) // it makes no pages, so it needs no worker
	}
	pool := h.heldLookups
	if query.Routes[q.Kind].Searches {
		pool = h.heldListings
	}
	free, err := pool.take(ctx)
	defer func() { free() }()
	if err != nil {
		return err
	}
	for page, err := range query.Answers[query.Answer](ctx, source, q) {
		var text pieces
		if err == nil {
			text, err = encode(page)
		}
		if free(); err == nil {
			err = out.Send(text[0])
		}
		if err == nil {
			free, err = pool.take(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeItems(items iter.Seq2[store.RawItem, error], out *socket.FrameWriter) error {
	var head []byte
	for item, err := range items {
		if head = query.AppendItemHead(head[:0], item); err == nil {
			err = out.Write(head, item.Entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
