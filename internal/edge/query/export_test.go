package query_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestExportsHashToTheModelsState(t *testing.T) {
	streams := []vectors.Stream{vectors.Synthetic(t, "p23"), vectors.Recent(t, "p30")}
	if vectors.All() {
		streams = append(vectors.SyntheticStreams(t), vectors.Recent(t, "p30"), vectors.Recent(t, "p29-upgrade"))
	}
	for _, stream := range streams {
		t.Run(stream.Name, func(t *testing.T) {
			n := chaintest.Import(t, stream)
			_, err := n.Follow(t.Context(), chaintest.Metas(vectors.Records(t, stream.File)), store.FollowOptions{Until: stream.Last})
			storetest.Check(t, err)
			source := local(t, n)
			var flat, bucket bytes.Buffer
			entries, err := query.ExportXDR(t.Context(), &flat, source, store.Filter{})
			storetest.Check(t, err)
			if got := fmt.Sprintf("%x", sha256.Sum256(flat.Bytes())); got != stream.StateSHA256 {
				t.Errorf("the state hashes to %s, want %s", got, stream.StateSHA256)
			}
			records, err := query.ExportBucket(t.Context(), &bucket, source, store.Filter{})
			if err != nil || records != entries || !bytes.Equal(liveEntries(t, &bucket, source.Snapshot.Protocol()), flat.Bytes()) {
				t.Errorf("the bucket's %d records are not the %d entries: %v", records, entries, err)
			}
			var lines, encoded bytes.Buffer
			encoder := json.NewEncoder(&encoded)
			encoder.SetEscapeHTML(false)
			for _, row := range list(t, source, query.Query{}, query.MaxRows) {
				storetest.Check(t, encoder.Encode(row))
				if d, err := query.Describe(row, nil); err != nil || d.Name == "" || d.Value == "" && d.Type != "contract_data" {
					t.Fatalf("%s is described as %q, %v", row.EntryJSON, d, err)
				}
			}
			if _, err := query.ExportJSON(t.Context(), &lines, source, store.Filter{}); err != nil || !bytes.Equal(lines.Bytes(), encoded.Bytes()) {
				t.Errorf("the JSON export is not the scan's rows: %v", err)
			}
		})
	}
}

func liveEntries(t *testing.T, bucket io.Reader, protocol uint32) (flat []byte) {
	records, err := buckets.NewReader("the export", bucket)
	storetest.Check(t, err)
	defer records.Close()
	for {
		rec, err := records.Next()
		if errors.Is(err, io.EOF) {
			return flat
		}
		if err != nil || rec.Type() != xdr.BucketEntryTypeLiveentry || uint32(records.Metadata().LedgerVersion) != protocol {
			t.Fatal(rec, records.Metadata(), err)
		}
		flat = record.Append(flat, rec.Body())
	}
}
