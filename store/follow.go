package store

import (
	"context"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
)

// Apply closes the next ledger from its meta, durably on return. A ledger that does not follow the store's last, or
// whose changes do not give its header's hash, gives ErrHashMismatch. After any error but ErrFailed and ErrSuspect the
// store is as it was. For a series of ledgers, [Store.Follow] is faster, and it takes the protocol 30 ledgers that the SDK's types
// cannot hold.
//
// A protocol that this release does not know is tried, with a warning. If the hash then differs, or the XDR is unknown,
// the error is ErrUnsupported.
func (s *Store) Apply(ctx context.Context, closed xdr.LedgerCloseMeta) error {
	raw, err := rawxdr.Append(nil, &closed)
	if err != nil {
		return err
	}
	return s.writer().Apply(ctx, raw)
}

// A LedgerSource gives closed ledgers.
type LedgerSource interface {
	// Ledgers yields the XDR of each LedgerCloseMeta in order, starting at ledger from or earlier. The bytes need only
	// last until the next is asked for. It must return soon after ctx ends.
	Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error]
}

// FollowOptions are the settings of [Store.Follow].
type FollowOptions struct {
	// Until is the last ledger to apply. Zero means all that the source gives.
	Until uint32
	// Committed hears of each ledger after its commit and before the next one starts, with the time that closing took.
	// Setting it makes each ledger durable by itself, which slows catching up.
	Committed func(ledger uint32, took time.Duration)
	// Checked sees each ledger after its hash has matched and before it is committed. An error leaves the store at the
	// ledger before, and Follow returns it. A panic leaves the store there too. A program that is killed misses no ledger,
	// though after the restart it may see its last ones again.
	//
	// The hook must not change or close the store, nor call Pending or Compact: those calls would wait for the hook.
	// A snapshot that it takes is of the last durable ledger, which may be several ledgers back.
	Checked func(*CheckedLedger) error
}

// FollowStats count the ledgers that [Store.Follow] has read.
type FollowStats struct {
	Applied int
	// Skipped are the ledgers that the store had already.
	Skipped int
}

// Follow applies the source's ledgers as [Store.Apply] does, reading ahead on another goroutine, until the source ends,
// ctx ends or Until is reached. It skips ledgers that the store has, but compares the one at the store's own number.
// It is an error if the source ends before Until, or if the store is past it. The counts hold even with an error.
//
// Every ledger's hash is checked. While the source has ledgers waiting, they become durable and visible in groups, about
// twice a second. All that were applied are durable on return, and a bad ledger leaves the store at the one before it.
//
// Where the store has [Validators], it also checks each ledger's results and counts its signature. It stops with
// ErrSuspect if one of them contradicts the chain, or after 128 ledgers without a confirmation. At Until it reads on,
// without applying, until that ledger is confirmed or the source has no more at hand.
func (s *Store) Follow(ctx context.Context, source LedgerSource, o FollowOptions) (FollowStats, error) {
	f := writer.Follower{Until: o.Until, Committed: o.Committed}
	if o.Checked != nil {
		f.Checked = func(sealed *writer.Sealed, meta xdr.LedgerCloseMetaView) error {
			return lend(o.Checked, &CheckedLedger{Sequence: sealed.Sequence(), Since: sealed.Sequence() - 1, Meta: meta, each: (*Sealed)(sealed).eachChange})
		}
	}
	err := f.Follow(ctx, s.writer(), source)
	return FollowStats{Applied: f.Applied, Skipped: f.Skipped}, err
}
