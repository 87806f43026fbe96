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

// itemsOf yields the entries of both lists that a filter picks. An item's bytes are valid until the next one.
// It reads a local snapshot directly, which saves making rows.
func itemsOf(ctx context.Context, source Source, filter store.Filter) iter.Seq2[store.RawItem, error] {
	if local, ok := source.(Local); ok {
		filter.Passed = local.whileSearching(ctx, nil)
		return local.Snapshot.ScanRawItems(filter)
	}
	return func(yield func(store.RawItem, error) bool) {
		for row, err := range rowsOf(ctx, source, Listing{Filter: filter}) {
			if !yield(row.item(), err) {
				return
			}
		}
	}
}

// liveEntriesOf is itemsOf for the live list alone, without the cost of reading TTLs.
func liveEntriesOf(ctx context.Context, source Source, filter store.Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	if local, ok := source.(Local); ok {
		filter.Passed = local.whileSearching(ctx, nil)
		return local.Snapshot.ScanRaw(filter)
	}
	return func(yield func(xdr.LedgerEntryView, error) bool) {
		for item, err := range itemsOf(ctx, source, filter) {
			if item.Status != store.Archived && !yield(item.Entry, err) {
				return
			}
		}
	}
}

// ExportXDR is the Exporter of the live list's entries, each with its record mark.
func ExportXDR(ctx context.Context, out io.Writer, source Source, filter store.Filter) (n int64, err error) {
	buffered := bufio.NewWriterSize(out, exportBuffer)
	for entry, err := range liveEntriesOf(ctx, source, filter) {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			_, err = buffered.Write(record.Append(buffered.AvailableBuffer(), entry))
		}
		if err != nil {
			return n, err
		}
		n++
	}
	return n, buffered.Flush()
}

// ExportJSON is the Exporter of a scan's rows, one a line. It includes the hot archive.
func ExportJSON(ctx context.Context, out io.Writer, source Source, filter store.Filter) (n int64, err error) {
	header, err := source.Header(ctx)
	if err != nil {
		return 0, err
	}
	buffered := bufio.NewWriterSize(out, exportBuffer)
	var key, line []byte
	for item, err := range itemsOf(ctx, source, filter) {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			key, err = ledgerkey.AppendRawKey(key[:0], item.Entry)
		}
		if err == nil {
			line, err = appendRowLine(buffered.AvailableBuffer(), header.Ledger, key, item)
		}
		if err == nil {
			_, err = buffered.Write(line)
		}
		if err != nil {
			return n, err
		}
		n++
	}
	return n, buffered.Flush()
}

// ExportBucket is the Exporter of the live list's entries as one bucket of LIVE records.
func ExportBucket(ctx context.Context, out io.Writer, source Source, filter store.Filter) (int64, error) {
	header, err := source.Header(ctx)
	if err != nil {
		return 0, err
	}
	records := &liveRecords{metadata: protocol.BucketMetadata(header.Protocol, xdr.BucketListTypeLive)}
	records.next, records.stop = iter.Pull2(liveEntriesOf(ctx, source, filter))
	defer records.Close()
	_, err = buckets.Write(ctx, out, records)
	return records.count, err
}

// liveRecords is a buckets.Iterator over a scan.
type liveRecords struct {
	record.Trusted
	metadata xdr.BucketMetadata
	next     func() (xdr.LedgerEntryView, error, bool)
	stop     func()
	last     buckets.Record
	count    int64
}

func (r *liveRecords) Metadata() xdr.BucketMetadata { return r.metadata }

func (r *liveRecords) Next() (buckets.Record, error) {
	const typeSize = 4
	entry, err, more := r.next()
	if err != nil || !more {
		return buckets.Record{}, cmp.Or(err, io.EOF)
	}
	r.count++
	r.last.Raw = record.AppendMark(r.last.Raw[:0], typeSize+len(entry))
	r.last.Raw = binary.BigEndian.AppendUint32(r.last.Raw, uint32(xdr.BucketEntryTypeLiveentry))
	r.last.Raw = append(r.last.Raw, entry...)
	r.last.Key, err = ledgerkey.AppendEntryKey(r.last.Key[:0], entry)
	return r.last, err
}

func (r *liveRecords) Close() error {
	r.stop()
	return nil
}
