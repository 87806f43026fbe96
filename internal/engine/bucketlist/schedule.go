package bucketlist

import (
	"cmp"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
)

// spillPeriod is how many ledgers a level's curr gathers before it becomes the snap: stellar-core's levelHalf.
func spillPeriod(level int) uint32 { return 2 << (2 * level) }

// Spills reports whether a level's curr becomes its snap in the given ledger. The last level never spills.
func Spills(ledger uint32, level int) bool {
	return level < Levels-1 && ledger%spillPeriod(level) == 0
}

// MergeOptions returns the options of a merge into a level. Level 0's record needs no sync of its own, because the
// synced batch that seals or commits the ledger comes straight after it.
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

func outputOf(hash xdr.Hash) futurebucket.Snapshot {
	return futurebucket.Snapshot{State: futurebucket.StateHashOutput, Output: hash.HexString()}
}

// A ProtocolOf returns the protocol of a bucket, which is zero if it has no metadata.
type ProtocolOf func(xdr.Hash) (uint32, error)

func protocolsIn(dir *buckets.Dir) ProtocolOf {
	return func(hash xdr.Hash) (uint32, error) {
		b, err := dir.Get(hash)
		if err != nil {
			return 0, err
		}
		return uint32(b.Metadata().LedgerVersion), nil
	}
}

// A pendingMerge is what a level, from 1 on, merges between two spills of the level above.
type pendingMerge struct {
	level      int
	curr, snap xdr.Hash
	// legacy is true before protocol 12. Such a merge takes shadows, and an archive holds its output.
	legacy bool
	// shadowed is true if it may have had shadows, which the levels do not show once the merge has started.
	shadowed bool
}

// pending returns the merge that a level has under way once the given ledger has closed.
func (p *Pair) pending(protocolOf ProtocolOf, ledger uint32, kind Kind, level int) (pendingMerge, error) {
	l := &p[kind]
	m := pendingMerge{level: level, curr: xdr.Hash(l[level].Curr), snap: xdr.Hash(l[level-1].Snap)}
	period := spillPeriod(level - 1)
	if due := ledger - ledger%period + period; Spills(due, level) {
		// By then this curr has moved on to be the snap.
		m.curr = xdr.Hash{}
	}
	// An empty snap is what idle ledgers leave before protocol 11, unless the level above has never spilled.
	if kind == Hot || m.snap == (xdr.Hash{}) && ledger < period {
		return m, nil
	}
	version, err := protocolOf(cmp.Or(m.snap, m.curr))
	if m.legacy = version < protocol.NoShadows; err != nil || !m.legacy || level == 1 {
		return m, err
	}
	// Whatever the shadows held has since sunk no deeper than the curr of the level above.
	traces, err := m.shadowsAmong(protocolOf, l.Buckets()[:2*level-1])
	m.shadowed = traces != buckets.Shadows{}
	return m, err
}

// shadowsAmong picks the buckets that could change the merge's output. Two empty inputs have no record to hide, but a
// shadow of protocol 11 still gives their output its metadata.
func (m pendingMerge) shadowsAmong(protocolOf ProtocolOf, hashes []xdr.Hash) (buckets.Shadows, error) {
	if cmp.Or(m.snap, m.curr) != (xdr.Hash{}) {
		return buckets.ShadowsOf(hashes...), nil
	}
	var raising []xdr.Hash
	for _, hash := range hashes {
		version, err := protocolOf(hash)
		if err != nil {
			return buckets.Shadows{}, err
		}
		if version == protocol.InitEntries {
			raising = append(raising, hash)
		}
	}
	return buckets.ShadowsOf(raising...), nil
}

// snapshot describes the merge with the given shadows. With no shadows and an empty snap there is nothing to merge, and
// the snapshot is clear. A legacy merge names curr as its output instead, because a clear one would look lost.
func (m pendingMerge) snapshot(shadows buckets.Shadows) (next futurebucket.Snapshot) {
	switch {
	case m.snap != xdr.Hash{} || shadows != buckets.Shadows{}:
		next = Inputs(m.level, m.curr, m.snap)
		next.Shadows = shadows
	case m.legacy:
		next = outputOf(m.curr)
	}
	return next
}

// isLost reports whether a clear next leaves the merge's output unknown.
func (m pendingMerge) isLost() bool { return m.shadowed || m.legacy && m.snap != xdr.Hash{} }

func (m pendingMerge) lostError() error {
	return fault.New(fault.ErrUnsupported,
		"the merge into level %d is from before protocol 12, and the store has neither its output nor its shadows; import a checkpoint into a new directory", m.level)
}

// NeedsShadows reports whether the output at a place cannot be made again from the levels, as they stand after the
// given ledger.
func (p *Pair) NeedsShadows(protocolOf ProtocolOf, ledger uint32, place Place) (bool, error) {
	if place.Level == 0 {
		return false, nil
	}
	m, err := p.pending(protocolOf, ledger, place.Kind, place.Level)
	return m.shadowed, err
}

// Restart works out every pending merge from the levels, as they stand after the given ledger, so that it runs again.
// A merge that has an output keeps it if keep says so.
//
// The levels do not show a legacy merge's shadows, and keep is told when a merge needs them. Such a merge can run again
// only if its snapshot still names them, and dir must then hold them. Otherwise it is left clear, and the ledger in
// which it is due is refused.
func (p *Pair) Restart(dir *buckets.Dir, ledger uint32, keep func(output xdr.Hash, needsShadows bool) bool) error {
	for _, kind := range Kinds {
		p[kind][0].Next = futurebucket.Snapshot{}
		for level := 1; level < Levels; level++ {
			m, err := p.pending(protocolsIn(dir), ledger, kind, level)
			if err != nil {
				return err
			}
			next := &p[kind][level].Next
			var output Hash
			switch {
			case next.State == futurebucket.StateHashOutput && output.UnmarshalText([]byte(next.Output)) == nil && keep(xdr.Hash(output), m.shadowed):
			case !m.shadowed:
				*next = m.snapshot(buckets.Shadows{})
			case next.State == futurebucket.StateHashInputs && next.Curr == m.curr.HexString() && next.Snap == m.snap.HexString():
				*next = m.snapshot(next.Shadows)
			default:
				*next = futurebucket.Snapshot{}
			}
		}
	}
	return nil
}

// ForPublishing returns the lists of the given ledger as an archive holds them: with no futures, except the outputs of
// merges from before protocol 12. It asks finish for those that the lists do not name yet.
func (p Pair) ForPublishing(dir *buckets.Dir, ledger uint32, finish func(Place, futurebucket.MergeKey) (xdr.Hash, error)) (Pair, error) {
	_, merges := p.References()
	for _, kind := range Kinds {
		for level := 1; level < Levels; level++ {
			m, err := p.pending(protocolsIn(dir), ledger, kind, level)
			if err != nil {
				return p, err
			}
			switch next, place := &p[kind][level].Next, (Place{kind, level, "next"}); {
			case !m.legacy:
				*next = futurebucket.Snapshot{}
			case next.State == futurebucket.StateHashOutput:
			case next.State == futurebucket.StateHashInputs:
				output, err := finish(place, merges[place])
				if err != nil {
					return p, err
				}
				*next = outputOf(output)
			case m.isLost():
				return p, m.lostError()
			default:
				*next = outputOf(m.curr)
			}
		}
	}
	return p, nil
}
