package buckets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/pace"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// chunkSize is the unit of writing, hashing and checksums. It is part of the store's format.
const chunkSize = 1 << 20

// chunksInFlight is how many chunks a writer has, so that one can fill while others are hashed and written.
const chunksInFlight = 4

// pacedFrom is the size from which a merge gives way to a closing ledger. Smaller ones are due within a few ledgers.
const pacedFrom = 8 * chunkSize

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A writer lays records out as a bucket, in whole chunks. A second goroutine hashes each full chunk and a third then
// writes it, since either job alone takes about as long as the merging does.
type writer struct {
	ctx   context.Context
	out   io.Writer
	chunk []byte
	size  int64 // of the chunks handed on
	sum   hash.Hash
	lane  pace.Lane // of the goroutine that fills

	// The channels exist from the first full chunk on; a small bucket is not worth a goroutine.
	full chan<- passedChunk
	done chan passedChunk
}

// A passedChunk goes from one of a writer's goroutines to the next, with the first error so far.
type passedChunk struct {
	chunk []byte
	err   error
}

// write gives fill a writer that already holds the metadata, and returns the bucket's hash.
func write(ctx context.Context, out io.Writer, metadata xdr.BucketMetadata, fill func(*writer) error) (xdr.Hash, error) {
	w := &writer{ctx: ctx, out: out, chunk: chunks.Get().(*[chunkSize]byte)[:0], sum: sha256.New(), lane: pace.NewLane(ctx)}
	defer func() { chunks.Put((*[chunkSize]byte)(w.chunk[:chunkSize])) }()
	first, err := metadataRecord(metadata)
	if err == nil {
		err = w.add(first)
	}
	if err == nil {
		err = fill(w)
	}
	w.lane.Leave()
	if err = cmp.Or(err, w.drain()); err != nil || len(w.chunk) == 0 {
		return xdr.Hash{}, err
	}
	if err := cmp.Or(w.hashChunk(w.chunk), w.writeChunk(w.chunk)); err != nil {
		return xdr.Hash{}, err
	}
	return xdr.Hash(w.sum.Sum(nil)), nil
}

// Write writes the iterator's records to out as a bucket and returns its hash, which is zero if there are no bytes.
// Records that a [Reader] would refuse, such as those out of order, give ErrCorrupt. It neither syncs out nor closes
// the iterator.
func Write(ctx context.Context, out io.Writer, records Iterator) (xdr.Hash, error) {
	records = checked(records)
	return write(ctx, out, records.Metadata(), func(w *writer) error {
		for {
			rec, err := records.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				err = w.add(rec.Raw)
			}
			if err != nil {
				return err
			}
		}
	})
}

// metadataRecord returns a bucket's first record, or nothing for a protocol whose buckets have no metadata.
func metadataRecord(metadata xdr.BucketMetadata) ([]byte, error) {
	if metadata.LedgerVersion < protocol.InitEntries {
		return nil, nil
	}
	body, err := rawxdr.Append(nil, &xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: &metadata})
	return record.Append(nil, body), err
}

func (w *writer) add(raw []byte) error {
	for len(raw) > chunkSize-len(w.chunk) {
		fits := chunkSize - len(w.chunk)
		w.chunk, raw = append(w.chunk, raw[:fits]...), raw[fits:]
		if err := w.handOn(); err != nil {
			return err
		}
	}
	w.chunk = append(w.chunk, raw...)
	return nil
}

// addAs adds a record under another type.
func (w *writer) addAs(t xdr.BucketEntryType, raw []byte) error {
	var head [typeEnd]byte
	copy(head[:], raw)
	binary.BigEndian.PutUint32(head[record.MarkSize:], uint32(t))
	if err := w.add(head[:]); err != nil {
		return err
	}
	return w.add(raw[typeEnd:])
}

// handOn sends the full chunk to be hashed and written, and waits for a free one. It is called only when there is more
// to add, so the last chunk of a bucket is never empty.
func (w *writer) handOn() error {
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	if w.size += chunkSize; w.size > maxBucketSize {
		return fault.New(fault.ErrUnsupported, "the bucket is larger than the limit of %d GiB", maxBucketSize>>30)
	}
	if w.full == nil {
		w.startStages()
	}
	w.lane.Leave()
	w.full <- passedChunk{chunk: w.chunk}
	done := <-w.done
	if w.size >= pacedFrom {
		w.lane.Enter()
	}
	w.chunk = done.chunk[:0]
	return done.err
}

func (w *writer) hashChunk(chunk []byte) error {
	_, err := w.sum.Write(chunk)
	return err
}

// writeChunk must come after hashChunk, because a vfs.File may overwrite what it is given.
func (w *writer) writeChunk(chunk []byte) error {
	_, err := w.out.Write(chunk)
	return err
}

func (w *writer) startStages() {
	full, hashed := make(chan passedChunk, chunksInFlight), make(chan passedChunk, chunksInFlight)
	w.full, w.done = full, make(chan passedChunk, chunksInFlight)
	for range chunksInFlight - 1 {
		w.done <- passedChunk{chunk: chunks.Get().(*[chunkSize]byte)[:]}
	}
	go w.runStage(full, w.hashChunk, hashed)
	go w.runStage(hashed, w.writeChunk, w.done)
}

// runStage does one job on each chunk, and passes the chunk on. After an error it only passes them on.
func (w *writer) runStage(in <-chan passedChunk, job func([]byte) error, out chan<- passedChunk) {
	defer close(out)
	var err error
	lane, size := pace.NewLane(w.ctx), 0
	for passed := range in {
		if size += chunkSize; size > pacedFrom {
			lane.Enter()
		}
		if err = cmp.Or(err, passed.err); err == nil {
			err = job(passed.chunk)
		}
		lane.Leave()
		out <- passedChunk{passed.chunk, err}
	}
}

// drain returns once every chunk handed on is written.
func (w *writer) drain() (err error) {
	if w.full == nil {
		return nil
	}
	close(w.full)
	for done := range w.done {
		err = done.err
		chunks.Put((*[chunkSize]byte)(done.chunk))
	}
	return err
}
