package overlay

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// Source returns one list's part of the run as a merge input: the bucket that stellar-core would make of it under
// the given protocol. The run must not change afterwards.
//
// Only a merge that may resume after a crash needs that bucket's hash. Any other needs just a name that no other input
// has, so without resumable the source's hash is random, which saves a pass over the run.
func (r *Run) Source(ctx context.Context, space kv.Space, version uint32, resumable bool) (buckets.Source, error) {
	list := xdr.BucketListTypeLive
	if space == kv.Archived {
		list = xdr.BucketListTypeHotArchive
	}
	source := &runSource{layer: r.scope.layer, space: space, metadata: protocol.BucketMetadata(version, list)}
	if !resumable {
		_, err := rand.Read(source.hash[:])
		return source, err
	}
	records, err := source.Open()
	if err != nil {
		return nil, err
	}
	defer records.Close()
	source.hash, err = buckets.Write(ctx, io.Discard, records)
	return source, err
}

type runSource struct {
	record.Trusted
	layer    *layer
	space    kv.Space
	metadata xdr.BucketMetadata
	hash     xdr.Hash
}

func (s *runSource) Hash() xdr.Hash { return s.hash }

func (s *runSource) Open() (buckets.Iterator, error) {
	iter, err := s.layer.batch.NewBatchOnlyIter(context.Background(), boundsOf(s.space))
	if err != nil {
		return nil, err
	}
	return &runIterator{iter: iter, metadata: s.metadata}, nil
}

type runIterator struct {
	record.Trusted
	iter     *pebble.Iterator
	metadata xdr.BucketMetadata
	started  bool
	retyped  []byte
}

func (i *runIterator) Metadata() xdr.BucketMetadata { return i.metadata }

func (i *runIterator) Close() error { return i.iter.Close() }

func (i *runIterator) Next() (buckets.Record, error) {
	for i.advance() {
		rec := buckets.Record{Key: i.iter.Key()[1:], Raw: i.iter.Value()}
		if len(rec.Raw) == 0 {
			continue
		}
		if i.metadata.LedgerVersion < protocol.InitEntries && rec.Type() == xdr.BucketEntryTypeInitentry {
			i.retyped = append(i.retyped[:0], rec.Raw...)
			binary.BigEndian.PutUint32(i.retyped[record.MarkSize:], uint32(xdr.BucketEntryTypeLiveentry))
			rec.Raw = i.retyped
		}
		return rec, nil
	}
	if err := i.iter.Error(); err != nil {
		return buckets.Record{}, err
	}
	return buckets.Record{}, io.EOF
}

func (i *runIterator) advance() bool {
	if i.started {
		return i.iter.Next()
	}
	i.started = true
	return i.iter.First()
}
