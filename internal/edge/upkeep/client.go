package upkeep

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Client is the [Store] of another process. Progress goes to each call's context, as if the store were open here.
type Client struct {
	Holder *socket.Client
	Log    *slog.Logger // hears when a call waits for its turn
}

// Compact implements [Store].
func (c Client) Compact(ctx context.Context, o store.CompactOptions) (store.CompactStats, error) {
	return call[store.CompactStats](ctx, c, "/compact", o, nil)
}

// Verify implements [Store].
func (c Client) Verify(ctx context.Context) (store.VerifyStats, error) {
	return call[store.VerifyStats](ctx, c, "/verify", nothing{}, nil)
}

// Backup implements [Store]. The holder writes the copy.
func (c Client) Backup(ctx context.Context, dir string) (uint32, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return 0, err
	}
	return call[uint32](ctx, c, "/backup", []byte(dir), nil) // a path need not be UTF-8
}

// Publish implements [Store]. This process writes the archive, so its credentials never leave it.
func (c Client) Publish(ctx context.Context, to store.WritableArchive) (uint32, error) {
	return call[uint32](ctx, c, "/publish", nothing{}, to)
}

// AddIndex implements [Store].
func (c Client) AddIndex(ctx context.Context, name store.Index) error {
	_, err := call[nothing](ctx, c, "/index/add", name, nil)
	return err
}

// DropIndex implements [Store].
func (c Client) DropIndex(ctx context.Context, name store.Index) error {
	_, err := call[nothing](ctx, c, "/index/drop", name, nil)
	return err
}

// Indexes implements [Store].
func (c Client) Indexes() ([]store.IndexStats, error) {
	return call[[]store.IndexStats](context.Background(), c, "/index/list", nothing{}, nil)
}

// call follows a call's events to its end, and runs its errands on archive. Files that were being written are finished
// or removed on return.
func call[Out, In any](ctx context.Context, c Client, path string, argument In, archive store.WritableArchive) (result Out, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var errands sync.WaitGroup
	defer errands.Wait()
	defer cancel(nil)
	for payload, err := range socket.Call(ctx, c.Holder, path, argument) {
		var e event
		if err == nil {
			err = json.Unmarshal(payload, &e)
		}
		switch {
		case err != nil:
			return result, cmp.Or(context.Cause(ctx), err)
		case e.Result != nil:
			err := json.Unmarshal(e.Result, &result)
			return result, err
		case e.Waiting != "":
			c.Log.Info(e.Waiting)
		case e.Errand != nil && archive != nil:
			errands.Go(func() {
				if err := e.Errand.run(ctx, c, archive); err != nil {
					cancel(err) // or the holder would wait for its outcome
				}
			})
		}
	}
	return result, io.ErrUnexpectedEOF
}
