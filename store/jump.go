package store

import (
	"context"

	"github.com/ledgerstore/ledgerstore/internal/core/rebuild"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// JumpOptions are the settings of [Store.Jump].
type JumpOptions struct {
	// Checked is [FollowOptions.Checked]. It is called once, with the checkpoint's number, no meta, and the net changes
	// since the store's ledger. Those may be a large part of the state, so read them with [CheckedLedger.EachRawChange].
	Checked func(*CheckedLedger) error
}

// Jump moves the store to a later checkpoint of its own chain, durably on return. It fetches only the buckets that the
// store lacks. Until it returns, readers see the old ledger, and Pending and all other changes wait, PutRecord
// included. After a crash or an error the store is at one of the two ledgers, and the same call goes on with the buckets
// that it has fetched.
//
// Indexes, the node's records and the history stay, and the ledgers in between become a [Gap]. A sealed ledger is
// dropped in the same write. The checkpoint is unconfirmed unless it has a TrustedHash.
//
// It changes nothing if the checkpoint is not later, or of another network or history, or if the disk lacks room. It
// also refuses to go without a hook if the store's last ledger was given to one.
func (s *Store) Jump(ctx context.Context, to Checkpoint, o JumpOptions) error {
	if o.Checked == nil {
		return s.writer().Jump(ctx, to.inner(), nil)
	}
	return s.writer().Jump(ctx, to.inner(), func(ctx context.Context, jump *rebuild.Jump) error {
		return lend(o.Checked, &CheckedLedger{Sequence: jump.To.Ledger(), Since: s.Sequence(), each: func(visit func(overlay.Change) error) error {
			return jump.Changes(ctx, visit)
		}})
	})
}
