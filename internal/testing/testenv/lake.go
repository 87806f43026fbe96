package testenv

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stellar/go-stellar-sdk/support/datastore"

	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/remote/gcs"
	"github.com/ledgerstore/ledgerstore/store/remote/s3"
)

// Clouds reach the buckets that a test's Env names.
var Clouds = []remote.Cloud{s3.Cloud(s3.Options{}), gcs.Cloud(gcs.Options{})}

// Lake describes a SEP-54 data lake. The SDK names its objects, not the code under test.
type Lake struct {
	Location            string // a path, or a bucket's URL once its Env is set
	Passphrase          string
	LedgersPerBatch     uint32 // 1 if zero
	BatchesPerPartition uint32 // 1 if zero
	Extension           string // "zst" if empty
}

func (l Lake) schema() datastore.DataStoreSchema {
	return datastore.DataStoreSchema{
		LedgersPerFile:    cmp.Or(l.LedgersPerBatch, 1),
		FilesPerPartition: cmp.Or(l.BatchesPerPartition, 1),
		FileExtension:     cmp.Or(l.Extension, "zst"),
	}
}

// Name returns the name of the object that holds a ledger.
func (l Lake) Name(ledger uint32) string { return l.schema().GetObjectKeyFromSequenceNumber(ledger) }

// Write adds the configuration and consecutive raw metas to the lake. As an exporter
// would, it leaves out a batch at either end that the metas do not fill.
func (l Lake) Write(t testing.TB, metas [][]byte) {
	t.Helper()
	schema := l.schema()
	l.Put(t, ".config.json", must(json.Marshal(datastore.DatastoreManifest{
		NetworkPassphrase: l.Passphrase,
		Version:           datastore.Version,
		Compression:       "zstd",
		LedgersPerFile:    schema.LedgersPerFile,
		FilesPerPartition: schema.FilesPerPartition,
	}))(t))
	for len(metas) > 0 {
		first := sequence(t, metas[0])
		last := schema.GetSequenceNumberEndBoundary(first)
		count := int(last - first + 1)
		if count > len(metas) {
			return
		}
		if first <= max(schema.GetSequenceNumberStartBoundary(first), 2) {
			l.Put(t, l.Name(first), Zstd(t, Batch(first, last, metas[:count])))
		}
		metas = metas[count:]
	}
}

// Put stores one file in the lake.
func (l Lake) Put(t testing.TB, name string, data []byte) {
	t.Helper()
	tree := must(remote.Open(t.Context(), l.Location, remote.Options{Clouds: Clouds}))(t)
	defer tree.Close()
	err := tree.Put(t.Context(), name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Batch encodes a LedgerCloseMetaBatch.
func Batch(first, last uint32, metas [][]byte) []byte {
	var header []byte
	for _, field := range []uint32{first, last, uint32(len(metas))} {
		header = binary.BigEndian.AppendUint32(header, field)
	}
	return append(header, slices.Concat(metas...)...)
}

// Zstd compresses data.
func Zstd(t testing.TB, data []byte) []byte {
	t.Helper()
	encoder := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10)))(t)
	defer encoder.Close()
	return encoder.EncodeAll(data, nil)
}
