package store_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestGenesisGivesStellarCoresFirstHeader(t *testing.T) {
	for _, start := range []string{"genesis-p0", "genesis-p22", "genesis-p23", "genesis-p28"} {
		core := chaintest.Import(t, vectors.Stream{Archive: vectors.Path(t, "core-meta", "starts", start)})
		snapshot, err := core.Snapshot()
		check(t, err)
		var entries []xdr.LedgerEntry
		for item, err := range snapshot.Scan(store.Filter{}) {
			check(t, err)
			entries = append(entries, item.Entry)
		}
		snapshot.Close()
		want := core.Header()
		got := storetest.Genesis(t, uint32(want.LedgerVersion), entries...).Header()
		if want.LedgerVersion > 0 {
			want.MaxTxSetSize = got.MaxTxSetSize // stellar-core's tests set their own
		}
		if !bytes.Equal(sample.XDR(got), sample.XDR(want)) {
			t.Errorf("%s: the header is\n%x, want\n%x", start, sample.XDR(got), sample.XDR(want))
		}
	}
}

func TestGenesisDefaultsEvictAndSample(t *testing.T) {
	node := storetest.Genesis(t, 25, dataA, sample.TTL(dataA, 1))
	node.IdleUntil(64)
	window := sample.Setting(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow})
	samples := *node.Lookup(window).Entry.Data.ConfigSetting.LiveSorobanStateSizeWindow
	if len(samples) != 30 || int(samples[29]) != len(sample.XDR(dataA)) || iteratorOf(node).BucketListLevel != 6 {
		t.Errorf("the window is %v and the iterator %+v", samples, iteratorOf(node))
	}
}

func TestFiftiethHeaderEntersTheSkipList(t *testing.T) {
	node := storetest.Genesis(t, 25)
	node.IdleUntil(50)
	want := [4]xdr.Hash{node.Header().BucketListHash}
	if node.Write(); node.Header().SkipList != want {
		t.Errorf("the skip list is %x, want %x", node.Header().SkipList, want)
	}
}

func TestBadGenesisCreatesNothing(t *testing.T) {
	account := sample.Account(1, 1)
	for want, n := range map[string]store.Network{
		"passphrase":    {Protocol: 25},
		"protocol 31":   {Passphrase: "p", Protocol: 31},
		"given twice":   {Passphrase: "p", Entries: []xdr.LedgerEntry{account, account}},
		"entry 1":       {Passphrase: "p", Entries: []xdr.LedgerEntry{account, {}}},
		"sample period": {Passphrase: "p", Entries: []xdr.LedgerEntry{sample.Archival(func(a *xdr.StateArchivalSettings) { *a = xdr.StateArchivalSettings{} })}},
	} {
		dir := filepath.Join(t.TempDir(), "store")
		_, err := store.Genesis(t.Context(), dir, n, nil)
		if _, statErr := os.Stat(dir); err == nil || !strings.Contains(err.Error(), want) || !errors.Is(statErr, fs.ErrNotExist) {
			t.Errorf("got %v, want an error with %q and no directory", err, want)
		}
	}
}

func upgradeTo(t *testing.T, node *storetest.Node, protocol uint32) error {
	ledger := node.Next()
	defer func() { check(t, ledger.Abort()) }()
	missing, err := store.MissingSettings(ledger, protocol)
	if check(t, err); len(missing) > 0 && protocol > ledger.Protocol() {
		if _, err := node.Upgrade(ledger, protocol, missing...); err != nil {
			return err
		}
	}
	sealed, err := node.Seal(t.Context(), ledger, protocol)
	if err != nil {
		return err
	}
	return sealed.Commit(sealed.Header())
}

// The ledger that upgrades to protocol 23 adds nothing to the hot archive, not even an empty batch.
func TestHotArchiveTakesNoBatchInTheUpgradeLedger(t *testing.T) {
	node := storetest.Genesis(t, 22)
	check(t, upgradeTo(t, node, 23))
	if hot := chaintest.Lists(t, node)[bucketlist.Hot]; hot != (bucketlist.List{}) {
		t.Errorf("the upgrade ledger left %x in the hot archive", hot[0].Curr)
	}
	if node.Write(); chaintest.Lists(t, node)[bucketlist.Hot][0].Curr == (bucketlist.Hash{}) {
		t.Error("the next ledger added no batch")
	}
}

func TestWhatCannotBeFollowedIsRefusedByName(t *testing.T) {
	refused := func(err error, want string) {
		t.Helper()
		if !errors.Is(err, store.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrUnsupported with %q", err, want)
		}
	}
	refused(upgradeTo(t, storetest.Genesis(t, 28), 31), "protocol 31")
	refused(upgradeTo(t, chaintest.Crafted{Ledger: 63, Protocol: 23, Passphrase: network.PublicNetworkPassphrase}.Import(t), 24), "23 to 24")

	future := chaintest.Crafted{Ledger: 63, Protocol: 31, Curr: levels{0: {sample.Account(1, 1)}}}.Import(t)
	_, err := future.Begin(64)
	refused(err, "protocol 31")
	old := chaintest.Crafted{Ledger: 63, Protocol: 9, Curr: levels{0: {sample.Account(1, 2)}}, Snap: levels{1: {sample.Account(1, 1)}}}.Import(t)
	refused(upgradeTo(t, old, 9), "neither its output nor its shadows")
	for _, node := range []*storetest.Node{future, old} {
		if node.Lookup(sample.Account(1, 0)).Status != store.Live {
			t.Error("a checkpoint that cannot be followed does not answer queries")
		}
	}

	if err := upgradeTo(t, storetest.Genesis(t, 22), 21); err == nil {
		t.Error("the protocol went back")
	}
}

// Two INIT records of one key cannot merge. The ledger must stop, and not go on with the level's old curr.
func TestIllegalMergeStopsTheLedger(t *testing.T) {
	created := []xdr.LedgerEntry{sample.Account(1, 1)}
	node := chaintest.Crafted{Ledger: 61, Protocol: 19, Type: xdr.BucketEntryTypeInitentry, Curr: levels{1: created}, Snap: levels{0: created}}.Import(t)
	if err := upgradeTo(t, node, 19); !errors.Is(err, store.ErrCorrupt) || !strings.Contains(err.Error(), "live level 1") || node.Sequence() != 61 {
		t.Errorf("got %v at ledger %d, want ErrCorrupt naming the level", err, node.Sequence())
	}
}
