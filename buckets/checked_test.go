package buckets_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A recordList is a caller's source that checks nothing. Its keys ascend whatever the records are.
type recordList []bucketImage

func (l recordList) Hash() xdr.Hash                  { return slices.Concat(l...).Hash() }
func (l recordList) Open() (buckets.Iterator, error) { return l.iterator(), nil }
func (l recordList) iterator() *listIterator         { return &listIterator{rest: l} }

// A listIterator embeds a Reader, which must not earn it any trust.
type listIterator struct {
	*buckets.Reader
	rest  recordList
	count byte
}

func (i *listIterator) Metadata() xdr.BucketMetadata { return xdr.BucketMetadata{} }
func (i *listIterator) Close() error                 { return nil }

func (i *listIterator) Next() (rec buckets.Record, err error) {
	if len(i.rest) == 0 {
		return rec, io.EOF
	}
	i.count++
	rec, i.rest = buckets.Record{Key: []byte{0, i.count}, Raw: i.rest[0]}, i.rest[1:]
	return rec, nil
}

func TestACallersBadRecordsAreRefusedEverywhere(t *testing.T) {
	ctx, none := t.Context(), recordList{}.iterator()
	for name, list := range map[string]recordList{
		"unsorted":                {liveImage(2), liveImage(1)},
		"a key twice":             {liveImage(1), imageOf(xdr.BucketEntryTypeDeadentry, 1)},
		"two records as one":      {liveImage(2, 1)},
		"no mark":                 {liveImage(1)[record.MarkSize:]},
		"no bytes":                {nil},
		"INIT before protocol 11": {imageOf(xdr.BucketEntryTypeInitentry, 1)},
	} {
		d := openDirOnDisk(t, vfs.NewCrashableMem())
		refused := func(call string, err error) {
			if !errors.Is(err, fault.ErrCorrupt) {
				t.Errorf("%s: %s gave %v", name, call, err)
			}
		}
		_, err := buckets.Write(ctx, io.Discard, list.iterator())
		refused("Write", err)
		_, err = buckets.Merge(ctx, io.Discard, list.iterator(), none, buckets.MergeOptions{})
		refused("Merge's older input", err)
		_, err = buckets.Merge(ctx, io.Discard, none, list.iterator(), buckets.MergeOptions{})
		refused("Merge's newer input", err)
		_, err = buckets.Merge(ctx, io.Discard, recordList{liveImage(9)}.iterator(), none, buckets.MergeOptions{}, list.iterator())
		refused("a shadow", err)
		_, err = d.Add(ctx, list)
		refused("Dir.Add", err)
		_, err = d.Merge(ctx, liveImage(9), list, buckets.MergeOptions{})
		refused("Dir.Merge", err)
		d.wantOnly()
	}
}

// A vouchedList gets an unsorted file into a Dir, as earlier releases let any caller do.
type vouchedList struct{ recordList }

func (l vouchedList) Open() (buckets.Iterator, error) {
	return struct {
		buckets.Iterator
		record.Trusted
	}{Iterator: l.iterator()}, nil
}

func TestVerifyRefusesAnUnsortedFileThatHasItsHash(t *testing.T) {
	b, err := openDirOnDisk(t, vfs.NewCrashableMem()).Add(t.Context(), vouchedList{recordList{liveImage(2), liveImage(1)}})
	storetest.Check(t, err)
	if err := b.Verify(t.Context()); !errors.Is(err, fault.ErrBucketDamaged) || !strings.Contains(err.Error(), "not sorted") {
		t.Errorf("got %v", err)
	}
}

// An impostor has the records of one bucket and the hash of another.
type impostor struct {
	bucketImage
	hash xdr.Hash
}

func (i impostor) Hash() xdr.Hash { return i.hash }

func TestMergeOfASourceWithAnotherHashIsNotRecorded(t *testing.T) {
	honest := []buckets.Source{liveImage(1), liveImage(2), liveImage(1, 7, 8)}
	for at := range honest {
		// In a shadow, the first of these differs only past the last key that the merge looks at.
		for _, content := range []bucketImage{liveImage(1, 7, 9), nil} {
			d, inputs := openDirOnDisk(t, vfs.NewCrashableMem()), slices.Clone(honest)
			inputs[at] = impostor{content, honest[at].Hash()}
			if _, err := d.Merge(t.Context(), inputs[0], inputs[1], buckets.MergeOptions{}, inputs[2:]...); !errors.Is(err, fault.ErrHashMismatch) {
				t.Errorf("input %d: got %v", at, err)
			}
			_, err := d.Merge(t.Context(), honest[0], honest[1], buckets.MergeOptions{}, honest[2:]...)
			storetest.Check(t, err)
			d.wantOnly(liveImage(2))
		}
	}
}
