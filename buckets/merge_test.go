package buckets_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

var keeping = buckets.MergeOptions{KeepTombstones: true}

func initOf(e xdr.LedgerEntry) xdr.BucketEntry {
	return xdr.BucketEntry{Type: xdr.BucketEntryTypeInitentry, LiveEntry: &e}
}

func liveOf(e xdr.LedgerEntry) xdr.BucketEntry {
	return xdr.BucketEntry{Type: xdr.BucketEntryTypeLiveentry, LiveEntry: &e}
}

func deadOf(e xdr.LedgerEntry) xdr.BucketEntry {
	return xdr.BucketEntry{Type: xdr.BucketEntryTypeDeadentry, DeadEntry: new(sample.Key(e))}
}

// encodeList writes a bucket with the SDK's encoder. A hot archive's two record types have LIVE's and DEAD's numbers.
func encodeList(list xdr.BucketListType, version uint32, records ...xdr.BucketEntry) (raw []byte) {
	if version >= 11 {
		raw = record.Append(raw, sample.XDR(xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: new(protocol.BucketMetadata(version, list))}))
	}
	for _, rec := range records {
		raw = record.Append(raw, sample.XDR(rec))
	}
	return raw
}

func liveBucket(records ...xdr.BucketEntry) []byte {
	return encodeList(xdr.BucketListTypeLive, 25, records...)
}

func hotBucket(records ...xdr.BucketEntry) []byte {
	return encodeList(xdr.BucketListTypeHotArchive, 25, records...)
}

func mergeBytes(ctx context.Context, older, newer []byte, o buckets.MergeOptions) ([]byte, xdr.Hash, error) {
	olderRecords, err := buckets.NewReader("older", bytes.NewReader(older))
	if err != nil {
		return nil, xdr.Hash{}, err
	}
	defer olderRecords.Close()
	newerRecords, err := buckets.NewReader("newer", bytes.NewReader(newer))
	if err != nil {
		return nil, xdr.Hash{}, err
	}
	defer newerRecords.Close()
	var out bytes.Buffer
	hash, err := buckets.Merge(ctx, &out, olderRecords, newerRecords, o)
	return out.Bytes(), hash, err
}

func wantMerge(t *testing.T, older, newer, want []byte, o buckets.MergeOptions) {
	t.Helper()
	wantHash := xdr.Hash(sha256.Sum256(want))
	if len(want) == 0 {
		wantHash = xdr.Hash{}
	}
	if got, hash, err := mergeBytes(t.Context(), older, newer, o); err != nil || !bytes.Equal(got, want) || hash != wantHash {
		t.Errorf("got %.200x with hash %x (%v), want %.200x", got, hash, err, want)
	}
}

func TestRealMergesGiveTheNetworksHashes(t *testing.T) {
	type merge struct {
		Old, New, Output string
		MaxProtocol      uint32
		KeepTombstones   bool
	}
	done := 0
	for network, archive := range map[string]string{"testnet": vectors.Path(t, "testnet", "archive"), "futurenet": vectors.Futurenet(t)} {
		read := func(hash string) []byte {
			raw, err := os.ReadFile(filepath.Join(archive, "bucket", hash[:2], hash[2:4], hash[4:6], "bucket-"+hash+".xdr.gz"))
			if err != nil && hash != strings.Repeat("0", 64) {
				t.Fatal(err)
			}
			return raw
		}
		for _, m := range vectors.JSON[[]merge](t, vectors.Path(t, network, "merges.json")) {
			out, hash, err := mergeBytes(t.Context(), read(m.Old), read(m.New), buckets.MergeOptions{MaxProtocol: m.MaxProtocol, KeepTombstones: m.KeepTombstones})
			if err != nil || hash.HexString() != m.Output || sha256.Sum256(out) != hash {
				t.Errorf("merging %s with %s gave %x (%v), want %s", m.Old, m.New, hash, err, m.Output)
			}
			done++
		}
	}
	if done != 123 {
		t.Errorf("ran %d merges, want 123", done)
	}
}

func TestEqualKeysFollowCAP20(t *testing.T) {
	old, now := sample.Account(1, 1), sample.Account(1, 2)
	dropping, normalizing := buckets.MergeOptions{}, buckets.MergeOptions{KeepTombstones: true, NormalizeInit: true}
	for name, c := range map[string]struct {
		older, newer, want []byte
		options            buckets.MergeOptions
	}{
		"INIT LIVE":             {liveBucket(initOf(old)), liveBucket(liveOf(now)), liveBucket(initOf(now)), keeping},
		"INIT DEAD":             {liveBucket(initOf(old)), liveBucket(deadOf(now)), liveBucket(), keeping},
		"LIVE LIVE":             {liveBucket(liveOf(old)), liveBucket(liveOf(now)), liveBucket(liveOf(now)), keeping},
		"LIVE DEAD":             {liveBucket(liveOf(old)), liveBucket(deadOf(now)), liveBucket(deadOf(now)), keeping},
		"DEAD INIT":             {liveBucket(deadOf(old)), liveBucket(initOf(now)), liveBucket(liveOf(now)), keeping},
		"DEAD LIVE":             {liveBucket(deadOf(old)), liveBucket(liveOf(now)), liveBucket(liveOf(now)), keeping},
		"DEAD DEAD":             {liveBucket(deadOf(old)), liveBucket(deadOf(now)), liveBucket(deadOf(now)), keeping},
		"archived, restored":    {hotBucket(liveOf(old)), hotBucket(deadOf(now)), hotBucket(deadOf(now)), keeping},
		"the last level":        {liveBucket(liveOf(old), deadOf(sample.Account(2, 0))), liveBucket(deadOf(now)), liveBucket(), dropping},
		"two empty buckets":     {nil, nil, nil, keeping},
		"normalizing the newer": {liveBucket(initOf(old)), liveBucket(initOf(sample.Account(2, 0))), liveBucket(initOf(old), liveOf(sample.Account(2, 0))), normalizing},
	} {
		t.Run(name, func(t *testing.T) { wantMerge(t, c.older, c.newer, c.want, c.options) })
	}
}

// An INIT record says that no deeper level has the key, so a later DEAD record removes both.
func TestInitSurvivesSpillsUntilDeadCancelsIt(t *testing.T) {
	entry := sample.Account(1, 1)
	level := liveBucket(initOf(entry))
	for range 4 {
		var err error
		if level, _, err = mergeBytes(t.Context(), nil, level, keeping); err != nil {
			t.Fatal(err)
		}
	}
	wantMerge(t, level, liveBucket(deadOf(entry)), liveBucket(), keeping)
}

// The output's protocol comes from the inputs, even after the network has upgraded past them.
func TestOutputHasTheHigherInputProtocol(t *testing.T) {
	at := func(version uint32, records ...xdr.BucketEntry) []byte {
		return encodeList(xdr.BucketListTypeLive, version, records...)
	}
	options := buckets.MergeOptions{MaxProtocol: 25, KeepTombstones: true}
	rec := liveOf(sample.Account(1, 1))
	wantMerge(t, at(21), at(22), at(22), options)
	wantMerge(t, at(23), at(22), at(23), options)
	wantMerge(t, at(0, rec), at(20), at(20, rec), options)
	wantMerge(t, at(0, rec), nil, at(0, rec), options)
	if _, _, err := mergeBytes(t.Context(), at(26), nil, options); !errors.Is(err, fault.ErrUnsupported) {
		t.Errorf("a bucket above MaxProtocol gave %v", err)
	}
}

// An INIT record says that the key did not exist, so an older INIT or LIVE record of it is damage.
func TestInitOverALivingEntryIsRefused(t *testing.T) {
	entry := sample.Account(1, 1)
	for _, older := range []xdr.BucketEntry{liveOf(entry), initOf(entry)} {
		if _, _, err := mergeBytes(t.Context(), liveBucket(older), liveBucket(initOf(entry)), keeping); !errors.Is(err, fault.ErrCorrupt) {
			t.Errorf("INIT over %v gave %v", older.Type, err)
		}
	}
}

// These keys sort differently as XDR bytes, and the merge must still use stellar-core's order.
func TestHotArchiveMergesInKeyOrder(t *testing.T) {
	// In XDR the length comes first, which would put these as b, c, aa, bb.
	aa, b, bb, c := sample.Data(1, "aa", 1, ""), sample.Data(1, "b", 1, ""), sample.Data(1, "bb", 1, ""), sample.Data(1, "c", 1, "")
	wantMerge(t, hotBucket(liveOf(b), deadOf(bb)), hotBucket(deadOf(aa), liveOf(c)), hotBucket(deadOf(aa), liveOf(b), deadOf(bb), liveOf(c)), keeping)
	if _, _, err := mergeBytes(t.Context(), hotBucket(), liveBucket(), keeping); err == nil {
		t.Error("a hot archive bucket merged with a live one")
	}
}

// A shorter output would be a well-formed bucket with the wrong hash.
func TestCutInputIsAnErrorNotAShorterBucket(t *testing.T) {
	start, whole := len(liveBucket()), liveBucket(liveOf(sample.Account(1, 1)))
	for size := 1; size < len(whole); size++ {
		if _, _, err := mergeBytes(t.Context(), nil, whole[:size], keeping); size != start && !errors.Is(err, fault.ErrCorrupt) {
			t.Errorf("%d of %d bytes gave %v", size, len(whole), err)
		}
	}
}

func TestMergeAcrossManyChunks(t *testing.T) {
	var older, newer, want []xdr.BucketEntry
	for n := range 30_000 {
		before, after := sample.Account(n, 1), sample.Account(n, 2)
		older, newer, want = append(older, initOf(before)), append(newer, liveOf(after)), append(want, initOf(after))
	}
	large := liveOf(sample.Code(1, 3<<20))
	wantMerge(t, liveBucket(append(older, large)...), liveBucket(newer...), liveBucket(append(want, large)...), keeping)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := mergeBytes(ctx, liveBucket(older...), nil, keeping); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled merge gave %v", err)
	}
}

func ExampleMerge() {
	// Two buckets of protocol 22 that hold only their metadata record.
	const idle = "\x80\x00\x00\x0c\xff\xff\xff\xff\x00\x00\x00\x16\x00\x00\x00\x00"
	older, _ := buckets.NewReader("older", strings.NewReader(idle))
	newer, _ := buckets.NewReader("newer", strings.NewReader(idle))
	defer older.Close()
	defer newer.Close()

	hash, err := buckets.Merge(context.Background(), io.Discard, older, newer, buckets.MergeOptions{KeepTombstones: true})
	fmt.Println(hash == sha256.Sum256([]byte(idle)), err)
	// Output: true <nil>
}
