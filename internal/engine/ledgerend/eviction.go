package ledgerend

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// This file scans the live bucket list for expired entries, as stellar-core's scanForEviction does.
//
// The scan goes round and round the deeper buckets, a little in each ledger:
//
//  1. It resumes at the eviction iterator, a network setting that names a bucket and an offset in it.
//  2. It reads records, and picks each entry whose TTL has passed and was not changed by this ledger.
//  3. It stops once it has read its budget of bytes, picked the most entries allowed, or gone all the way round.
//
// The iterator is part of the state, so the hash depends on the very byte at which the scan stops.

// closingState is what the scan needs to know about the ledger that is closing. Its keys are ordered keys.
type closingState interface {
	// AtStart returns an entry as the ledger before left it, or nil.
	AtStart(key []byte) ([]byte, error)
	// Touched reports whether the closing ledger has written or removed a key.
	Touched(key []byte) (bool, error)
}

// An evictionScan is the eviction of one ledger.
type evictionScan struct {
	Ledger   uint32
	Protocol uint32                    // of the ledger before
	List     *bucketlist.List          // of the ledger before
	Settings xdr.StateArchivalSettings // after the ledger's upgrades
	Dir      *buckets.Dir
	State    closingState
}

func newEvictionScan(before *storedir.Manifest, dir *buckets.Dir, settings xdr.StateArchivalSettings, state closingState) evictionScan {
	return evictionScan{
		Ledger: before.Ledger() + 1, Protocol: before.Protocol(), List: &before.Lists[bucketlist.Live], Settings: settings, Dir: dir, State: state,
	}
}

// An evictedEntry is an entry that the scan has picked. Its TTL is removed with it.
type evictedEntry struct {
	Key, RawKey []byte
	TTLKey      []byte
	Archived    []byte // what the hot archive gets; nil for temporary data
}

type scanner struct {
	evictionScan
	at      xdr.EvictionIterator
	budget  int64
	evicted []evictedEntry
	seen    map[xdr.Hash]bool
	rawKey  []byte
}

// Run continues the scan from an iterator. It returns the entries to evict, in scan order, and the next ledger's iterator.
func (s evictionScan) Run(from xdr.EvictionIterator) ([]evictedEntry, xdr.EvictionIterator, error) {
	if s.Settings.StartingEvictionScanLevel >= bucketlist.Levels || from.BucketListLevel >= bucketlist.Levels {
		return nil, from, fmt.Errorf("eviction starts at level %d and stands at level %d, but the last level is %d",
			s.Settings.StartingEvictionScanLevel, from.BucketListLevel, bucketlist.Levels-1)
	}
	sc := &scanner{evictionScan: s, at: s.resume(from), budget: int64(s.Settings.EvictionScanSize), seen: map[xdr.Hash]bool{}}
	start := sc.at
	// The scan normally stops when it is back at its first bucket. The last level's snap is never visited, so an iterator
	// that starts there needs this bound instead.
	for range 2 * bucketlist.Levels {
		done, err := sc.scanBucket()
		if err != nil {
			return nil, from, fmt.Errorf("eviction scan of level %d: %w", sc.at.BucketListLevel, err)
		}
		if done {
			break
		}
		if sc.at = s.nextBucket(sc.at); sc.at.BucketListLevel == start.BucketListLevel && sc.at.IsCurrBucket == start.IsCurrBucket {
			break
		}
	}
	return sc.evicted, sc.at, nil
}

// resume returns where this ledger's scan starts. An iterator above the starting level moves to that level. One whose
// bucket was replaced by a spill in the ledger before goes back to the start of the new bucket.
func (s evictionScan) resume(at xdr.EvictionIterator) xdr.EvictionIterator {
	if at.BucketListLevel < s.Settings.StartingEvictionScanLevel {
		return xdr.EvictionIterator{BucketListLevel: s.Settings.StartingEvictionScanLevel, IsCurrBucket: true}
	}
	feeder := int(at.BucketListLevel)
	if at.IsCurrBucket {
		feeder--
	}
	if feeder < 0 || bucketlist.Spills(s.Ledger-1, feeder) {
		at.BucketFileOffset = 0
	}
	return at
}

func (s evictionScan) nextBucket(at xdr.EvictionIterator) xdr.EvictionIterator {
	switch {
	case at.BucketListLevel == bucketlist.Levels-1:
		return xdr.EvictionIterator{BucketListLevel: s.Settings.StartingEvictionScanLevel, IsCurrBucket: true}
	case at.IsCurrBucket:
		return xdr.EvictionIterator{BucketListLevel: at.BucketListLevel}
	default:
		return xdr.EvictionIterator{BucketListLevel: at.BucketListLevel + 1, IsCurrBucket: true}
	}
}

// scanBucket reads the iterator's bucket, and reports whether the scan is done: its bytes are spent or it has enough entries.
func (s *scanner) scanBucket() (done bool, err error) {
	hash := s.List[s.at.BucketListLevel].Snap
	if s.at.IsCurrBucket {
		hash = s.List[s.at.BucketListLevel].Curr
	}
	bucket, err := s.Dir.Get(xdr.Hash(hash))
	if err != nil || bucket.Metadata().LedgerVersion < protocol.Soroban {
		return false, err
	}
	if s.budget == 0 {
		return true, nil
	}
	records, err := bucket.OpenAt(int64(s.at.BucketFileOffset))
	if err != nil {
		return false, err
	}
	defer records.Close()
	// OpenAt has already passed the metadata record if the iterator stood before it. The first pass charges for those bytes.
	for {
		s.budget -= records.Offset() - int64(s.at.BucketFileOffset)
		s.at.BucketFileOffset = xdr.Uint64(records.Offset())
		if s.budget <= 0 || len(s.evicted) > 0 && len(s.evicted) == int(s.Settings.MaxEntriesToArchive) {
			return true, nil
		}
		rec, err := records.Next()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err == nil && s.isCandidate(rec) {
			err = s.evictIfExpired(rec)
		}
		if err != nil {
			return false, err
		}
	}
}

func (s *scanner) isCandidate(rec buckets.Record) bool {
	if rec.IsTombstone() || s.Settings.MaxEntriesToArchive == 0 {
		return false
	}
	return ledgerkey.IsTemporary(rec.Key) || ledgerkey.HasTTL(rec.Key) && s.Protocol >= protocol.HotArchive
}

func (s *scanner) evictIfExpired(rec buckets.Record) (err error) {
	if s.rawKey, err = ledgerkey.AppendRawKey(s.rawKey[:0], rec.Body()); err != nil {
		return err
	}
	ttlKey := ledgerkey.TTLOfKey(s.rawKey)
	ttl, err := s.State.AtStart(ttlKey)
	if ttl == nil || rawxdr.LiveUntil(ttl) >= s.Ledger || s.seen[ledgerkey.KeyHash(ttlKey)] {
		return err
	}
	if touched, err := s.State.Touched(ttlKey); touched || err != nil {
		return err
	}
	entry := evictedEntry{Key: bytes.Clone(rec.Key), RawKey: bytes.Clone(s.rawKey), TTLKey: ttlKey}
	switch {
	case ledgerkey.IsTemporary(rec.Key):
	case s.Protocol < protocol.ArchiveNewest:
		// Protocol 23 archives the scanned version even if it is stale. The network's hashes depend on that.
		entry.Archived = bytes.Clone(rec.Body())
	default:
		if entry.Archived, err = s.State.AtStart(rec.Key); entry.Archived == nil {
			return err
		}
	}
	s.seen[ledgerkey.KeyHash(ttlKey)] = true
	s.evicted = append(s.evicted, entry)
	return nil
}

// RawTTLKey returns the LedgerKey of the entry's TTL, whose XDR is its ordered key with a four-byte type.
func (e evictedEntry) RawTTLKey() []byte { return append([]byte{0, 0, 0}, e.TTLKey...) }

// metaKeys returns the raw keys as LedgerCloseMeta lists them: temporary and TTL keys first, then the archived ones.
func metaKeys(evicted []evictedEntry) [][]byte {
	var deleted, archived [][]byte
	for _, e := range evicted {
		if e.Archived == nil {
			deleted = append(deleted, e.RawKey)
		} else {
			archived = append(archived, e.RawKey)
		}
		deleted = append(deleted, e.RawTTLKey())
	}
	return append(deleted, archived...)
}
