package writer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Sealed is a ledger whose hash is known, waiting for its header. Readers do not see it.
type Sealed struct {
	writer *Writer
	base   *version.Version // the ledger before, to which it holds a reference
	record *storedir.Sealed
	run    *overlay.Run
	began  time.Time
	saved  bool // whether Pebble holds the record and the run

	lists   bucketlist.Running                    // a copy of base's, so that dropping it leaves no trace
	sources [len(bucketlist.Kinds)]buckets.Source // the run, for each list that takes it
	sizes   storedir.Sizes
	evicted []xdr.LedgerKey
	// described is the ledger hash in the last meta that was made of it, or zero.
	described xdr.Hash
}

// newSealed takes over the run, which is the ledger's changes in order.
func (w *Writer) newSealed(record *storedir.Sealed, run *overlay.Run) *Sealed {
	base := w.tip()
	base.Ref()
	return &Sealed{writer: w, base: base, record: record, run: run, began: time.Now()}
}

// release drops what the ledger holds in memory.
func (p *Sealed) release() {
	p.run.Close()
	p.base.Unref()
}

// discard ends a ledger that will not be committed, and deletes what it has merged.
func (p *Sealed) discard() error {
	p.release()
	return p.writer.sweep()
}

// sealRun ends a ledger and merges its run into level 0. With save the result is made durable, which a caller that
// commits at once does not need.
func (w *Writer) sealRun(ctx context.Context, run *overlay.Run, newProtocol uint32, save bool) (*Sealed, error) {
	record := &storedir.Sealed{Ledger: w.tip().Ledger() + 1, Protocol: newProtocol}
	p := w.newSealed(record, run)
	var err error
	if record.Evicted, err = p.end().Finish(); err == nil {
		record.Merges, err = p.spill(ctx, save)
	}
	if err == nil {
		err = p.mergeRun(ctx)
	}
	if err == nil && save {
		err = p.save()
	}
	if err != nil {
		_, _ = p.unsave(), p.discard() // these fail only if the store has, which the caller is told
		return nil, fmt.Errorf("ledger %d: %w", record.Ledger, err)
	}
	return p, nil
}

func (p *Sealed) end() ledgerend.Ledger {
	return ledgerend.Ledger{
		Run: p.run, Protocol: p.record.Protocol, Before: p.base.Manifest, View: p.base.View, Ahead: p.writer.scanAhead,
		Dir: p.writer.storage.Files, Corrections: p.writer.storage.Corrections,
	}
}

// spill moves the lists on by one ledger, and returns the merges that level 0 then needs.
func (p *Sealed) spill(ctx context.Context, resumable bool) (merges [len(bucketlist.Kinds)]futurebucket.Snapshot, err error) {
	p.lists = p.base.Running
	for _, kind := range bucketlist.Kinds {
		if kind == bucketlist.Hot && p.base.Protocol() < protocol.HotArchive {
			continue
		}
		if p.sources[kind], err = p.run.Source(ctx, version.SpaceOf(kind), p.record.Protocol, resumable); err != nil {
			return merges, err
		}
		if err := p.lists.Spill(ctx, p.writer.storage.Files, kind, p.record.Ledger); err != nil {
			return merges, p.writer.failedMerge(ctx, err)
		}
		merges[kind] = bucketlist.Inputs(0, xdr.Hash(p.lists.Pair[kind][0].Curr), p.sources[kind].Hash())
	}
	return merges, nil
}

// failedMerge fails the store after a background merge could not read its input: only a new Writer starts one again.
func (w *Writer) failedMerge(ctx context.Context, err error) error {
	if ctx.Err() != nil || w.lifetime.Err() != nil || errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrUnsupported) {
		return err
	}
	return w.storage.Latch.Trip(err)
}

// mergeRun makes level 0's merges live from their hashes, and measures the state while they run.
func (p *Sealed) mergeRun(ctx context.Context) (err error) {
	var futures [len(bucketlist.Kinds)]*futurebucket.FutureBucket
	for _, kind := range bucketlist.Kinds {
		if p.sources[kind] != nil && err == nil {
			futures[kind], err = p.startMerge(ctx, kind)
		}
	}
	if err == nil {
		p.sizes, err = p.end().Sizes()
	}
	// Even after an error, so that no merge outlives the run that it reads.
	for _, kind := range bucketlist.Kinds {
		if futures[kind] == nil {
			continue
		}
		if output, mergeErr := futures[kind].ResolveBlocking(); mergeErr == nil {
			p.lists.Pair[kind][0].Curr = bucketlist.Hash(output.Hash())
		} else if err == nil {
			err = fmt.Errorf("%v: %w", bucketlist.Place{Kind: kind, Role: "curr"}, mergeErr)
		}
	}
	return p.writer.storage.DB.Explain(err)
}

// mergeKeys returns the keys of level 0's merges.
func (p *Sealed) mergeKeys() (keys []buckets.MergeKey, err error) {
	for _, snapshot := range p.record.Merges {
		future, err := futurebucket.FromSnapshot(snapshot)
		if err != nil {
			return nil, err
		}
		if key, merging := future.MergeKey(); merging {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// startMerge starts one list's level 0 merge. Each input's hash is that of the ledger's run or of a bucket.
func (p *Sealed) startMerge(ctx context.Context, kind bucketlist.Kind) (*futurebucket.FutureBucket, error) {
	files := p.writer.storage.Files
	load := func(hash xdr.Hash) (buckets.Source, error) {
		if hash == p.sources[kind].Hash() {
			return p.sources[kind], nil
		}
		return files.Get(hash)
	}
	future, err := futurebucket.FromSnapshot(p.record.Merges[kind])
	if err == nil {
		err = future.MakeLive(ctx, files, load, bucketlist.MergeOptions(0, p.record.Protocol))
	}
	if err != nil {
		return nil, err
	}
	return future, nil
}

// Sequence returns the ledger's number.
func (p *Sealed) Sequence() uint32 { return p.record.Ledger }

// Run returns the ledger's changes and its protocol, for use inside WhileSealed or a follower's hook.
func (p *Sealed) Run() (*overlay.Run, uint32) { return p.run, p.record.Protocol }

// BucketListHash returns the hash for the ledger's header.
func (p *Sealed) BucketListHash() xdr.Hash { return p.lists.Hash(p.record.Protocol) }

// Evicted returns the keys that sealing evicted.
func (p *Sealed) Evicted() []xdr.LedgerKey { return p.evicted }

// Header returns the least header that Commit accepts.
func (p *Sealed) Header() xdr.LedgerHeader {
	header := p.base.Last.Entry().Header
	header.LedgerSeq, header.LedgerVersion = xdr.Uint32(p.record.Ledger), xdr.Uint32(p.record.Protocol)
	header.PreviousLedgerHash, header.BucketListHash = p.base.Last.Hash, p.BucketListHash()
	header.ScpValue, header.TxSetResultHash = xdr.StellarValue{}, xdr.Hash{}
	archive.AdvanceSkipList(&header)
	return header
}

func (p *Sealed) checkHeader(header xdr.LedgerHeader) error {
	ledger := p.record.Ledger
	if uint32(header.LedgerSeq) != ledger || uint32(header.LedgerVersion) != p.record.Protocol {
		return fmt.Errorf("ledger %d was sealed at protocol %d, but the header is for ledger %d at protocol %d",
			ledger, p.record.Protocol, header.LedgerSeq, header.LedgerVersion)
	}
	if err := p.writer.checkFollows(p.base.Last, header); err != nil {
		return err
	}
	if computed := p.BucketListHash(); header.BucketListHash != computed {
		return fault.New(fault.ErrWrongLedger,
			"ledger %d: its header has bucket list hash %x but its changes give %x, so it is not committed", ledger, header.BucketListHash, computed)
	}
	return nil
}

func (w *Writer) checkFollows(before rawxdr.Header, header xdr.LedgerHeader) error {
	if header.PreviousLedgerHash == before.Hash {
		return nil
	}
	return fault.New(fault.ErrOtherChain, "ledger %d follows a ledger with hash %x, but the store's ledger %d has hash %x: %s",
		header.LedgerSeq, header.PreviousLedgerHash, before.Ledger(), before.Hash, w.otherNetwork())
}

func (w *Writer) otherNetwork() string {
	return fmt.Sprintf("it is from another network or another history; use a source of %q", w.passphrase)
}
