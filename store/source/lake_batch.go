package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

const (
	maxBatchSize = 1 << 30 // compressed or not
	maxAhead     = 16      // downloads under way
	headSize     = 8 << 20 // what each holds before its turn; the rest waits in the connection
)

var errDamaged = errors.New("the batch is damaged")

// download is a batch being fetched ahead of its turn.
type download struct {
	cancel context.CancelFunc
	done   chan struct{} // closed once the fields below are set
	name   string
	head   []byte
	rest   io.ReadCloser // nil if the batch could not be opened
	err    error
}

func (l *lake) startDownload(ctx context.Context, batch uint32) *download {
	ctx, cancel := context.WithCancel(ctx)
	d := &download{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(d.done)
		preferred := int(l.extension.Load())
		for i := range extensions {
			extension := (preferred + i) % len(extensions)
			d.name = l.stem(batch) + extensions[extension]
			if d.rest, d.err = l.tree.Open(ctx, d.name); d.err == nil {
				l.extension.Store(int32(extension))
				d.head, d.err = io.ReadAll(io.LimitReader(d.rest, headSize))
			}
			if d.rest != nil || !absent(d.err) {
				return
			}
		}
	}()
	return d
}

func (d *download) finish() ([]byte, error) {
	defer d.discard()
	if <-d.done; d.err != nil || len(d.head) < headSize {
		return d.head, d.err
	}
	return remote.ReadAll(io.MultiReader(bytes.NewReader(d.head), d.rest), maxBatchSize)
}

func (d *download) discard() {
	d.cancel()
	if <-d.done; d.rest != nil {
		_ = d.rest.Close()
	}
}

// batchReader reads consecutive batches. It fetches further ahead with each
// success, and not at all after a failure, so the tip sees one request at a time.
type batchReader struct {
	*lake
	queue   []*download // the next batch and those after it
	streak  int
	decoder *zstd.Decoder
	buffer  []byte
}

func newBatchReader(l *lake) (*batchReader, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBatchSize), zstd.WithDecoderMaxWindow(record.MaxZstdWindow))
	return &batchReader{lake: l, decoder: decoder}, err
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

// read returns the ledgers from next to the end of its batch, valid until the
// next call. That call must ask for the following batch, unless this one fails.
// With fault.ErrUnsupported it returns the ledgers before the one that is too new.
func (r *batchReader) read(ctx context.Context, next uint32) (metas []xdr.LedgerCloseMetaView, err error) {
	batch := r.batchOf(next)
	for len(r.queue) < max(min(2*r.streak-1, maxAhead), 1) {
		r.queue = append(r.queue, r.startDownload(ctx, batch+uint32(len(r.queue))))
	}
	d := r.queue[0]
	r.queue[0], r.queue = nil, r.queue[1:]
	r.streak++

	compressed, err := d.finish()
	if errors.Is(err, remote.ErrTooLarge) {
		err = fmt.Errorf("%s in %s: %w", d.name, r.tree, err)
	}
	if err == nil {
		if metas, err = r.unpack(compressed, next); errors.Is(err, fault.ErrUnsupported) {
			err = fmt.Errorf("%s in %s: %w", d.name, r.tree, err)
		} else if err != nil {
			metas, err = nil, fmt.Errorf("%s in %s: %w: %w; export it again or follow another source", d.name, r.tree, errDamaged, err)
		}
	}
	if err != nil {
		r.reset()
	}
	return metas, err
}

// unpack checks that a batch holds what its name says, and returns its ledgers from next on.
func (r *batchReader) unpack(compressed []byte, next uint32) (metas []xdr.LedgerCloseMetaView, err error) {
	if r.buffer, err = r.decoder.DecodeAll(compressed, r.buffer[:0]); err != nil {
		return nil, fmt.Errorf("decompress it to at most %d MiB: %w", maxBatchSize>>20, err)
	}
	start, end, count, err := batchRange(r.buffer)
	if err != nil {
		return nil, err
	}
	first, last := r.span(r.batchOf(next))
	if start < first || start > max(first, firstLedger) || end != last {
		return nil, fmt.Errorf("it holds ledgers %d to %d, but its name says %d to %d", start, end, first, last)
	}
	if uint64(count) != uint64(end-start)+1 {
		return nil, fmt.Errorf("it holds %d ledgers for the range %d to %d", count, start, end)
	}
	rest := r.buffer[batchRangeSize:]
	for i := range count {
		ledger := start + i
		size, err := metaType.Length(rest)
		if err != nil {
			return metas, explainMeta(rest, ledger, err)
		}
		if err := checkSequence(rest, ledger); err != nil {
			return nil, err
		}
		if ledger >= next {
			metas = append(metas, rest[:size:size])
		}
		rest = rest[size:]
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow its last ledger", len(rest))
	}
	return metas, nil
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
