package upkeep

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

const (
	// waitNotice is how long a call waits for its turn before it says so.
	waitNotice        = 100 * time.Millisecond
	mostVerifications = 4
)

// Routes returns the holder's side of the calls. Requests for other paths go to rest.
func Routes(s Store, rest http.Handler) http.Handler {
	heavy := &turns{make(chan nothing, 1), "waiting for another command that changes or copies this store to end"}
	verifying := &turns{make(chan nothing, mostVerifications), "waiting for another verification of this store to end"}
	errands := new(errands)
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	mux.Handle("POST /compact", route(heavy, func(ctx context.Context, _ *socket.FrameWriter, o store.CompactOptions) (store.CompactStats, error) {
		return s.Compact(ctx, o)
	}))
	mux.Handle("POST /verify", route(verifying, func(ctx context.Context, _ *socket.FrameWriter, _ nothing) (store.VerifyStats, error) {
		return s.Verify(ctx)
	}))
	mux.Handle("POST /backup", route(heavy, func(ctx context.Context, _ *socket.FrameWriter, dir []byte) (uint32, error) {
		if !filepath.IsAbs(string(dir)) {
			return 0, errors.New("the backup's path is not absolute")
		}
		return s.Backup(ctx, string(dir))
	}))
	mux.Handle("POST /index/add", route(heavy, func(ctx context.Context, _ *socket.FrameWriter, name store.Index) (nothing, error) {
		return nothing{}, s.AddIndex(ctx, name)
	}))
	mux.Handle("POST /index/drop", route(heavy, func(ctx context.Context, _ *socket.FrameWriter, name store.Index) (nothing, error) {
		return nothing{}, s.DropIndex(ctx, name)
	}))
	mux.Handle("POST /index/list", route(nil, func(context.Context, *socket.FrameWriter, nothing) ([]store.IndexStats, error) {
		return s.Indexes()
	}))
	// Publishing goes at its caller's pace, so it takes no turn.
	mux.Handle("POST /publish", route(nil, func(ctx context.Context, out *socket.FrameWriter, _ nothing) (uint32, error) {
		return s.Publish(ctx, callersArchive{errands, out})
	}))
	mux.Handle("POST /publish/{errand}", socket.Route(errands.take))
	return mux
}

// route sends the result only after the turn is over, so a caller that has stopped reading keeps none.
func route[In, Out any](turn *turns, call func(context.Context, *socket.FrameWriter, In) (Out, error)) http.HandlerFunc {
	return socket.Route(func(ctx context.Context, _ *http.Request, argument In, out *socket.FrameWriter) error {
		var result Out
		err := turn.run(ctx, out, func() (err error) {
			result, err = call(ctx, out, argument)
			return err
		})
		if err != nil {
			return err
		}
		text, _ := json.Marshal(result) // every result encodes
		return event{Result: text}.send(out)
	})
}

// turns bound the calls of one kind that run at once. Nil is no bound.
type turns struct {
	taken   chan nothing
	waiting string
}

func (t *turns) run(ctx context.Context, out *socket.FrameWriter, work func() error) error {
	if t == nil {
		return work()
	}
	for notice := time.After(waitNotice); ; {
		select {
		case t.taken <- nothing{}:
			defer func() { <-t.taken }()
			return work()
		case <-notice:
			_ = event{Waiting: t.waiting}.send(out) // a caller that has gone has ended ctx
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
