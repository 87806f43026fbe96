package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A Sealed is a ledger whose hash is known, waiting for its header. Readers do not see it.
type Sealed struct {
	store  *Store
	base   *head // the ledger before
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

// Seal ends an open ledger and computes its bucket list hash. It first evicts expired entries and samples the state
// size, as the network does. newProtocol is the protocol in the ledger's header, which is ledger.Protocol() unless the
// ledger upgrades it: see [Store.Upgrade]. A protocol that this release does not know gives ErrUnsupported. If the ledger
// lacks settings that its new protocol needs, or has deleted some, the error names them all and the ledger stays open.
// It also stays open if its new protocol or settings need a call of Upgrade that it has not had.
//
// The sealed ledger is durable on return: after a crash [Store.Pending] has it. After an error the ledger may be open or
// dropped, so call its Abort, which is safe in either case.
func (s *Store) Seal(ctx context.Context, ledger *txn.Ledger, newProtocol uint32) (sealed *Sealed, err error) {
	err = s.writing(ctx, func(ctx context.Context) error {
		if ledger == nil || (*overlay.Ledger)(ledger) != s.open {
			return errors.New("cannot seal a ledger that is not this store's open one")
		}
		if err := cmp.Or(s.head.checkKnown(newProtocol), s.checkUpgrade(newProtocol)); err != nil {
			return err
		}
		if err := s.checkSettings(newProtocol); err != nil {
			return err
		}
		run, err := s.open.Finish()
		if err != nil {
			return err
		}
		sealed, err = s.seal(ctx, run, newProtocol, true)
		return err
	})
	return sealed, err
}

// seal ends a ledger and merges its run, the sorted changes, into level 0. The run is the Sealed's from then on.
// With save the sealed ledger is made durable, which a caller that commits at once does not need.
func (s *Store) seal(ctx context.Context, run *overlay.Run, newProtocol uint32, save bool) (*Sealed, error) {
	base := s.tip()
	record := &storedir.Sealed{Ledger: base.Ledger() + 1, Protocol: newProtocol}
	sealed := &Sealed{store: s, base: base, record: record, run: run, began: time.Now()}
	s.sealed = sealed

	var err error
	if record.Evicted, err = sealed.end().Finish(); err == nil {
		record.Merges, err = sealed.spill(ctx, save)
	}
	if err == nil {
		err = sealed.mergeRun(ctx)
	}
	if err == nil && save {
		err = sealed.save()
	}
	if err != nil {
		_ = sealed.abort() // it fails only if the store has, which the caller is told
		return nil, fmt.Errorf("ledger %d: %w", record.Ledger, err)
	}
	return sealed, nil
}

func (p *Sealed) end() ledgerend.Ledger {
	return ledgerend.Ledger{
		Run: p.run, Protocol: p.record.Protocol, Before: p.base.Manifest, View: p.base.view,
		Dir: p.store.buckets, Corrections: p.store.corrections,
	}
}

// spill moves the lists on by one ledger, and returns the merges that level 0 then needs.
func (p *Sealed) spill(ctx context.Context, resumable bool) (merges [len(bucketlist.Kinds)]futurebucket.Snapshot, err error) {
	p.lists = p.base.lists
	for _, kind := range bucketlist.Kinds {
		if kind == bucketlist.Hot && p.base.Protocol() < protocol.HotArchive {
			continue
		}
		if p.sources[kind], err = p.run.Source(ctx, spaceOf(kind), p.record.Protocol, resumable); err != nil {
			return merges, err
		}
		if err := p.lists.Spill(ctx, p.store.buckets, kind, p.record.Ledger); err != nil {
			return merges, p.store.failedMerge(ctx, err)
		}
		merges[kind] = bucketlist.Inputs(0, xdr.Hash(p.lists.Pair[kind][0].Curr), p.sources[kind].Hash())
	}
	return merges, nil
}

// failedMerge fails the store after a background merge could not read its input: only Open starts a merge again.
func (s *Store) failedMerge(ctx context.Context, err error) error {
	if ctx.Err() != nil || s.lifetime.Err() != nil || errors.Is(err, ErrCorrupt) || errors.Is(err, ErrUnsupported) {
		return err
	}
	return s.latch.Trip(err)
}

func spaceOf(kind bucketlist.Kind) kv.Space {
	if kind == bucketlist.Hot {
		return kv.Archived
	}
	return kv.Live
}

func kindOf(space kv.Space) bucketlist.Kind {
	if space == kv.Archived {
		return bucketlist.Hot
	}
	return bucketlist.Live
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
	return p.store.db.Explain(err)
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
	load := func(hash xdr.Hash) (buckets.Source, error) {
		if hash == p.sources[kind].Hash() {
			return p.sources[kind], nil
		}
		return p.store.buckets.Get(hash)
	}
	future, err := futurebucket.FromSnapshot(p.record.Merges[kind])
	if err == nil {
		err = future.MakeLive(ctx, p.store.buckets, load, bucketlist.MergeOptions(0, p.record.Protocol))
	}
	if err != nil {
		return nil, err
	}
	return future, nil
}

func (p *Sealed) decodeEvicted() error {
	p.evicted = make([]xdr.LedgerKey, len(p.record.Evicted))
	for i, raw := range p.record.Evicted {
		if err := rawxdr.Decode(raw, &p.evicted[i]); err != nil {
			return err
		}
	}
	return nil
}

// BucketListHash returns the hash for the ledger's header.
func (p *Sealed) BucketListHash() xdr.Hash { return p.lists.Hash(p.record.Protocol) }

// Evicted returns the keys that sealing evicted, in the order of LedgerCloseMeta's evictedKeys.
// Every call returns the same slice.
func (p *Sealed) Evicted() []xdr.LedgerKey { return p.evicted }

// Header returns a header that Commit accepts: the one before, with this ledger's number, protocol, previous hash,
// bucket list hash and skip list, and with no consensus value or result hash. A node fills in the rest.
func (p *Sealed) Header() xdr.LedgerHeader {
	header := p.base.Last.Entry().Header
	header.LedgerSeq, header.LedgerVersion = xdr.Uint32(p.record.Ledger), xdr.Uint32(p.record.Protocol)
	header.PreviousLedgerHash, header.BucketListHash = p.base.Last.Hash, p.BucketListHash()
	header.ScpValue, header.TxSetResultHash = xdr.StellarValue{}, xdr.Hash{}
	archive.AdvanceSkipList(&header)
	return header
}
