package server

// This file sends the changes of each ledger as Server-Sent Events. Each subscriber reads at its own pace from what the
// store has kept, so no ledger waits for one.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

const (
	// heartbeat is how often an idle feed says something, so that proxies keep it open and a client that has gone shows.
	heartbeat = 15 * time.Second
	// restPerSubscriber spaces out each subscriber's writes, so that all of them together take little of one core however
	// fast ledgers come.
	restPerSubscriber = 500 * time.Microsecond
)

// feeds are what the subscribers share.
type feeds struct {
	subscribers     atomic.Int64
	mostSubscribers int64
	// One subscriber reads at a time. Those that may have to search take turns apart from the others.
	quick, searching workers
	committed        atomic.Pointer[chan struct{}] // closed and replaced at each commit
	life             context.Context               //nolint:containedctx // once it ends, a feed stops at the last ledger
	end              context.CancelFunc
	ending           sync.Once
}

func newFeeds(memory int64) *feeds {
	f := &feeds{mostSubscribers: min(memory/connectionMemory, mostConnections) * 3 / 4, quick: make(workers, 1), searching: make(workers, 1)}
	f.life, f.end = context.WithCancel(context.Background())
	f.committed.Store(new(make(chan struct{})))
	return f
}

// close gives the subscribers a moment to get the last ledgers, which may be kept nowhere else.
func (f *feeds) close() {
	const patience, poll = time.Second, 5 * time.Millisecond
	f.ending.Do(func() {
		f.end()
		for deadline := time.Now().Add(patience); f.subscribers.Load() > 0 && time.Now().Before(deadline); {
			time.Sleep(poll)
		}
	})
}

func (f *feeds) wake() {
	if f.subscribers.Load() > 0 {
		go close(*f.committed.Swap(new(make(chan struct{})))) // waking a thousand goroutines takes time
	}
}

func (h *Handler) sendFeed(r *http.Request, q query.Query, out *stream) error {
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		since, err := query.ParseCount(1)(id)
		if q.Since, q.SinceTime = since, nil; err != nil {
			return fault.New(query.ErrInvalid, "Last-Event-ID: %w", err)
		}
	}
	defer h.writer.Listen()()
	feed, err := query.NewFeed(h.store, q)
	if err != nil {
		return err
	}
	out.Header().Set("Content-Type", "text/event-stream")
	out.Header().Set("Cache-Control", "no-store")
	out.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	out.Header().Set(query.SinceHeader, strconv.Itoa(int(feed.Since)))
	if q.Since == 0 && q.SinceTime == nil {
		// This is no event, but a browser that reconnects before the first one resumes from it.
		if _, err := fmt.Fprintf(out, "id: %d\n\n", feed.Since); err != nil {
			return err
		}
	}
	err = h.relay(r.Context(), feed, out)
	if out.begun && (feed.Ended() || err != nil) && !errors.Is(err, store.ErrClosed) {
		// A named event says that the end is not a broken connection.
		ending := []byte("event: end\ndata: {}\n")
		if err != nil {
			ending = append([]byte("event: error\ndata: "), bytes.Join(refuseInJSON(0, err).body, nil)...)
		}
		_, _ = out.Write(append(ending, '\n')) // it fails only if the client has gone
	}
	return err
}

func (h *Handler) relay(ctx context.Context, feed *query.Feed, out *stream) error {
	pool, idle := h.feeds.quick, time.NewTimer(0)
	if feed.MaySearch() {
		pool = h.feeds.searching
	}
	for isIdle := true; ; {
		committed, isLast := *h.feeds.committed.Load(), h.feeds.life.Err() != nil
		text, more, err := nextEvents(ctx, feed, pool, out)
		if len(text) == 0 && isIdle && err == nil {
			text = []byte(":\n\n")
		}
		if len(text) > 0 {
			if _, err := out.Write(text); err != nil {
				return err
			}
			idle.Reset(heartbeat)
		}
		if out.release(); err != nil || feed.Ended() || isLast && !more {
			return err
		}
		if isIdle = false; more {
			continue
		}
		_ = retry.Sleep(h.feeds.life, time.Duration(h.feeds.subscribers.Load())*restPerSubscriber) // the next turn sees its end
		select {
		case <-committed:
		case <-h.feeds.life.Done():
		case <-idle.C:
			isIdle = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nextEvents returns the text of the ledgers that are ready, or of the first of them. It has any that came before an error.
func nextEvents(ctx context.Context, feed *query.Feed, pool workers, out *stream) (_ []byte, more bool, err error) {
	const enough, memoryWait = 32 << 10, 100 * time.Millisecond
	free, err := pool.take(ctx)
	defer free()
	if err != nil {
		return nil, false, err
	}
	var text bytes.Buffer
	var failure error
	since, encoder := feed.Since, json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	more, err = feed.Next(ctx, func(event query.Event) bool {
		fmt.Fprintf(&text, "id: %d\ndata: ", event.Ledger)
		failure = encoder.Encode(event)
		text.WriteByte('\n')
		return failure == nil && text.Len() < enough
	})
	if failure != nil {
		return nil, false, failure
	}
	if errors.Is(out.hold(text.Len()), errBusy) {
		// Other clients have not read theirs yet, so these ledgers wait in the store.
		out.release()
		free()
		feed.Since, out.denied = since, nil
		return nil, true, retry.Sleep(ctx, memoryWait)
	}
	return text.Bytes(), more, err
}
