// Package upkeep carries the calls that change, check or copy a store to the process that holds it. Its routes belong
// on the store's socket, and nowhere else.
//
// A call is a POST of its argument as JSON. The data of its answer are events, and the last one has the result.
// Hanging up cancels the call.
package upkeep

import (
	"context"
	"encoding/json"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Store is a *store.Store, or a [Client] of its holder.
type Store interface {
	Compact(context.Context, store.CompactOptions) (store.CompactStats, error)
	Verify(context.Context) (store.VerifyStats, error)
	Backup(ctx context.Context, dir string) (uint32, error)
	Publish(context.Context, store.WritableArchive) (uint32, error)
	AddIndex(context.Context, store.Index) error
	DropIndex(context.Context, store.Index) error
	Indexes() ([]store.IndexStats, error)
}

// nothing is the argument or the result of a call that has none.
type nothing struct{}

// An event has one of its fields.
type event struct {
	Waiting string          `json:"waiting,omitempty"`
	Errand  *errand         `json:"errand,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
}

func (e event) send(out *socket.FrameWriter) error {
	payload, _ := json.Marshal(e) // its fields always encode
	return out.Send(payload)
}
