package futurebucket

import (
	"fmt"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A Snapshot is a future in a form that can be stored. Hashes are in hex. Its JSON is that of a history archive's
// "next", with the two options added so that the merge key survives.
type Snapshot struct {
	State          State  `json:"state"`
	Curr           string `json:"curr,omitempty"`
	Snap           string `json:"snap,omitempty"`
	Output         string `json:"output,omitempty"`
	KeepTombstones bool   `json:"keepTombstones,omitempty"`
	NormalizeInit  bool   `json:"normalizeInit,omitempty"`
	// Shadows are those of a merge from before protocol 12, in HashInputs.
	Shadows buckets.Shadows `json:"shadow,omitzero"`
}

// ToSnapshot returns the future's hashes, as Clear, HashOutput or HashInputs.
func (f *FutureBucket) ToSnapshot() Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch f.state {
	case StateHashOutput, StateLiveOutput:
		return Snapshot{State: StateHashOutput, Output: f.outputHash.HexString()}
	case StateHashInputs, StateLiveInputs:
		return Snapshot{
			State: StateHashInputs, Curr: f.key.Curr.HexString(), Snap: f.key.Snap.HexString(),
			KeepTombstones: f.key.KeepTombstones, NormalizeInit: f.key.NormalizeInit, Shadows: f.key.Shadows,
		}
	default:
		return Snapshot{}
	}
}

// FromSnapshot returns the future that a snapshot describes, ready for MakeLive. It refuses a live state and a
// missing or malformed hash.
func FromSnapshot(s Snapshot) (*FutureBucket, error) {
	f := &FutureBucket{state: s.State}
	var err error
	switch s.State {
	case StateClear:
	case StateHashOutput:
		f.outputHash, err = rawxdr.ParseHash(s.Output)
	case StateHashInputs:
		f.key = MergeKey{KeepTombstones: s.KeepTombstones, NormalizeInit: s.NormalizeInit, Shadows: s.Shadows}
		if f.key.Curr, err = rawxdr.ParseHash(s.Curr); err == nil {
			f.key.Snap, err = rawxdr.ParseHash(s.Snap)
		}
	default:
		return nil, fmt.Errorf("a future's snapshot cannot be in state %v", s.State)
	}
	if err != nil {
		return nil, fmt.Errorf("a future in state %v: %w", s.State, err)
	}
	return f, nil
}
