package query

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/store"
)

const exportBuffer = 256 << 10

// An Exporter streams the entries that a filter picks, in key order, and returns their number.
type Exporter func(ctx context.Context, out io.Writer, source Source, filter store.Filter) (int64, error)

// An ItemSource is a Source that can give entries without making rows of them, which is several times faster.
type ItemSource interface {
	// Items answers a query of EntriesKind. An item's bytes are valid until the next one. An error ends the iteration.
	Items(ctx context.Context, q Query) iter.Seq2[store.RawItem, error]
}

// AppendItemHead appends an item's status and last ledger. In a stream of items, its entry follows them.
func AppendItemHead(dst []byte, item store.RawItem) []byte {
	return binary.BigEndian.AppendUint32(append(dst, byte(item.Status)), item.LiveUntil)
}

// SplitItem reads one item of a stream, whose entry stays in data.
func SplitItem(data []byte) store.RawItem {
	return store.RawItem{Status: store.Status(data[0]), LiveUntil: binary.BigEndian.Uint32(data[1:]), Entry: data[1+ledgerSize:]}
}

// itemsOf is Items for any source.
func itemsOf(ctx context.Context, source Source, q Query) iter.Seq2[store.RawItem, error] {
	if fast, ok := source.(ItemSource); ok {
		q.Kind = EntriesKind
		return fast.Items(ctx, q)
	}
	return func(yield func(store.RawItem, error) bool) {
		for row, err := range Rows(ctx, source, Query{Filter: q.Filter}) {
			if item := row.item(); (!q.LiveOnly || item.Status != store.Archived) && !yield(item, err) {
				return
			}
		}
	}
}

// eachItem visits what itemsOf yields, and returns how many items it has visited without an error.
func eachItem(ctx context.Context, source Source, q Query, visit func(store.RawItem) error) (n int64, err error) {
	err = each(ctx, itemsOf(ctx, source, q), func(item store.RawItem) (err error) {
		if err = visit(item); err == nil {
			n++
		}
		return err
	})
	return n, err
}

// exportEach writes what encode appends for each item.
func exportEach(ctx context.Context, out io.Writer, source Source, q Query, encode func([]byte, store.RawItem) ([]byte, error)) (int64, error) {
	buffered := bufio.NewWriterSize(out, exportBuffer)
	n, err := eachItem(ctx, source, q, func(item store.RawItem) error {
		encoded, err := encode(buffered.AvailableBuffer(), item)
		if err == nil {
			_, err = buffered.Write(encoded)
		}
		return err
	})
	if err != nil {
		return n, err
	}
	return n, buffered.Flush()
}

// ExportXDR is the Exporter of the live list's entries, each with its record mark.
func ExportXDR(ctx context.Context, out io.Writer, source Source, filter store.Filter) (int64, error) {
	return exportEach(ctx, out, source, Query{Filter: filter, LiveOnly: true}, func(dst []byte, item store.RawItem) ([]byte, error) {
		return record.Append(dst, item.Entry), nil
	})
}

// ExportJSON is the Exporter of a scan's rows, one a line. It includes the hot archive.
func ExportJSON(ctx context.Context, out io.Writer, source Source, filter store.Filter) (int64, error) {
	header, err := ReadHeader(ctx, source)
	if err != nil {
		return 0, err
	}
	var key []byte
	return exportEach(ctx, out, source, Query{Filter: filter}, func(dst []byte, item store.RawItem) (_ []byte, err error) {
		if key, err = ledgerkey.AppendRawKey(key[:0], item.Entry); err != nil {
			return nil, err
		}
		return appendRowLine(dst, header.Ledger, key, item)
	})
}

// ExportBucket is the Exporter of the live list's entries as one bucket of LIVE records.
func ExportBucket(ctx context.Context, out io.Writer, source Source, filter store.Filter) (int64, error) {
	header, err := ReadHeader(ctx, source)
	if err != nil {
		return 0, err
	}
	records := &liveRecords{metadata: protocol.BucketMetadata(header.Protocol, xdr.BucketListTypeLive)}
	records.next, records.stop = iter.Pull2(itemsOf(ctx, source, Query{Filter: filter, LiveOnly: true}))
	defer records.Close()
	_, err = buckets.Write(ctx, out, records)
	return records.count, err
}

// liveRecords is a buckets.Iterator over a scan.
type liveRecords struct {
	record.Trusted
	metadata xdr.BucketMetadata
	next     func() (store.RawItem, error, bool)
	stop     func()
	last     buckets.Record
	count    int64
}

func (r *liveRecords) Metadata() xdr.BucketMetadata { return r.metadata }

func (r *liveRecords) Next() (buckets.Record, error) {
	const typeSize = 4
	item, err, more := r.next()
	if err != nil || !more {
		return buckets.Record{}, cmp.Or(err, io.EOF)
	}
	r.count++
	r.last.Raw = record.AppendMark(r.last.Raw[:0], typeSize+len(item.Entry))
	r.last.Raw = binary.BigEndian.AppendUint32(r.last.Raw, uint32(xdr.BucketEntryTypeLiveentry))
	r.last.Raw = append(r.last.Raw, item.Entry...)
	r.last.Key, err = ledgerkey.AppendEntryKey(r.last.Key[:0], item.Entry)
	return r.last, err
}

func (r *liveRecords) Close() error {
	r.stop()
	return nil
}
