package upkeep

import (
	"context"
	"encoding/json"
	"errors"
	"io"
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
	mux.Handle("POST /publish/{errand}", errands)
	return mux
}

// route sends the result only after the turn is over, so a caller that has stopped reading keeps none.
func route[In, Out any](turn *turns, call func(context.Context, *socket.FrameWriter, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var argument In
		if !decodeBody(w, r, &argument) {
			return
		}
		socket.Stream(w, r, func(ctx context.Context, out *socket.FrameWriter) error {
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
}

// decodeBody reads to the body's end, since only then does the server notice a caller that hangs up.
func decodeBody[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2*largestRead))
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return err == nil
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
