package source

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// maxBatchSize bounds a batch, compressed or not. It is never held whole.
const maxBatchSize = 1 << 30

// errUnfinished marks a batch that is cut or does not decompress, which is also how an upload under way looks.
var errUnfinished = errors.New("the batch is unfinished")

// batchReader reads consecutive batches. It fetches further ahead with each
// success, and not at all after a failure, so the tip sees one request at a time.
type batchReader struct {
	*lake
	out     *feed
	next    uint64      // the first ledger that out has not been given
	queue   []*download // the next batch and those after it
	streak  int
	decoder *zstd.Decoder
	content window
}

func newBatchReader(l *lake, next uint32, out *feed) (*batchReader, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(record.MaxZstdWindow))
	return &batchReader{lake: l, out: out, next: uint64(next), decoder: decoder}, err
}

func (r *batchReader) close() {
	r.reset()
	r.decoder.Close()
}

func (r *batchReader) reset() {
	for _, d := range r.queue {
		d.discard()
	}
	r.queue, r.streak = nil, 0
}

// read passes on the ledgers from r.next to the end of their batch. If it fails, it may have passed on some of them.
func (r *batchReader) read(ctx context.Context) error {
	batch := r.batchOf(uint32(r.next))
	downloads, _ := r.downloadPlan()
	for len(r.queue) < max(min(2*r.streak-1, downloads), 1) {
		r.queue = append(r.queue, r.startDownload(ctx, batch+uint32(len(r.queue))))
	}
	d := r.queue[0]
	defer d.discard()
	r.queue[0], r.queue = nil, r.queue[1:]
	r.streak++

	<-d.done
	err := d.err
	if err == nil {
		err = r.explain(ctx, d, r.unpack(d, batch))
	}
	if err != nil {
		r.reset()
	}
	return err
}

// explain names the batch, and blames its bytes only if nothing else has failed.
func (r *batchReader) explain(ctx context.Context, d *download, err error) error {
	switch {
	case err == nil, ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, transfer.ErrTooLarge), errors.Is(err, fault.ErrUnsupported):
		return fmt.Errorf("%s in %s: %w", d.name, r.tree, err)
	case d.err != nil:
		return d.err
	}
	damage := fault.New(fault.ErrBadBatch, "%s in %s: the batch is damaged: %w", d.name, r.tree, err)
	if errors.Is(err, errUnfinished) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(errUnfinished, "%w", damage)
	}
	return damage
}

// unpack decodes a batch a ledger at a time, and checks that it holds what its name says.
func (r *batchReader) unpack(compressed io.Reader, batch uint32) error {
	if err := r.decoder.Reset(compressed); err != nil {
		return err
	}
	r.content.reset(transfer.Limit(r.decoder, maxBatchSize))
	start, count, err := r.readRange(batch)
	if err != nil {
		return err
	}
	for i := range count {
		meta, err := r.readLedger(start + i)
		if err != nil {
			return err
		}
		if i == count-1 && len(r.content.rest) > 0 {
			return errors.New("more bytes follow its last ledger")
		}
		if uint64(start+i) == r.next {
			if err := r.out.put(meta); err != nil {
				return err
			}
			r.next++
		}
	}
	return nil
}

func (r *batchReader) readRange(batch uint32) (start, count uint32, err error) {
	if err := r.topUp(); err != nil {
		return 0, 0, err
	}
	start, end, count, err := batchRange(r.content.rest)
	first, last := r.span(batch)
	switch {
	case err != nil:
		return 0, 0, err
	case start < first || start > max(first, firstLedger) || end != last:
		return 0, 0, fmt.Errorf("it holds ledgers %d to %d, but its name says %d to %d", start, end, first, last)
	case uint64(count) != uint64(end-start)+1:
		return 0, 0, fmt.Errorf("it holds %d ledgers for the range %d to %d", count, start, end)
	}
	r.content.rest = r.content.rest[batchRangeSize:]
	return start, count, nil
}

// readLedger returns the next meta, valid until the next call. Afterwards the window is empty only if the batch has ended.
func (r *batchReader) readLedger(ledger uint32) ([]byte, error) {
	for {
		if err := r.topUp(); err != nil {
			return nil, err
		}
		rest := r.content.rest
		size, err := metaType.Length(rest)
		switch {
		case err == nil && (size < len(rest) || r.content.ended):
			r.content.rest = rest[size:]
			return rest[:size], checkSequence(rest, ledger)
		case err != nil && r.content.ended:
			return nil, explainMeta(rest, ledger, err)
		}
		if err := cmp.Or(checkSequence(rest, ledger), checkStart(rest, ledger)); err != nil {
			return nil, err
		}
		r.content.grow()
	}
}

func (r *batchReader) topUp() error {
	if err := r.content.topUp(); err != nil {
		return fault.New(errUnfinished, "decompress it: %w", err)
	}
	return nil
}

const batchRangeSize = 3 * wordSize

// batchRange reads the fields of a LedgerCloseMetaBatch that come before its ledgers.
func batchRange(batch []byte) (first, last, count uint32, err error) {
	if len(batch) < batchRangeSize {
		return 0, 0, 0, io.ErrUnexpectedEOF
	}
	word := func(i int) uint32 { return binary.BigEndian.Uint32(batch[i*wordSize:]) }
	return word(0), word(1), word(2), nil
}
