package buckets_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

// mergeShadowed merges the first two inputs, with the others as shadows.
func mergeShadowed(t *testing.T, out io.Writer, o buckets.MergeOptions, inputs ...[]byte) (xdr.Hash, error) {
	var readers []buckets.Iterator
	for _, raw := range inputs {
		reader, err := buckets.NewReader("input", bytes.NewReader(raw))
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		readers = append(readers, reader)
	}
	return buckets.Merge(t.Context(), out, readers[0], readers[1], o, readers[2:]...)
}

func TestRealMergesWithShadowsGiveTheNetworksHashes(t *testing.T) {
	merges := vectors.JSON[[]struct {
		Old, New, Output string
		Shadows          []string
	}](t, vectors.Path(t, "pubnet-2017", "merges.json"))
	needShadows := 0
	for _, m := range merges {
		var inputs [][]byte
		for _, hash := range append([]string{m.Old, m.New}, m.Shadows...) {
			raw, err := os.ReadFile(filepath.Join(vectors.Path(t, "pubnet-2017", "archive", "bucket"), hash[:2], hash[2:4], hash[4:6], "bucket-"+hash+".xdr.gz"))
			if err != nil && hash != strings.Repeat("0", 64) {
				t.Fatal(err)
			}
			inputs = append(inputs, raw)
		}
		if hash, err := mergeShadowed(t, io.Discard, keeping, inputs...); err != nil || hash.HexString() != m.Output {
			t.Errorf("merging %s with %s gave %x (%v), want %s", m.Old, m.New, hash, err, m.Output)
		}
		if hash, _ := mergeShadowed(t, io.Discard, keeping, inputs[:2]...); hash.HexString() != m.Output {
			needShadows++
		}
	}
	if t.Logf("%d merges need their shadows", needShadows); len(merges) != 13 || needShadows == 0 {
		t.Errorf("ran %d merges, want 13, some of which need shadows", len(merges))
	}
}

func bucketAt(version uint32, records ...xdr.BucketEntry) []byte {
	return encodeList(xdr.BucketListTypeLive, version, records...)
}

func TestShadowsHideByTheOutputsProtocol(t *testing.T) {
	a, b, c := sample.Account(1, 1), sample.Account(2, 1), sample.Account(3, 1)
	for name, test := range map[string]struct{ older, newer, shadow, want []byte }{
		"below 11, any record": {bucketAt(0, liveOf(a)), bucketAt(0, deadOf(b), liveOf(c)), bucketAt(0, deadOf(a), liveOf(b)), bucketAt(0, liveOf(c))},
		"at 11, only LIVE": {
			bucketAt(11, liveOf(a)), bucketAt(11, deadOf(b), initOf(c)), bucketAt(11, liveOf(a), initOf(b), liveOf(c)), bucketAt(11, deadOf(b), initOf(c)),
		},
		"by the merged type":        {bucketAt(11, deadOf(a), initOf(b)), bucketAt(11, initOf(a), liveOf(b)), bucketAt(11, liveOf(a), liveOf(b)), bucketAt(11, initOf(b))},
		"a shadow at 11 raises":     {nil, bucketAt(0, deadOf(a)), bucketAt(11, initOf(a)), bucketAt(11, deadOf(a))},
		"even two empty inputs":     {nil, nil, bucketAt(11), bucketAt(11)},
		"a shadow at 12 only hides": {bucketAt(0, deadOf(a), liveOf(b)), nil, bucketAt(12, initOf(a)), bucketAt(0, liveOf(b))},
		"none from 12":              {bucketAt(0, liveOf(a)), bucketAt(12), bucketAt(12, liveOf(a)), bucketAt(12, liveOf(a))},
	} {
		var got bytes.Buffer
		if _, err := mergeShadowed(t, &got, keeping, test.older, test.newer, nil, test.shadow); err != nil || !bytes.Equal(got.Bytes(), test.want) {
			t.Errorf("%s: got %x (%v), want %x", name, got.Bytes(), err, test.want)
		}
	}
}

func TestBadShadowsAreRefused(t *testing.T) {
	a, b := liveOf(sample.Account(1, 1)), liveOf(sample.Account(2, 1))
	if _, err := mergeShadowed(t, io.Discard, keeping, nil, bucketAt(0, b), bucketAt(0, a, a)); !errors.Is(err, fault.ErrCorrupt) {
		t.Errorf("an unsorted shadow gave %v", err)
	}
	if _, err := mergeShadowed(t, io.Discard, buckets.MergeOptions{MaxProtocol: 10}, nil, nil, bucketAt(11)); !errors.Is(err, fault.ErrUnsupported) {
		t.Errorf("a shadow past the highest protocol gave %v", err)
	}
	for want, inputs := range map[string][][]byte{"hot archive": {nil, nil, hotBucket()}, "no shadows": {bucketAt(12), nil, bucketAt(0, a)}} {
		if _, err := mergeShadowed(t, io.Discard, keeping, inputs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
