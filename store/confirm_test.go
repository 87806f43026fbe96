package store_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// In a signed chain, each ledger confirms the fourth before it.
func signedChain(t *testing.T) *chaintest.Chain {
	return chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 270, Signed: true, Transactions: 1})
}

func heeding(t *testing.T, chain *chaintest.Chain, o store.Options) *storetest.Node {
	o.Validators = signers.Validators()
	return chain.Import(t).With(o)
}

func wantConfirmed(t *testing.T, node *storetest.Node, last, confirmed uint32) {
	t.Helper()
	if got := node.Confirmation(); node.Sequence() != last || got.Ledger != confirmed {
		t.Fatalf("the store is at ledger %d with %+v; want ledger %d, confirmed up to %d", node.Sequence(), got, last, confirmed)
	}
}

func mustFollow(t *testing.T, node *storetest.Node, metas chaintest.Metas, until uint32) {
	t.Helper()
	_, err := node.Follow(t.Context(), metas, store.FollowOptions{Until: until})
	storetest.Check(t, err)
}

func readAt(node *storetest.Node, ledger uint32) error {
	snapshot, err := node.SnapshotAt(ledger)
	if err == nil {
		defer snapshot.Close()
		_, err = snapshot.Lookup(sample.Key(chaintest.Forged))
	}
	return err
}

func repairToCheckpoint(t *testing.T, node *storetest.Node) error {
	storetest.Check(t, node.Close())
	_, refusal := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(node.FS), store.ToCheckpoint)
	var err error
	node.Store, err = store.Open(storetest.Dir, storetest.Options(node.FS))
	storetest.Check(t, err)
	return refusal
}

func TestRealStreamsAreConfirmedByDefault(t *testing.T) {
	t.Parallel()
	expect := vectors.JSON[struct {
		Streams []struct {
			File, Network, ConfirmedHash                      string
			StartLedger, LastLedger, ConfirmedLedger, StopsAt uint32
		}
	}](t, vectors.Path(t, "trust", "expect.json"))
	archives := map[string]string{"testnet": vectors.TestnetStreams(t)[0].Archive, "futurenet": vectors.Futurenet(t), "pubnet": vectors.Graft(t).Archive}
	for _, want := range expect.Streams {
		archive := chaintest.FS{Files: os.DirFS(archives[want.Network])}
		if want.Network == "pubnet" {
			archive.Files = renamed(t, archive.Files, network.PublicNetworkPassphrase)
		}
		s, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: archive, Ledger: want.StartLedger}, storetest.Options(vfs.NewMem()))
		storetest.Check(t, err)
		hashes := map[uint32]string{}
		_, err = s.Follow(t.Context(), chaintest.Metas(vectors.Records(t, vectors.Path(t, "trust", want.File))), store.FollowOptions{Checked: func(l *store.CheckedLedger) error {
			var meta xdr.LedgerCloseMeta
			err := meta.UnmarshalBinary(l.Meta)
			hashes[l.Sequence] = meta.LedgerHash().HexString()
			return err
		}})
		confirmed := s.Confirmation().Ledger
		if s.Sequence() != want.LastLedger || confirmed != want.ConfirmedLedger || hashes[confirmed] != want.ConfirmedHash {
			t.Errorf("it ends at ledger %d, with %d confirmed; want %+v", s.Sequence(), confirmed, want)
		}
		if stopped := errors.Is(err, store.ErrSuspect) && strings.Contains(err.Error(), fmt.Sprint("signed ledger ", want.StopsAt)); want.StopsAt == 0 && err != nil || want.StopsAt != 0 && !stopped {
			t.Errorf("%s gives %v", want.File, err)
		}
		storetest.Check(t, s.Close())
	}
}

// renamed returns a copy of an archive that names another network.
func renamed(t *testing.T, archive fs.FS, passphrase string) fs.FS {
	copied, named := fstest.MapFS{}, regexp.MustCompile(`"networkPassphrase": *"[^"]*"`)
	storetest.Check(t, fs.WalkDir(archive, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(archive, path)
		copied[path] = &fstest.MapFile{Data: named.ReplaceAll(content, fmt.Appendf(nil, `"networkPassphrase": %q`, passphrase))}
		return err
	}))
	return copied
}

func signedBy(passphrase string, key func(ledger int) int) chaintest.Disguise {
	return func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
		signers.Sign(header, meta, passphrase, key(int(header.LedgerSeq)))
	}
}

var ownKeys = signedBy(chaintest.Passphrase, func(ledger int) int { return signers.Listed + ledger })

func TestForgeriesAreStoppedAndUndone(t *testing.T) {
	t.Parallel()
	const lastHonest = 130 // which confirms 126, so checkpoint 127 is honest but unconfirmed
	chain := signedChain(t)
	keepingRealSets := func(change chaintest.Disguise) chaintest.Disguise {
		return func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
			chain.RealSets(t)(header, meta)
			change(header, meta)
		}
	}
	ownParent := func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
		meta.TxSet.V1TxSet.PreviousLedgerHash = header.PreviousLedgerHash
	}
	for name, c := range map[string]struct {
		disguise           chaintest.Disguise
		stopsAt, confirmed uint32
		says               string
	}{
		"real sets and signatures": {chain.RealSets(t), 131, 127, "signed ledger 132 as following"},
		"sets that name its chain": {keepingRealSets(ownParent), 255, 127, "false signature or transaction set"},
		"such sets, with their hashes": {keepingRealSets(func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
			ownParent(header, meta)
			header.ScpValue.TxSetHash = sha256.Sum256(sample.XDR(meta.TxSet))
		}), 255, 127, "false signature or transaction set"},
		"its own keys":  {ownKeys, 254, 126, signers.ID(signers.Listed+254).Address() + " (not listed)"},
		"no signatures": {func(header *xdr.LedgerHeader, _ *xdr.LedgerCloseMetaV2) { header.TxSetResultHash = chaintest.NoResults }, 254, 126, "none of the 128"},
		"signatures of dropped sets": {keepingRealSets(func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
			ownParent(header, meta)
			value := &header.ScpValue
			value.Ext = xdr.StellarValueExt{V: 2, ProposedValue: &xdr.StellarValueProposedValue{
				TxSetHash: value.TxSetHash, PreviousLedgerHash: header.PreviousLedgerHash, LcValueSignature: *value.Ext.LcValueSignature,
			}}
			value.TxSetHash = sha256.Sum256(sample.XDR(meta.TxSet))
		}), 254, 126, "none of the 128"},
		"another network's signatures": {signedBy("another", func(ledger int) int { return ledger % signers.Listed }), 254, 126, "false signature"},
		// With the organisation that signed the last honest ledger, they do confirm the one before it.
		"every key of three organisations": {signedBy(chaintest.Passphrase, func(ledger int) int { return 1 + ledger%3 + ledger/3%3*signers.Organisations }), 257, 129, "org1.example"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forged, node := chain.Forge(t, lastHonest, 135, c.disguise), heeding(t, chain, store.Options{KeepHistory: &store.Retention{All: true}})
			_, err := node.Follow(t.Context(), forged, store.FollowOptions{})
			if !errors.Is(err, store.ErrSuspect) || !errors.Is(err, store.ErrHashMismatch) || !strings.Contains(err.Error(), c.says) {
				t.Fatalf("following gives %v, want %q", err, c.says)
			}
			node.Crash()
			wantConfirmed(t, node, c.stopsAt, c.confirmed)
			storetest.Check(t, readAt(node, c.confirmed))
			_, followErr := node.Follow(t.Context(), chain.Metas, store.FollowOptions{})
			_, beginErr := node.Begin(c.stopsAt + 1)
			for i, err := range []error{readAt(node, c.confirmed+1), readAt(node, c.stopsAt), followErr, beginErr} {
				if !errors.Is(err, store.ErrSuspect) {
					t.Errorf("call %d gives %v", i, err)
				}
			}
			if published, err := node.Publish(t.Context(), new(storetest.Archive)); published > c.confirmed || err != nil && !errors.Is(err, store.ErrSuspect) {
				t.Errorf("publishing gives checkpoint %d and %v", published, err)
			}

			// The checkpoint must outlast compaction.
			_, err = node.Compact(t.Context(), store.CompactOptions{})
			storetest.Check(t, err)
			storetest.Check(t, repairToCheckpoint(t, node))
			checkpoint := (c.confirmed+1)/64*64 - 1
			wantConfirmed(t, node, checkpoint, checkpoint)
			mustFollow(t, node, chain.Metas, 0)
			wantConfirmed(t, node, chain.Last, chain.Last-4)
			node.MustVerify()
		})
	}
}

func TestTheConfirmedCheckpointOutlastsPebble(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	node := heeding(t, chain, store.Options{})
	_, err := node.Follow(t.Context(), chain.Forge(t, 63, 130, ownKeys), store.FollowOptions{})
	if wantConfirmed(t, node, 191, 0); !errors.Is(err, store.ErrSuspect) {
		t.Fatal(err)
	}
	storetest.Check(t, errors.Join(node.Close(), node.FS.RemoveAll(storetest.Dir+"/pebble")))
	_, err = store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(node.FS))
	storetest.Check(t, err)
	node.Store, err = store.Open(storetest.Dir, storetest.Options(node.FS))
	if storetest.Check(t, err); !errors.Is(readAt(node, 191), store.ErrSuspect) {
		t.Fatal("a plain repair has lifted the suspicion")
	}
	storetest.Check(t, repairToCheckpoint(t, node))
	wantConfirmed(t, node, 63, 0)
	storetest.Check(t, readAt(node, 63))
}

func TestOnlyAnotherListLiftsASuspicion(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	outdated, err := store.ReadValidators(strings.NewReader(fmt.Sprintf("VALIDATORS=[{HOME_DOMAIN='a',PUBLIC_KEY='%s'},{HOME_DOMAIN='a',PUBLIC_KEY='%s'}]",
		signers.ID(0).Address(), signers.ID(signers.Listed).Address())))
	storetest.Check(t, err)
	node := chain.Import(t).With(store.Options{Validators: &outdated})
	_, _ = node.Follow(t.Context(), chain.Metas, store.FollowOptions{})
	if wantConfirmed(t, node.With(store.Options{Validators: &outdated}), 191, 0); node.Confirmation().Suspect == nil {
		t.Fatal("the same list has lifted the suspicion")
	}
	node.With(store.Options{Validators: signers.Validators()}).Crash()
	storetest.Check(t, readAt(node, 191))
	mustFollow(t, node, chain.Metas, 200)
	wantConfirmed(t, node, 200, 200)

	node.With(store.Options{Validators: new(store.NoValidators())}).Reopen()
	mustFollow(t, node, chain.Metas, 0)
	wantConfirmed(t, node, chain.Last, 200)
}

func TestAForgedCheckpointIsContradicted(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	other := chaintest.Generate(t, chaintest.Plan{Start: 63, Seed: 1})
	node := heeding(t, other, store.Options{})
	if _, err := node.Follow(t.Context(), chain.Metas, store.FollowOptions{}); !errors.Is(err, store.ErrSuspect) {
		t.Fatal(err)
	}
	if err := repairToCheckpoint(t, node); err == nil || !errors.Is(readAt(node, 63), store.ErrSuspect) {
		t.Fatalf("going back to the forged checkpoint gives %v", err)
	}

	// A trusted hash outranks a source, so then nothing is suspect.
	from := other.Checkpoint()
	from.TrustedHash = other.Header(63).Hash
	storetest.Check(t, node.Close())
	var err error
	node.Store, err = store.Import(t.Context(), storetest.Dir, from, storetest.Options(node.FS))
	storetest.Check(t, err)
	if _, err := node.Follow(t.Context(), chain.Metas, store.FollowOptions{}); !errors.Is(err, store.ErrHashMismatch) || errors.Is(err, store.ErrSuspect) {
		t.Fatal(err)
	}
	wantConfirmed(t, node, 63, 63)
	storetest.Check(t, readAt(node, 63))
}

func TestAlteredResultsAndTransactionsAreRefused(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	altered := func(alter func(*xdr.LedgerCloseMetaV2)) chaintest.Metas {
		meta := chain.Meta(t, 70)
		alter(meta.V2)
		return slices.Concat(chain.Between(64, 69), chaintest.Metas{sample.XDR(meta)}, chain.Between(71, 80))
	}
	results := altered(func(m *xdr.LedgerCloseMetaV2) { m.TxProcessing[0].Result.Result.FeeCharged++ })
	envelopes := altered(func(m *xdr.LedgerCloseMetaV2) {
		(*m.TxSet.V1TxSet.Phases[0].V0Components)[0].TxsMaybeDiscountedFee.Txs[0].V1.Tx.Fee++
	})
	node, hook := heeding(t, chain, store.Options{}), func(*store.CheckedLedger) error { return nil }
	for word, metas := range map[string]chaintest.Metas{"result hash": results, "transaction set hash": envelopes} {
		if _, err := node.Follow(t.Context(), metas, store.FollowOptions{Checked: hook}); !errors.Is(err, store.ErrHashMismatch) || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want %q", err, word)
		}
		wantConfirmed(t, node, 69, 65)
	}
	mustFollow(t, node, envelopes, 0) // the state does not depend on them
	wantConfirmed(t, node, 80, 76)
	mustFollow(t, chain.Import(t), results, 0) // without validators, nothing vouches for the header either
}

func TestVouchersOutlastACrash(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	node := heeding(t, chain, store.Options{})
	for ledger := uint32(64); ledger <= 70; ledger++ {
		storetest.Check(t, node.Apply(t.Context(), chain.Meta(t, ledger)))
		node.Crash()
		if ledger < 67 {
			wantConfirmed(t, node, ledger, 0)
		} else {
			wantConfirmed(t, node, ledger, ledger-4)
		}
	}
}

func TestAFollowerReadsOnToConfirmItsLastLedger(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	node := heeding(t, chain, store.Options{})
	mustFollow(t, node, chain.Between(64, 72), 70)
	wantConfirmed(t, node, 70, 68)
	mustFollow(t, node, append(chain.Between(64, 73), []byte("rubbish")), 70)
	wantConfirmed(t, node, 70, 69)
	mustFollow(t, node, chain.Metas, 70)
	node.Crash()
	wantConfirmed(t, node, 70, 70)

	if _, err := node.Follow(t.Context(), chain.Forge(t, 75, 5, chain.RealSets(t)), store.FollowOptions{Until: 76}); !errors.Is(err, store.ErrSuspect) {
		t.Fatalf("a forged last ledger gives %v", err)
	}
}

func TestConfirmedOnly(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	node := heeding(t, chain, store.Options{ConfirmedOnly: true})
	mustFollow(t, node, chain.Between(64, 66), 0)
	if wantConfirmed(t, node, 63, 0); !errors.Is(readAt(node, 63), store.ErrUnconfirmed) {
		t.Fatal("the imported ledger is read before it is confirmed")
	}
	mustFollow(t, node, chain.Between(64, 67), 0)
	wantConfirmed(t, node, 63, 63)
	storetest.Check(t, readAt(node, 63))
	mustFollow(t, node, chain.Metas, 70)
	wantConfirmed(t, node, 70, 70)

	for _, disguise := range []chaintest.Disguise{ownKeys, chain.RealSets(t)} {
		seen := node.Sequence()
		_, err := node.Follow(t.Context(), chain.Forge(t, 100, 135, disguise), store.FollowOptions{Checked: func(l *store.CheckedLedger) error {
			seen = l.Sequence
			return nil
		}})
		if !errors.Is(err, store.ErrHashMismatch) || node.Confirmation().Suspect != nil || seen != node.Sequence() || seen < 96 || seen > 97 {
			t.Fatalf("the hook saw ledger %d, and following gives %v", seen, err)
		}
	}
	mustFollow(t, node, chain.Metas, 0)
	wantConfirmed(t, node, chain.Last-4, chain.Last-4)

	if _, err := chain.Import(t).With(store.Options{ConfirmedOnly: true}).Follow(t.Context(), chain.Metas, store.FollowOptions{}); !errors.Is(err, store.ErrUnconfirmed) {
		t.Errorf("a store without validators gives %v", err)
	}
}

func TestAStoreOfFormat2IsConfirmedByItsNextLedgers(t *testing.T) {
	t.Parallel()
	var copies [2]*store.Store
	for i := range copies {
		dir := t.TempDir()
		storetest.Check(t, os.CopyFS(dir, os.DirFS(format2+"/store")))
		s, err := store.Open(dir, &store.Options{Validators: signers.Validators()})
		storetest.Check(t, err)
		defer s.Close()
		storetest.Check(t, s.Pending().Abort())
		copies[i] = s
	}
	node, follower := copies[0], copies[1]
	snapshot, err := node.Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	next := chaintest.Forge(t, node, 4, signedBy(snapshot.Passphrase(), func(ledger int) int { return ledger % signers.Listed }))
	for _, step := range []struct {
		ledgers   int
		confirmed uint32
	}{{0, 0}, {3, 0}, {4, 70}} {
		_, err := follower.Follow(t.Context(), next[:step.ledgers], store.FollowOptions{})
		if got := follower.Confirmation(); err != nil || got.Ledger != step.confirmed {
			t.Fatalf("%d more ledgers give %+v and %v", step.ledgers, got, err)
		}
	}
}

func TestAnHonestSourceExposesForgedLedgers(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	for _, c := range []struct{ from, until uint32 }{{64, 0}, {74, 0}, {74, 73}} {
		// The list lacks the signer of ledger 74.
		list, err := store.ReadValidators(strings.NewReader(strings.Replace(string(signers.Config(signers.Listed)), signers.ID(14).Address(), signers.ID(99).Address(), 1)))
		storetest.Check(t, err)
		node := chain.Import(t).With(store.Options{Validators: &list})
		mustFollow(t, node, chain.Forge(t, 70, 3, ownKeys), 0)
		if _, err := node.Follow(t.Context(), chain.Between(c.from, 80), store.FollowOptions{Until: c.until}); !errors.Is(err, store.ErrSuspect) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
