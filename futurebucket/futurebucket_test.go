package futurebucket_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

var keeping = buckets.MergeOptions{KeepTombstones: true}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An input counts its passes, each of which waits for gate if that is set.
type input struct {
	raw   []byte
	gate  chan struct{}
	opens atomic.Int32
}

func accounts(kind xdr.BucketEntryType, numbers ...int) *input {
	in := &input{raw: record.Append(nil, sample.XDR(xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: &xdr.BucketMetadata{LedgerVersion: 22}}))}
	for _, n := range numbers {
		in.raw = record.Append(in.raw, sample.XDR(xdr.BucketEntry{Type: kind, LiveEntry: new(sample.Account(n, 1))}))
	}
	return in
}

func created(numbers ...int) *input { return accounts(xdr.BucketEntryTypeInitentry, numbers...) }

func (in *input) Hash() xdr.Hash { return sha256.Sum256(in.raw) }

func (in *input) Open() (buckets.Iterator, error) {
	if in.opens.Add(1); in.gate != nil {
		<-in.gate
	}
	return buckets.NewReader("input", bytes.NewReader(in.raw))
}

func loader(inputs ...*input) func(xdr.Hash) (buckets.Source, error) {
	return func(hash xdr.Hash) (buckets.Source, error) {
		if at := slices.IndexFunc(inputs, func(in *input) bool { return in.Hash() == hash }); at >= 0 {
			return inputs[at], nil
		}
		return nil, errors.New("no such bucket")
	}
}

// dirOpener opens the same directory anew at each call, as a restart would.
func dirOpener(t *testing.T) func() *buckets.Dir {
	fs := vfs.NewMem()
	db := must(pebble.Open("", &pebble.Options{FS: vfs.NewMem()}))
	t.Cleanup(func() { _ = db.Close() })
	return func() *buckets.Dir { return must(buckets.OpenDir(fs, "/", db)) }
}

func wantState(t *testing.T, f *futurebucket.FutureBucket, state futurebucket.State, hashes ...xdr.Hash) {
	t.Helper()
	_, hasKey := f.MergeKey()
	got := [...]bool{f.IsClear(), f.HasHashes(), f.IsLive(), f.IsMerging(), f.MergeComplete(), hasKey}
	want := map[futurebucket.State][len(got)]bool{
		futurebucket.StateClear:      {true, false, false, false, false, false},
		futurebucket.StateHashOutput: {false, true, false, false, false, false},
		futurebucket.StateHashInputs: {false, true, false, false, false, true},
		futurebucket.StateLiveOutput: {false, false, true, false, true, false},
		futurebucket.StateLiveInputs: {false, false, true, true, false, true},
	}[state]
	if f.State() != state || got != want || !slices.Equal(f.GetHashes(), hashes) {
		t.Fatalf("in %v with %v and %x, want %v with %v and %x", f.State(), got, f.GetHashes(), state, want, hashes)
	}
}

func throughJSON(s futurebucket.Snapshot) *futurebucket.FutureBucket {
	var stored futurebucket.Snapshot
	must(0, json.Unmarshal(must(json.Marshal(s)), &stored))
	return must(futurebucket.FromSnapshot(stored))
}

func TestEveryStateAndTransition(t *testing.T) {
	open := dirOpener(t)
	curr, snap, want := created(1), created(2), created(1, 2).Hash()
	snap.gate = make(chan struct{})

	f := futurebucket.StartMerge(t.Context(), open(), curr, snap, keeping)
	wantState(t, f, futurebucket.StateLiveInputs, curr.Hash(), snap.Hash())
	fromInputs := throughJSON(f.ToSnapshot())
	wantState(t, fromInputs, futurebucket.StateHashInputs, curr.Hash(), snap.Hash())
	if key, _ := fromInputs.MergeKey(); key != (futurebucket.MergeKey{Curr: curr.Hash(), Snap: snap.Hash(), KeepTombstones: true}) {
		t.Errorf("the key is %+v", key)
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Resolve(impatient); !errors.Is(err, context.Canceled) || f.IsReady() || fromInputs.IsReady() {
		t.Errorf("before the merge can run, Resolve gives %v and IsReady %v", err, f.IsReady())
	}

	close(snap.gate)
	output := must(f.Resolve(t.Context()))
	wantState(t, f, futurebucket.StateLiveOutput, want)
	wantState(t, futurebucket.FromOutput(output), futurebucket.StateLiveOutput, want)

	fromOutput := throughJSON(f.ToSnapshot())
	wantState(t, fromOutput, futurebucket.StateHashOutput, want)
	must(0, fromOutput.MakeLive(t.Context(), open(), nil, keeping))
	wantState(t, fromOutput, futurebucket.StateLiveOutput, want)

	// The same directory has recorded the merge; another one runs it.
	for dir, opens := range map[*buckets.Dir]int32{open(): 0, dirOpener(t)(): 1} {
		resumed := throughJSON(fromInputs.ToSnapshot())
		curr.opens.Store(0)
		must(0, resumed.MakeLive(t.Context(), dir, loader(curr, snap), keeping))
		wantState(t, resumed, futurebucket.StateLiveInputs, curr.Hash(), snap.Hash())
		if got := must(resumed.ResolveBlocking()).Hash(); got != want || curr.opens.Load() != opens {
			t.Errorf("got %x after %d passes, want %x after %d", got, curr.opens.Load(), want, opens)
		}
	}

	idle := throughJSON(futurebucket.Clear().ToSnapshot())
	must(0, idle.MakeLive(t.Context(), open(), nil, keeping))
	wantState(t, idle, futurebucket.StateClear)
}

// Asking whether a merge is ready must neither start it again nor lose its result.
func TestPollingThenResolvingRunsTheMergeOnce(t *testing.T) {
	curr, snap := created(1), created(2)
	f := futurebucket.StartMerge(t.Context(), dirOpener(t)(), curr, snap, keeping)
	for !f.IsReady() {
		wantState(t, f, futurebucket.StateLiveInputs, curr.Hash(), snap.Hash())
	}
	if first, second := must(f.ResolveBlocking()), must(f.Resolve(t.Context())); first != second || first.Hash() != created(1, 2).Hash() || snap.opens.Load() != 1 {
		t.Errorf("got %x and %x after %d passes", first.Hash(), second.Hash(), snap.opens.Load())
	}
}

func TestNormalizeInitIsPartOfTheKey(t *testing.T) {
	dir := dirOpener(t)()
	for options, want := range map[buckets.MergeOptions]*input{{}: created(1), {NormalizeInit: true}: accounts(xdr.BucketEntryTypeLiveentry, 1)} {
		f := futurebucket.StartMerge(t.Context(), dir, created(), created(1), options)
		if key, _ := throughJSON(f.ToSnapshot()).MergeKey(); key.NormalizeInit != options.NormalizeInit || must(f.ResolveBlocking()).Hash() != want.Hash() {
			t.Errorf("%+v gave the key %+v, or the other option's output", options, key)
		}
	}
}

func TestFailedMergeKeepsGivingItsError(t *testing.T) {
	f := futurebucket.StartMerge(t.Context(), dirOpener(t)(), created(1), created(1), keeping)
	for range 2 {
		if output, err := f.ResolveBlocking(); output != nil || err == nil || !f.IsMerging() || !f.IsReady() {
			t.Fatalf("got %v and %v in %v", output, err, f.State())
		}
	}
}

func TestWrongStatesAndHashesAreRefused(t *testing.T) {
	dir, hash := dirOpener(t)(), strings.Repeat("ab", 32)
	for _, s := range []futurebucket.Snapshot{
		{State: futurebucket.StateLiveInputs, Curr: hash, Snap: hash}, {State: futurebucket.StateLiveOutput, Output: hash}, {State: 9},
		{State: futurebucket.StateHashOutput}, {State: futurebucket.StateHashOutput, Output: "ab"}, {State: futurebucket.StateHashInputs, Curr: hash},
	} {
		if _, err := futurebucket.FromSnapshot(s); err == nil {
			t.Errorf("%+v was accepted", s)
		}
	}
	inputs := throughJSON(futurebucket.Snapshot{State: futurebucket.StateHashInputs, Curr: hash, Snap: hash})
	output := throughJSON(futurebucket.Snapshot{State: futurebucket.StateHashOutput, Output: hash})
	impostor := func(xdr.Hash) (buckets.Source, error) { return created(1), nil }
	for _, err := range []error{inputs.MakeLive(t.Context(), dir, impostor, keeping), inputs.MakeLive(t.Context(), dir, nil, keeping), output.MakeLive(t.Context(), dir, nil, keeping)} {
		if err == nil || !strings.Contains(err.Error(), hash) {
			t.Errorf("got %v, want an error that names the hash", err)
		}
	}
	for _, f := range []*futurebucket.FutureBucket{futurebucket.Clear(), inputs, output} {
		if _, err := f.ResolveBlocking(); err == nil || f.IsLive() {
			t.Errorf("a future in %v resolved", f.State())
		}
	}
	if futurebucket.FromOutput(new(buckets.Bucket)).MakeLive(t.Context(), dir, nil, keeping) == nil {
		t.Error("a live future was made live")
	}
}

func TestMakeLiveRefusesToDropASavedOption(t *testing.T) {
	curr, snap := created(1), created(2)
	saved := futurebucket.Snapshot{State: futurebucket.StateHashInputs, Curr: curr.Hash().HexString(), Snap: snap.Hash().HexString(), KeepTombstones: true}
	f := throughJSON(saved)
	if err := f.MakeLive(t.Context(), dirOpener(t)(), loader(curr, snap), buckets.MergeOptions{}); err == nil || f.ToSnapshot() != saved {
		t.Errorf("got %v and the snapshot %+v", err, f.ToSnapshot())
	}
}

type keyless struct{ buckets.Iterator }

func (k keyless) Next() (buckets.Record, error) {
	rec, err := k.Iterator.Next()
	return buckets.Record{Raw: rec.Raw}, err
}

func TestRecordWithoutItsKeyIsNotTakenForTheEnd(t *testing.T) {
	hash, err := buckets.Merge(t.Context(), new(bytes.Buffer), must(created(1).Open()), keyless{must(created(2).Open())}, keeping)
	if err != nil || hash != created(1, 2).Hash() {
		t.Errorf("got %x and %v, want both records", hash, err)
	}
}
