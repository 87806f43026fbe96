package futurebucket_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

// legacy returns a bucket from before protocol 11.
func legacy(numbers ...int) *input {
	in := new(input)
	for _, n := range numbers {
		in.raw = record.Append(in.raw, sample.XDR(xdr.BucketEntry{LiveEntry: new(sample.Account(n, 1))}))
	}
	return in
}

func TestShadowsArePartOfAMergeAcrossARestart(t *testing.T) {
	open := dirOpener(t)
	curr, snap, shadow := legacy(1, 2), legacy(3), legacy(2)
	dir := open()
	f := must(futurebucket.FromSnapshot(futurebucket.Snapshot{
		State: futurebucket.StateHashInputs, Curr: curr.Hash().HexString(), Snap: snap.Hash().HexString(),
		KeepTombstones: true, Shadows: buckets.ShadowsOf(xdr.Hash{}, shadow.Hash()),
	}))
	must(0, f.MakeLive(t.Context(), dir, loader(curr, snap, shadow), keeping))
	wantState(t, f, futurebucket.StateLiveInputs, curr.Hash(), snap.Hash(), shadow.Hash())
	saved := f.ToSnapshot()
	must(f.ResolveBlocking())
	must(futurebucket.StartMerge(t.Context(), dir, curr, snap, keeping).ResolveBlocking())

	plain := saved
	plain.Shadows = buckets.Shadows{}
	for snapshot, want := range map[futurebucket.Snapshot]*input{saved: legacy(1, 3), plain: legacy(1, 2, 3)} {
		resumed := throughJSON(snapshot)
		must(0, resumed.MakeLive(t.Context(), open(), loader(curr, snap, shadow), keeping))
		if got := must(resumed.ResolveBlocking()).Hash(); got != want.Hash() || curr.opens.Load() != 2 {
			t.Errorf("%+v gave %x after %d merges, want %x from the catalog", snapshot, got, curr.opens.Load(), want.Hash())
		}
	}
	if err := throughJSON(saved).MakeLive(t.Context(), open(), loader(curr, snap), keeping); err == nil {
		t.Error("a merge resumed without its shadow")
	}
}

func TestArchivesShadowListIsRead(t *testing.T) {
	hash, zero := xdr.Hash{7}, xdr.Hash{}
	text := fmt.Sprintf(`{"state":2,"curr":"%x","snap":"%x","shadow":["%x","%x"]}`, zero, zero, zero, hash)
	var s futurebucket.Snapshot
	must(0, json.Unmarshal([]byte(text), &s))
	if key, _ := must(futurebucket.FromSnapshot(s)).MergeKey(); key.Shadows != buckets.ShadowsOf(hash) {
		t.Errorf("the shadows are %x", key.Shadows.Hashes())
	}
	if err := json.Unmarshal([]byte(`{"shadow":["07"]}`), &s); err == nil || !strings.Contains(err.Error(), "64 hex digits") {
		t.Errorf("a short hash gave %v", err)
	}
	if text := must(json.Marshal(futurebucket.Snapshot{})); string(text) != `{"state":0}` {
		t.Errorf("a clear future is written as %s", text)
	}
}
