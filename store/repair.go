package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/core/rebuild"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Loss is something that [Repair] gives up only if it is told to.
type Loss uint8

// The losses.
const (
	// ToCheckpoint takes the store back to its last checkpoint, and so gives up the ledgers after it. If ledgers are
	// suspect, it goes back to the last confirmed checkpoint, or else to the one that the store started from.
	ToCheckpoint Loss = iota + 1
	// DropRecords drops all of the node's own records, if exactly those that the ledger committed cannot be kept.
	DropRecords
	// DropHistory drops the past ledgers that damage has made unreadable.
	DropHistory
	// NothingAtAll allows even less than the default, which accepts the gap that a lost log leaves in the history.
	NothingAtAll
)

// RepairStats say what [Repair] has done.
type RepairStats struct {
	Ledger uint32
	// Fetched are the buckets that came from the archive.
	Fetched []xdr.Hash
	// MergesRerun is the number of merges whose output was lost.
	MergesRerun int
	// Rebuilt reports whether Pebble was made anew from the buckets. That drops a ledger that was sealed but not committed.
	Rebuilt bool
	// GivenUp is the number of committed ledgers after Ledger that [ToCheckpoint] has dropped.
	GivenUp int
	// RecordsDropped reports whether [DropRecords] had to be used.
	RecordsDropped bool
	// HistoryLost is the number of past ledgers that [DropHistory] has dropped. Unless it is zero,
	// HistoryFrom is the oldest ledger that is left.
	HistoryLost int
	HistoryFrom uint32
	// HistoryGaps are the ledgers whose history was in a part of Pebble's log that is lost. Older ones are kept.
	HistoryGaps []Gap
}

// Repair mends the store in dir, which must not be open, and is durable on return. It fetches damaged buckets from
// archive, which may be nil, runs again the merges whose output is lost, and rebuilds Pebble if that is damaged.
// It keeps every committed ledger, the node's own records, and all history that was not in a lost log. What it
// cannot mend gives ErrCorrupt, and nothing is deleted then. If it is interrupted, run it again.
func Repair(ctx context.Context, dir string, archive Archive, o *Options, allowed ...Loss) (RepairStats, error) {
	r := rebuild.Repair{
		Archive: archive, ToCheckpoint: slices.Contains(allowed, ToCheckpoint),
		DropRecords: slices.Contains(allowed, DropRecords), DropHistory: slices.Contains(allowed, DropHistory), NoGap: slices.Contains(allowed, NothingAtAll),
	}
	s, err := start(dir, o, storedir.Repair, func(d *version.Directory) (*version.Storage, *version.Version, error) { return r.Run(ctx, d) })
	if err == nil {
		err = cmp.Or(s.writer().FinishMerges(ctx), s.Close())
	}
	return RepairStats{
		Ledger: r.Ledger, Fetched: r.Fetched, MergesRerun: r.MergesRerun, Rebuilt: r.Rebuilt, GivenUp: r.GivenUp,
		RecordsDropped: r.RecordsDropped, HistoryLost: r.HistoryLost, HistoryFrom: r.HistoryFrom, HistoryGaps: gapsOf(r.NewGap),
	}, err
}
