package bucketlist

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/protocol"
)

// spillPeriod is how many ledgers a level's curr gathers before it becomes the snap: stellar-core's levelHalf.
func spillPeriod(level int) uint32 { return 2 << (2 * level) }

// Spills reports whether a level's curr becomes its snap in the given ledger. The last level never spills.
func Spills(ledger uint32, level int) bool {
	return level < Levels-1 && ledger%spillPeriod(level) == 0
}

// MergeOptions returns the options of a merge into a level. The sync of sealing or committing follows level 0's.
func MergeOptions(level int, version uint32) buckets.MergeOptions {
	return buckets.MergeOptions{MaxProtocol: version, KeepTombstones: level < Levels-1, DeferSync: level == 0}
}

// Inputs returns the snapshot of a merge into a level that has not started.
func Inputs(level int, curr, snap xdr.Hash) futurebucket.Snapshot {
	return futurebucket.Snapshot{
		State: futurebucket.StateHashInputs, Curr: curr.HexString(), Snap: snap.HexString(),
		KeepTombstones: MergeOptions(level, 0).KeepTombstones,
	}
}

// A pendingMerge is what a level, from 1 on, merges between two spills of the level above.
type pendingMerge struct {
	curr, snap xdr.Hash
	// legacy merges also drop what the levels above them shadow, unless those are empty.
	legacy bool
}

// pending returns the merge that a level has under way once the given ledger has closed.
func (l *List) pending(dir *buckets.Dir, ledger uint32, level int) (pendingMerge, error) {
	m := pendingMerge{curr: xdr.Hash(l[level].Curr), snap: xdr.Hash(l[level-1].Snap)}
	period := spillPeriod(level - 1)
	if due := ledger - ledger%period + period; Spills(due, level) {
		// By then this curr has moved on to be the snap.
		m.curr = xdr.Hash{}
	}
	newest := m.snap
	if newest == (xdr.Hash{}) {
		newest = m.curr
	}
	b, err := dir.Get(newest)
	if err != nil {
		return m, err
	}
	m.legacy = level >= 2 && b.Size() > 0 && b.Metadata().LedgerVersion < protocol.NoShadows
	return m, nil
}

// snapshot is clear for an empty snap, since the level's curr then stays as it is.
func (m pendingMerge) snapshot(level int) futurebucket.Snapshot {
	if m.snap == (xdr.Hash{}) {
		return futurebucket.Snapshot{}
	}
	return Inputs(level, m.curr, m.snap)
}

// hasShadows reports whether any bucket could shadow a merge into the level.
func (l *List) hasShadows(level int) bool {
	for _, above := range l[:level-1] {
		if above.Curr != (Hash{}) || above.Snap != (Hash{}) {
			return true
		}
	}
	return false
}

// Restart derives every pending merge from the levels, as they stand after the given ledger. It keeps an output that
// keep accepts, which is told whether the merge needs shadows and so cannot be run again.
func (p *Pair) Restart(dir *buckets.Dir, ledger uint32, keep func(output xdr.Hash, legacy bool) bool) error {
	for _, kind := range Kinds {
		list := &p[kind]
		list[0].Next = futurebucket.Snapshot{}
		for level := 1; level < Levels; level++ {
			m, err := list.pending(dir, ledger, level)
			if err != nil {
				return err
			}
			next := &list[level].Next
			var output Hash
			switch {
			case next.State == futurebucket.StateHashOutput && output.UnmarshalText([]byte(next.Output)) == nil && keep(xdr.Hash(output), m.legacy):
			case m.legacy:
				*next = futurebucket.Snapshot{}
			default:
				*next = m.snapshot(level)
			}
		}
	}
	return nil
}

// ForPublishing returns the lists as an archive holds them: with no futures, except the known outputs of merges from
// before protocol 12.
func (p Pair) ForPublishing(dir *buckets.Dir) (Pair, error) {
	for _, kind := range Kinds {
		for level := 1; level < Levels; level++ {
			snap, err := dir.Get(xdr.Hash(p[kind][level-1].Snap))
			if err != nil {
				return p, err
			}
			if next := &p[kind][level].Next; next.State != futurebucket.StateHashOutput || snap.Metadata().LedgerVersion >= protocol.NoShadows {
				*next = futurebucket.Snapshot{}
			}
		}
	}
	return p, nil
}
