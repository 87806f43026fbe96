package store_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

const unknownProtocol = protocol.Latest + 1

// futureLedger returns a checkpoint at a protocol, and an empty next ledger at the first unknown protocol. Its hash is
// worked out here: ledger 65 spills nothing, and its only change is the eviction iterator, which has no budget to move.
func futureLedger(t *testing.T, before uint32) (chaintest.Crafted, xdr.LedgerHeader) {
	iterator := sample.Setting(xdr.ConfigSettingEntry{
		ConfigSettingId:  xdr.ConfigSettingIdConfigSettingEvictionIterator,
		EvictionIterator: &xdr.EvictionIterator{BucketListLevel: 5, IsCurrBucket: true},
	})
	archival := sample.Archival(func(a *xdr.StateArchivalSettings) { a.EvictionScanSize = 0 })
	start := chaintest.Crafted{Ledger: 64, Protocol: before, Curr: map[int][]xdr.LedgerEntry{5: {iterator, archival}}}
	state, err := archive.ReadState(bytes.NewReader(start.Files(t)[archive.NewestStatePath].Data))
	check(t, err)
	last := xdr.LedgerHeader{LedgerSeq: 64, LedgerVersion: xdr.Uint32(before), BucketListHash: state.Lists.Hash(before)}

	iterator.LastModifiedLedgerSeq = 65
	for kind, entries := range map[bucketlist.Kind][]xdr.BucketEntry{bucketlist.Live: {{LiveEntry: &iterator}}, bucketlist.Hot: nil} {
		metadata := xdr.BucketMetadata{LedgerVersion: unknownProtocol, Ext: xdr.BucketMetadataExt{V: 1, BucketListType: &kind}}
		var raw []byte
		for _, entry := range append([]xdr.BucketEntry{{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: &metadata}}, entries...) {
			raw = record.Append(raw, sample.XDR(entry))
		}
		state.Lists[kind][0].Curr = sha256.Sum256(raw)
	}
	return start, xdr.LedgerHeader{
		LedgerSeq: 65, LedgerVersion: unknownProtocol, PreviousLedgerHash: sha256.Sum256(sample.XDR(last)), BucketListHash: state.Lists.Hash(unknownProtocol),
	}
}

func emptyMeta(header xdr.LedgerHeader) []byte {
	return sample.XDR(xdr.LedgerCloseMeta{V: 2, V2: &xdr.LedgerCloseMetaV2{
		LedgerHeader: xdr.LedgerHeaderHistoryEntry{Hash: sha256.Sum256(sample.XDR(header)), Header: header},
		TxSet:        xdr.GeneralizedTransactionSet{V: 1, V1TxSet: &xdr.TransactionSetV1{}},
	}})
}

func TestUnknownProtocolIsTriedAndCheckedByItsHash(t *testing.T) {
	for _, before := range []uint32{protocol.Latest, unknownProtocol} {
		start, header := futureLedger(t, before)
		var log bytes.Buffer
		disk := vfs.NewMem()
		options := storetest.Options(disk)
		options.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		s, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: chaintest.FS{Files: start.Files(t)}}, options)
		check(t, err)
		follow := func(raw []byte) error {
			_, err := s.Follow(t.Context(), chaintest.Metas{raw}, store.FollowOptions{})
			return err
		}

		otherHash := header
		otherHash.BucketListHash[0]++
		withWord := func(offset int, word byte) []byte {
			raw := emptyMeta(header)
			raw[offset+3] = word
			return raw
		}
		const headerArm = 8 + 32 + 80
		for name, raw := range map[string][]byte{
			"another hash":        emptyMeta(otherHash),
			"a new header arm":    withWord(headerArm, 9),
			"a new kind of set":   withWord(8+32+len(sample.XDR(header))+4, 2),
			"a new meta version":  withWord(0, 3),
			"more after the meta": append(emptyMeta(header), 0, 0, 0, 0),
		} {
			err := follow(raw)
			wantClass(t, err, store.ErrUnsupported, "ledger 65", fmt.Sprint("protocol ", unknownProtocol), "upgrade")
			if errors.Is(err, store.ErrHashMismatch) || regexp.MustCompile("damaged|malformed|source").MatchString(err.Error()) {
				t.Errorf("%s: the source is blamed: %v", name, err)
			}
		}

		check(t, follow(emptyMeta(header)))
		_, err = s.Begin(66)
		wantClass(t, err, store.ErrUnsupported, "ledger 66", "upgrade")
		snapshot, err := s.Snapshot()
		check(t, err)
		_, err = ops.NetworkRules(snapshot)
		wantClass(t, err, store.ErrUnsupported, "upgrade")
		check(t, errors.Join(verified(s), s.Close()))
		if warnings := strings.Count(log.String(), "\n"); warnings != 1 || !manifestOf(t, disk).Guessed {
			t.Errorf("from protocol %d, the guess is not recorded, or there are %d warnings:\n%s", before, warnings, &log)
		}
	}
}

func TestSealRefusesAnUnknownProtocol(t *testing.T) {
	node := storetest.Genesis(t, protocol.Latest)
	_, err := node.Seal(t.Context(), node.Next(), unknownProtocol)
	wantClass(t, err, store.ErrUnsupported, "ledger 2", "upgrade")
}

// An older release is played by spoiling all that no header covers, and recording the guess.
func TestGuessesAreRedoneOnceTheProtocolIsKnown(t *testing.T) {
	write := func(node *storetest.Node, until uint32) {
		for n := node.Sequence() + 1; n <= until; n++ {
			data := sample.Data(1, fmt.Sprint("key", n), sample.Persistent, "value")
			node.Write(data, sample.TTL(data, 1000))
		}
	}
	honest, guessed := storetest.Genesis(t, protocol.Latest, sample.Archival(nil)), storetest.Genesis(t, protocol.Latest, sample.Archival(nil))
	write(honest, 50)
	write(guessed, 33)
	check(t, errors.Join(compacted(guessed.Store), guessed.Close()))

	m := manifestOf(t, guessed.FS)
	wrong := m.Lists[bucketlist.Live][0].Curr
	m.Guessed, m.Sizes.Data = true, 7
	m.Lists[bucketlist.Live][2].Next = futurebucket.Snapshot{State: futurebucket.StateHashOutput, Output: xdr.Hash(wrong).HexString()}
	raw, err := m.Encode()
	check(t, err)
	db, err := pebble.Open(pebbleDir, &pebble.Options{FS: guessed.FS, Logger: chaintest.PebbleLog(t)})
	check(t, err)
	merges, err := db.NewIter(&pebble.IterOptions{LowerBound: kv.Merge.Key(nil), UpperBound: (kv.Merge + 1).Key(nil)})
	check(t, err)
	for merges.First(); merges.Valid(); merges.Next() {
		check(t, db.Set(merges.Key(), wrong[:], nil))
	}
	check(t, errors.Join(merges.Close(), db.Set(kv.Manifest.Key(nil), raw, nil), db.Close()))

	guessed.Store = openStore(t, guessed.FS)
	guessed.MustVerify()
	if write(guessed, 50); guessed.Header().BucketListHash != honest.Header().BucketListHash {
		t.Error("a guess has reached the hash")
	}
	if check(t, guessed.Close()); manifestOf(t, guessed.FS).Guessed {
		t.Error("the guess is still recorded")
	}
}
