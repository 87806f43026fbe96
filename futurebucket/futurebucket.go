// Package futurebucket runs a bucket merge in the background and lets it survive a restart.
//
// A future stands for the output of one merge, which a bucket list starts long before it needs the result. It is "live"
// while it has a running merge or its output in this process. Otherwise it has only hashes. It is in one of five states:
//
//	Clear       StartMerge ->  LiveInputs  Resolve ->  LiveOutput
//	                             ^    |                  ^    |
//	                    MakeLive |    | ToSnapshot       |    |
//	                             |    v                  |    v
//	                           HashInputs              HashOutput
//
// The two hash states are what a [Snapshot] can hold. Taking a snapshot leaves the future itself as it is.
package futurebucket

import (
	"context"
	"fmt"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/pace"
)

// A MergeKey identifies a merge. Two merges with the same key have the same output.
type MergeKey = buckets.MergeKey

// A FutureBucket is the output of a merge, perhaps not yet known. It is safe for concurrent use.
type FutureBucket struct {
	mu         sync.Mutex
	state      State
	key        MergeKey        // in HashInputs and LiveInputs
	merge      *merge          // in LiveInputs
	outputHash xdr.Hash        // in HashOutput and LiveOutput
	output     *buckets.Bucket // in LiveOutput
}

// A merge is one running call of Dir.Merge. Its output or its error is set before done is closed.
type merge struct {
	done   chan struct{}
	output *buckets.Bucket
	err    error
}

// Clear returns a future with no merge.
func Clear() *FutureBucket { return &FutureBucket{} }

// FromOutput returns a future that is already resolved to output.
func FromOutput(output *buckets.Bucket) *FutureBucket {
	return &FutureBucket{state: StateLiveOutput, output: output, outputHash: output.Hash()}
}

// StartMerge merges curr, the older input, with snap into dir, on a new goroutine that stops when ctx ends.
// The inputs must stay readable, and dir open, until the future is ready. A merge with shadows starts from a [Snapshot]
// that names them, through [FromSnapshot] and MakeLive.
func StartMerge(ctx context.Context, dir *buckets.Dir, curr, snap buckets.Source, o buckets.MergeOptions) *FutureBucket {
	f := Clear()
	f.start(ctx, dir, curr, snap, nil, o)
	return f
}

func (f *FutureBucket) start(ctx context.Context, dir *buckets.Dir, curr, snap buckets.Source, shadows []buckets.Source, o buckets.MergeOptions) {
	m := &merge{done: make(chan struct{})}
	f.state, f.merge, f.key = StateLiveInputs, m, o.Key(curr, snap, shadows...)
	go func() {
		defer close(m.done)
		pace.AwaitStart(ctx)
		if m.output, m.err = dir.Merge(ctx, curr, snap, o, shadows...); m.err != nil {
			m.output, m.err = nil, fmt.Errorf("merging %x with %x: %w", curr.Hash(), snap.Hash(), m.err)
		}
	}()
}

// Resolve waits for the merge and returns its output, which is durable. If ctx ends first the merge goes on.
// A failed merge stays in LiveInputs and gives its error on every call.
func (f *FutureBucket) Resolve(ctx context.Context) (*buckets.Bucket, error) {
	f.mu.Lock()
	state, m, output := f.state, f.merge, f.output
	f.mu.Unlock()
	if state == StateLiveOutput {
		return output, nil
	}
	if state != StateLiveInputs {
		return nil, fmt.Errorf("a future in state %v has no merge to resolve; start one or call MakeLive", state)
	}
	if !m.finished() {
		select {
		case <-m.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if m.err != nil {
		return nil, m.err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state, f.key, f.merge = StateLiveOutput, MergeKey{}, nil
	f.output, f.outputHash = m.output, m.output.Hash()
	return m.output, nil
}

// ResolveBlocking is Resolve with no way to give up. It waits for the one running merge rather than merging again.
func (f *FutureBucket) ResolveBlocking() (*buckets.Bucket, error) {
	return f.Resolve(context.Background())
}

// MakeLive brings a future back from its hashes. From HashOutput it finds the output in dir. From HashInputs it gets
// both inputs and any shadows from load and starts the merge as StartMerge does, which costs nothing if dir has recorded
// its result. A nil load takes them from dir. A clear future stays clear. It refuses options that lack one which the
// snapshot had set. After an error the future is unchanged.
func (f *FutureBucket) MakeLive(ctx context.Context, dir *buckets.Dir, load func(xdr.Hash) (buckets.Source, error), o buckets.MergeOptions) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if load == nil {
		load = func(hash xdr.Hash) (buckets.Source, error) { return dir.Get(hash) }
	}
	switch f.state {
	case StateClear:
	case StateHashOutput:
		output, err := dir.Get(f.outputHash)
		if err != nil {
			return err
		}
		f.state, f.output = StateLiveOutput, output
	case StateHashInputs:
		// A history archive does not record these options, so false may only mean unknown. Only true is binding.
		if f.key.KeepTombstones && !o.KeepTombstones || f.key.NormalizeInit && !o.NormalizeInit {
			return fmt.Errorf("the merge of %x with %x was saved with KeepTombstones %v and NormalizeInit %v; resume it with the same options",
				f.key.Curr, f.key.Snap, f.key.KeepTombstones, f.key.NormalizeInit)
		}
		var inputs []buckets.Source
		for _, hash := range f.inputHashes() {
			input, err := loadInput(load, hash)
			if err != nil {
				return err
			}
			inputs = append(inputs, input)
		}
		f.start(ctx, dir, inputs[0], inputs[1], inputs[2:], o)
	default:
		return fmt.Errorf("a future in state %v is live already", f.state)
	}
	return nil
}

// inputHashes returns curr, snap and then the shadows.
func (f *FutureBucket) inputHashes() []xdr.Hash {
	return append([]xdr.Hash{f.key.Curr, f.key.Snap}, f.key.Shadows.Hashes()...)
}

func loadInput(load func(xdr.Hash) (buckets.Source, error), hash xdr.Hash) (buckets.Source, error) {
	input, err := load(hash)
	if err != nil {
		return nil, fmt.Errorf("loading merge input %x: %w", hash, err)
	}
	if input == nil || input.Hash() != hash {
		return nil, fmt.Errorf("loading merge input %x: the loader gave another bucket", hash)
	}
	return input, nil
}

func (m *merge) finished() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}
