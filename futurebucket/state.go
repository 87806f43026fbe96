package futurebucket

import (
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// A State says what a future holds. The first three have the numbers that history archives use.
type State uint8

// The states of a future.
const (
	StateClear      State = iota // nothing
	StateHashOutput              // the output's hash
	StateHashInputs              // the inputs' hashes
	StateLiveOutput              // the output
	StateLiveInputs              // a merge that has started and is not resolved
)

// String returns the state's name.
func (s State) String() string {
	if names := [...]string{"Clear", "HashOutput", "HashInputs", "LiveOutput", "LiveInputs"}; int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("State(%d)", uint8(s))
}

// State returns the future's state.
func (f *FutureBucket) State() State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// IsClear reports whether the future is in Clear.
func (f *FutureBucket) IsClear() bool { return f.State() == StateClear }

// IsLive reports whether the future is in LiveInputs or LiveOutput.
func (f *FutureBucket) IsLive() bool {
	state := f.State()
	return state == StateLiveInputs || state == StateLiveOutput
}

// HasHashes reports whether the future is in HashInputs or HashOutput.
func (f *FutureBucket) HasHashes() bool {
	state := f.State()
	return state == StateHashInputs || state == StateHashOutput
}

// IsMerging reports whether the future is in LiveInputs.
func (f *FutureBucket) IsMerging() bool { return f.State() == StateLiveInputs }

// MergeComplete reports whether the future is in LiveOutput.
func (f *FutureBucket) MergeComplete() bool { return f.State() == StateLiveOutput }

// IsReady reports whether Resolve would give the output, or the merge's error, without waiting.
func (f *FutureBucket) IsReady() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state == StateLiveOutput || f.state == StateLiveInputs && f.merge.finished()
}

// GetHashes returns the hashes that the future holds, the zero hash aside. An output that is not resolved yet is not
// among them: keep it by giving [buckets.Dir.Sweep] the MergeKey.
func (f *FutureBucket) GetHashes() []xdr.Hash {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(append(f.inputHashes(), f.outputHash), func(h xdr.Hash) bool { return h == xdr.Hash{} })
}

// MergeKey returns the key of a future in HashInputs or LiveInputs.
func (f *FutureBucket) MergeKey() (key MergeKey, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.key, f.state == StateHashInputs || f.state == StateLiveInputs
}
