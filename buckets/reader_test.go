package buckets_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

func TestReadsPlainGzipAndSnappy(t *testing.T) {
	plain := liveBucket(initOf(sample.Account(1, 1)), deadOf(sample.Code(1, 1)))
	var zipped, snapped bytes.Buffer
	for _, w := range []io.WriteCloser{gzip.NewWriter(&zipped), snappy.NewBufferedWriter(&snapped)} {
		if _, err := w.Write(plain); errors.Join(err, w.Close()) != nil {
			t.Fatal(err)
		}
	}
	for _, input := range [][]byte{plain, zipped.Bytes(), snapped.Bytes()} {
		wantMerge(t, input, nil, plain, keeping)
	}
}

func TestMalformedBucketsAreRefusedWithTheirOffset(t *testing.T) {
	first, second := liveOf(sample.Account(1, 1)), liveOf(sample.Account(2, 1))
	for want, input := range map[string][]byte{
		"offset 120: it is not sorted":        liveBucket(second, first),
		"offset 68: it is not sorted":         liveBucket(deadOf(*first.LiveEntry), first),
		"offset 20: type -1 does not belong":  slices.Concat(liveBucket(), liveBucket()),
		"offset 20: type 2 does not belong":   hotBucket(initOf(*first.LiveEntry)),
		"offset 0: type 2 does not belong":    encodeList(xdr.BucketListTypeLive, 10, initOf(*first.LiveEntry)),
		"offset 20: it has no type":           record.Append(liveBucket(), nil),
		"offset 20: malformed ledger key":     record.Append(liveBucket(), []byte{0, 0, 0, 1, 0, 0, 0, 99}),
		"offset 20: it claims 16777217 bytes": record.AppendMark(liveBucket(), record.MaxEntrySize+1),
	} {
		if _, _, err := mergeBytes(t.Context(), input, nil, keeping); !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), "older: malformed record at "+want) {
			t.Errorf("got %v, want ErrCorrupt with %q", err, want)
		}
	}
}

// FuzzReader checks that any input is either refused as damaged or is a bucket that survives a copy.
func FuzzReader(f *testing.F) {
	f.Add(liveBucket(initOf(sample.Account(1, 1)), liveOf(sample.Data(1, "k", 1, "v")), deadOf(sample.Code(1, 1))))
	f.Add(hotBucket(liveOf(sample.Code(1, 4))))
	f.Fuzz(func(t *testing.T, input []byte) {
		once, hash, err := mergeBytes(t.Context(), input, nil, buckets.MergeOptions{KeepTombstones: true})
		if err != nil {
			if !errors.Is(err, fault.ErrCorrupt) {
				t.Errorf("unclassified error: %v", err)
			}
			return
		}
		if _, again, err := mergeBytes(t.Context(), nil, once, keeping); err != nil || again != hash {
			t.Errorf("the copy hashes to %x (%v), want %x", again, err, hash)
		}
	})
}
