package buckets_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestShuffledEntriesOfRealBucketsGiveTheNetworksHashes(t *testing.T) {
	paths := must(filepath.Glob(filepath.Join(vectors.Futurenet(t), "bucket/*/*/*/bucket-*.xdr.gz")))
	rng, seen := rand.New(rand.NewPCG(13, 7)), map[bool]int{}
	for _, path := range paths {
		zipped := must(os.ReadFile(path))
		if len(zipped) > 200<<10 {
			continue
		}
		records := must(buckets.NewReader(path, bytes.NewReader(zipped)))
		list := records.Metadata().Ext.BucketListType
		hot := list != nil && *list == xdr.BucketListTypeHotArchive
		rebuild := rebuilt[xdr.BucketEntry]
		if hot {
			rebuild = rebuilt[xdr.HotArchiveBucketEntry]
		}
		if hash := rebuild(t, records, rng).Hash(); !strings.Contains(path, hash.HexString()) {
			t.Errorf("the entries of %s give %x", path, hash)
		}
		seen[hot]++
		storetest.Check(t, records.Close())
	}
	if seen[false] == 0 || seen[true] == 0 {
		t.Errorf("rebuilt %d live and %d hot archive buckets", seen[false], seen[true])
	}
}

// rebuilt decodes a bucket, and makes a source of its entries in another order. It checks each key's SortKey too.
func rebuilt[E xdr.BucketEntry | xdr.HotArchiveBucketEntry](t *testing.T, records *buckets.Reader, rng *rand.Rand) buckets.Source {
	var entries []E
	for rec, err := records.Next(); !errors.Is(err, io.EOF); rec, err = records.Next() {
		var entry E
		var key xdr.LedgerKey
		storetest.Check(t, err)
		storetest.Check(t, xdr.SafeUnmarshal(rec.Raw[4:], &entry))
		if rec.IsTombstone() {
			storetest.Check(t, xdr.SafeUnmarshal(rec.Body(), &key))
		} else {
			var live xdr.LedgerEntry
			storetest.Check(t, xdr.SafeUnmarshal(rec.Body(), &live))
			key = sample.Key(live)
		}
		if got := must(buckets.SortKey(key)); !bytes.Equal(got, rec.Key) {
			t.Errorf("SortKey gave %x for the record with the key %x", got, rec.Key)
		}
		entries = append(entries, entry)
	}
	rng.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	source, err := buckets.NewSource(uint32(records.Metadata().LedgerVersion), entries)
	storetest.Check(t, err)
	return source
}

func TestNewSourceRefusesWhatNoBucketHolds(t *testing.T) {
	account := sample.Account(1, 1)
	live := func(version uint32, entries ...xdr.BucketEntry) error {
		_, err := buckets.NewSource(version, entries)
		return err
	}
	_, earlyHot := buckets.NewSource[xdr.HotArchiveBucketEntry](22, nil)
	for want, err := range map[string]error{
		"given twice":                    live(23, liveOf(account), liveOf(sample.Account(2, 1)), deadOf(account)),
		"entry 1 cannot go":              live(23, liveOf(account), xdr.BucketEntry{Type: xdr.BucketEntryTypeDeadentry}),
		"type -1":                        live(23, xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: &xdr.BucketMetadata{}}),
		"protocol 10: type 2":            live(10, initOf(account)),
		"protocol 22 has no hot archive": earlyHot,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
