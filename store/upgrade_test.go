package store_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

const windowID = xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow

// takeUpgrades returns a ledger's upgrades, and removes them from its meta.
func takeUpgrades(closed xdr.LedgerCloseMeta) (upgrades []xdr.UpgradeEntryMeta) {
	switch upgrades = closed.UpgradesProcessing(); closed.V {
	case 0:
		closed.V0.UpgradesProcessing = nil
	case 1:
		closed.V1.UpgradesProcessing = nil
	default:
		closed.V2.UpgradesProcessing = nil
	}
	return upgrades
}

// beginWithTransactions opens a ledger with the net changes of a meta.
func beginWithTransactions(t *testing.T, node *storetest.Node, closed xdr.LedgerCloseMeta) *txn.Ledger {
	var parsed meta.Ledger
	check(t, parsed.Parse(sample.XDR(closed)))
	state, ledger := liveStateOf(t, node.Store), node.Next()
	_, err := ledger.Update(func(tx *txn.Tx) error {
		return parsed.Net(func(key []byte) ([]byte, error) { return state[string(key)], nil }, false, func(c meta.Change) error { return replayChange(tx, c) })
	})
	check(t, err)
	return ledger
}

// settingsWritten returns the settings that stellar-core wrote, less the window. It applies the other changes itself.
func settingsWritten(t *testing.T, ledger *txn.Ledger, upgrade xdr.UpgradeEntryMeta) (settings []xdr.ConfigSettingEntry) {
	_, err := ledger.Update(func(tx *txn.Tx) (err error) {
		for _, change := range upgrade.Changes {
			switch entry, _ := change.GetLedgerEntry(); {
			case change.Removed != nil:
				err = errors.Join(err, tx.Delete(*change.Removed))
			case change.State != nil:
			case entry.Data.ConfigSetting == nil:
				err = errors.Join(err, tx.Put(entry))
			case entry.Data.ConfigSetting.ConfigSettingId != windowID:
				settings = append(settings, *entry.Data.ConfigSetting)
			}
		}
		return err
	})
	check(t, err)
	return settings
}

// settingsVotedFor returns the upgrade set that the validators named, which has CAP-77's deltas as deltas.
func settingsVotedFor(t *testing.T, ledger *txn.Ledger, upgrade xdr.UpgradeEntryMeta) []xdr.ConfigSettingEntry {
	named := upgrade.Upgrade.NewConfig
	if named == nil {
		return settingsWritten(t, ledger, upgrade)
	}
	var key xdr.LedgerKey
	check(t, key.SetContractData(xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: &named.ContractId},
		xdr.ScVal{Type: xdr.ScValTypeScvBytes, Bytes: new(xdr.ScBytes(named.ContentHash[:]))}, xdr.ContractDataDurabilityTemporary))
	entry, found, err := ledger.Get(key)
	if check(t, err); !found || sha256.Sum256(*entry.Data.ContractData.Val.Bytes) != named.ContentHash {
		t.Fatalf("ledger %d lacks its upgrade set", ledger.Sequence())
	}
	var set xdr.ConfigUpgradeSet
	check(t, set.UnmarshalBinary(*entry.Data.ContractData.Val.Bytes))
	return set.UpdatedEntry
}

// upgradeAsNode closes a ledger with upgrades from each kind of input, and must get its header's hash both times.
func upgradeAsNode(t *testing.T, node *storetest.Node, closed xdr.LedgerCloseMeta) {
	header, upgrades := closed.LedgerHeaderHistoryEntry().Header, takeUpgrades(closed)
	for _, settingsOf := range []func(*testing.T, *txn.Ledger, xdr.UpgradeEntryMeta) []xdr.ConfigSettingEntry{settingsVotedFor, settingsWritten} {
		if sealed := node.Pending(); sealed != nil {
			check(t, sealed.Abort())
		}
		ledger := beginWithTransactions(t, node, closed)
		version := ledger.Protocol()
		for _, upgrade := range upgrades {
			if next, found := upgrade.Upgrade.GetNewLedgerVersion(); found {
				version = uint32(next)
			}
			_, err := node.Upgrade(ledger, version, settingsOf(t, ledger, upgrade)...)
			check(t, err)
		}
		sealed, err := node.Seal(t.Context(), ledger, version)
		if check(t, err); sealed.BucketListHash() != header.BucketListHash {
			t.Fatalf("ledger %d has the hash %x, want %x", header.LedgerSeq, sealed.BucketListHash(), header.BucketListHash)
		}
	}
	check(t, node.Pending().Commit(header))
}

func changesProtocol(t *testing.T, metas chaintest.Metas) bool {
	var first, last meta.Ledger
	check(t, errors.Join(first.Parse(metas[0]), last.Parse(metas[len(metas)-1])))
	return first.Header.Protocol() != last.Header.Protocol()
}

func TestUpgradesAgreeWithStellarCore(t *testing.T) {
	t.Parallel()
	streams, _ := vectors.CoreStreams(t)
	var counts [xdr.LedgerUpgradeTypeLedgerUpgradeMaxSorobanTxSetSize + 1]atomic.Int32
	t.Cleanup(func() {
		versions, settings := counts[xdr.LedgerUpgradeTypeLedgerUpgradeVersion].Load(), counts[xdr.LedgerUpgradeTypeLedgerUpgradeConfig].Load()
		if t.Logf("%d version upgrades and %d settings upgrades", versions, settings); versions == 0 || settings == 0 {
			t.Error("the streams lack a kind of upgrade")
		}
	})
	for n, stream := range streams {
		t.Run(stream.Name, func(t *testing.T) {
			t.Parallel()
			metas := chaintest.Metas(vectors.Records(t, stream.File))
			if !vectors.All() && n%16 != 0 && !changesProtocol(t, metas) {
				return
			}
			node := chaintest.Import(t, stream)
			for i, closed := range vectors.Ledgers(t, stream.File) {
				if closed.LedgerSequence() <= node.Sequence() || len(closed.UpgradesProcessing()) == 0 {
					continue
				}
				_, err := node.Follow(t.Context(), metas[:i], store.FollowOptions{})
				check(t, err)
				for _, upgrade := range closed.UpgradesProcessing() {
					counts[upgrade.Upgrade.Type].Add(1)
				}
				upgradeAsNode(t, node, closed)
			}
			node.MustVerify()
		})
	}
}

func windowOf(t *testing.T, ledger *txn.Ledger) []xdr.Uint64 {
	entry, _, err := ledger.Get(sample.SettingKey(windowID))
	check(t, err)
	return *entry.Data.ConfigSetting.LiveSorobanStateSizeWindow
}

func samplesOf(n xdr.Uint32) xdr.LedgerEntry {
	return sample.Archival(func(a *xdr.StateArchivalSettings) { a.LiveSorobanStateSizeWindowSampleSize = n })
}

func TestUpgradeResizesTheWindowAtItsOldEnd(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 23, samplesOf(3),
		sample.Setting(xdr.ConfigSettingEntry{ConfigSettingId: windowID, LiveSorobanStateSizeWindow: &[]xdr.Uint64{1, 2, 3}}))
	for size, want := range map[xdr.Uint32][]xdr.Uint64{2: {2, 3}, 3: {1, 2, 3}, 5: {1, 1, 1, 2, 3}} {
		ledger := node.Next()
		_, err := node.Upgrade(ledger, 23, *samplesOf(size).Data.ConfigSetting)
		if check(t, err); !slices.Equal(windowOf(t, ledger), want) {
			t.Errorf("a sample size of %d gives %v, want %v", size, windowOf(t, ledger), want)
		}
		check(t, ledger.Abort())
	}
}

func TestUpgradeMeasuresTheLedgerBeforeUnderTheNewCosts(t *testing.T) {
	t.Parallel()
	code, data := sample.Code(1, 100), sample.Data(1, "a", xdr.ContractDataDurabilityPersistent, "b")
	node := storetest.Genesis(t, 23, samplesOf(2), code, sample.TTL(code, 99), data, sample.TTL(data, 99))
	ledger, later := node.Next(), sample.Code(2, 100)
	_, err := ledger.Update(storetest.Put(later, sample.TTL(later, 99)))
	check(t, err)
	_, err = node.Upgrade(ledger, 23, xdr.ConfigSettingEntry{
		ConfigSettingId:            xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes,
		ContractCostParamsMemBytes: &xdr.ContractCostParams{xdr.ContractCostTypeVmInstantiation: {ConstTerm: 1000}},
	})
	check(t, err)
	codeSize := uint64(len(sample.XDR(code)) + 1000)
	before := codeSize + uint64(len(sample.XDR(data)))
	if got := windowOf(t, ledger); !slices.Equal(got, []xdr.Uint64{xdr.Uint64(before), xdr.Uint64(before)}) {
		t.Errorf("the window is %v, want twice %d", got, before)
	}
	node.Finish(ledger)
	snapshot, err := node.Snapshot()
	check(t, err)
	defer snapshot.Close()
	if got, err := snapshot.StateSize(); err != nil || got != before+codeSize {
		t.Errorf("the state size is %d (%v), want %d", got, err, before+codeSize)
	}
}

func TestSealNamesEveryMissingSettingAndLeavesTheLedgerOpen(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 19, sample.Account(1, 1))
	ledger := node.Next()
	missing, err := store.MissingSettings(ledger, 23)
	check(t, err)
	_, err = node.Seal(t.Context(), ledger, 23)
	wantClass(t, err, protocol.ErrMissingSetting, "StateArchival", "EvictionIterator", "StateSizeWindow", "LedgerCostExtV0")
	if got := strings.Count(err.Error(), "ConfigSettingId"); got != len(missing) {
		t.Errorf("%d settings are missing, but the error is: %v", len(missing), err)
	}
	_, err = node.Upgrade(ledger, 23)
	wantClass(t, err, protocol.ErrMissingSetting, "StateArchival", "LedgerCostExtV0")
	_, err = node.Upgrade(ledger, 23, missing...)
	check(t, err)
	if _, err := node.Seal(t.Context(), ledger, 22); err == nil {
		t.Fatal("the ledger was sealed at another protocol than its upgrade's")
	}
	sealed, err := node.Seal(t.Context(), ledger, 23)
	check(t, err)
	check(t, sealed.Commit(sealed.Header()))

	ledger = node.Next()
	_, err = ops.NetworkRules(ledger)
	check(t, err)
	_, err = ledger.Update(func(tx *txn.Tx) error { return tx.Delete(sample.SettingKey(windowID)) })
	check(t, err)
	_, err = node.Seal(t.Context(), ledger, 23)
	wantClass(t, err, protocol.ErrMissingSetting, "StateSizeWindow")
}

func TestABadUpgradeChangesNothing(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 23)
	ledger, good := node.Next(), *samplesOf(2).Data.ConfigSetting
	before := windowOf(t, ledger)
	for name, c := range map[string]struct {
		protocol uint32
		setting  xdr.ConfigSettingEntry
	}{
		"going back":         {22, good},
		"an unknown version": {protocol.Latest + 1, good},
		"no samples":         {23, *samplesOf(0).Data.ConfigSetting},
		"too many samples":   {23, *samplesOf(1 << 31).Data.ConfigSetting},
		"no body":            {23, xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingFrozenLedgerKeysDelta}},
	} {
		if _, err := node.Upgrade(ledger, c.protocol, good, c.setting); err == nil || !slices.Equal(windowOf(t, ledger), before) {
			t.Errorf("%s gave %v and the window %v", name, err, windowOf(t, ledger))
		}
	}
	node.Finish(ledger)
}

func TestAFollowerClosesALedgerFromASealedOnesMeta(t *testing.T) {
	t.Parallel()
	code := sample.Code(1, 1)
	start := func() *storetest.Node {
		return storetest.Genesis(t, 23, code, sample.TTL(code, 1), sample.Archival(nil))
	}
	node, follower, evictions := start(), start(), 0
	for balance := range int64(8) {
		ledger := node.Next()
		changes, err := ledger.Update(storetest.Put(sample.Account(1, balance)))
		check(t, err)
		sealed, err := node.Seal(t.Context(), ledger, 23)
		check(t, err)
		header := sealed.Header()
		closed, err := sealed.Meta(header, changes)
		check(t, errors.Join(err, follower.Apply(t.Context(), closed)))
		evictions += len(closed.V2.EvictedKeys)
		header.BucketListHash[0]++
		_, err = sealed.Meta(header, changes)
		wantClass(t, err, store.ErrHashMismatch)
		check(t, sealed.Commit(sealed.Header()))
	}
	if evictions != 2 || !bytes.Equal(sample.XDR(node.Header()), sample.XDR(follower.Header())) {
		t.Errorf("after %d evicted keys the follower is at %v", evictions, follower.Header())
	}
}

func TestSealRefusesAnUpgradeThatHasNotRewrittenTheWindow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		protocol uint32
		written  []xdr.LedgerEntry
	}{"a new protocol": {24, nil}, "a new sample size": {23, []xdr.LedgerEntry{samplesOf(2)}}} {
		node := storetest.Genesis(t, 23)
		ledger := node.Next()
		_, err := ledger.Update(storetest.Put(c.written...))
		check(t, err)
		if _, err := node.Seal(t.Context(), ledger, c.protocol); err == nil || !strings.Contains(err.Error(), "Store.Upgrade") {
			t.Fatalf("%s gave %v", name, err)
		}
		_, err = node.Upgrade(ledger, c.protocol)
		check(t, errors.Join(err, errorOf(node.Seal(t.Context(), ledger, c.protocol))))
	}
}

func TestAnArchivedKeyIsWrittenOnlyAfterItsRestore(t *testing.T) {
	t.Parallel()
	code := sample.Code(1, 1)
	node := storetest.Genesis(t, 23, code, sample.TTL(code, 1), sample.Archival(nil))
	if node.IdleUntil(9); node.Lookup(code).Status != store.Archived {
		t.Fatal("the code is not archived")
	}
	ledger := node.Next()
	_, err := ledger.Update(func(tx *txn.Tx) error {
		for _, err := range []error{tx.Put(code), tx.PutRaw(sample.XDR(code)), tx.Delete(sample.Key(code)), errorOf(tx.Nested(storetest.Put(code)))} {
			wantClass(t, err, store.ErrArchived, "restore it")
		}
		return errors.Join(errorOf(tx.Restore(sample.Key(code), 100)), tx.Delete(sample.Key(code)), tx.Put(code))
	})
	check(t, err)
	node.Finish(ledger)
	if stats, err := node.Verify(t.Context()); err != nil || stats.ArchivedEntries != 0 {
		t.Errorf("the store has %+v (%v)", stats, err)
	}
}

func TestMetaShowsTheTTLWritesThatChangeRecordsLeaveOut(t *testing.T) {
	t.Parallel()
	code := sample.Code(1, 1)
	hash := sample.TTL(code, 0).Data.Ttl.KeyHash
	ttl := func(liveUntil xdr.Uint32) xdr.TtlEntry {
		return xdr.TtlEntry{KeyHash: hash, LiveUntilLedgerSeq: liveUntil}
	}
	start := func() *storetest.Node { return storetest.Genesis(t, 23, code, sample.TTL(code, 100)) }
	node, follower := start(), start()
	for _, work := range [][]func(*txn.Tx) error{
		{func(tx *txn.Tx) error { return ttlstore.DeferROTTLBump(tx, hash, 200) }},
		{func(tx *txn.Tx) error { return ttlstore.UpdateTTLNoDelta(tx, ttl(150)) }, storetest.Put(sample.Account(1, 1))},
		{func(tx *txn.Tx) error { return ttlstore.RecordROTTLBumpForMeta(tx, hash, 300) }, func(tx *txn.Tx) error { return ttlstore.UpdateTTL(tx, ttl(120)) }},
		{func(tx *txn.Tx) error { return ttlstore.RecordROTTLBumpForMeta(tx, hash, 500) }, func(tx *txn.Tx) error {
			return errors.Join(ttlstore.DeleteTTL(tx, hash), ttlstore.CreateTTL(tx, ttl(400)))
		}},
	} {
		ledger, all := node.Next(), xdr.LedgerEntryChanges(nil)
		for _, transaction := range work {
			changes, err := ledger.Update(transaction)
			check(t, err)
			all = append(all, changes...)
		}
		sealed, err := node.Seal(t.Context(), ledger, 23)
		check(t, err)
		closed, err := sealed.Meta(sealed.Header(), all)
		check(t, errors.Join(err, follower.Apply(t.Context(), closed), sealed.Commit(sealed.Header())))
	}
}
