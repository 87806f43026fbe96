package ledgerend

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

const (
	archivalID    = xdr.ConfigSettingIdConfigSettingStateArchival
	windowID      = xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow
	memoryCostsID = xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes
)

// An Upgrade is a node's version upgrade or settings upgrade. A follower finds the same writes in the meta.
// It follows stellar-core's Upgrades::applyVersionUpgrade and ConfigUpgradeSetFrame::applyTo.
type Upgrade struct {
	Tx *overlay.Tx
	// From and To are the protocols before and after. They are equal in a settings upgrade.
	From, To uint32
	// Before, View and Dir are as in Ledger.
	Before *storedir.Manifest
	View   *kv.View
	Dir    *buckets.Dir
}

// Apply writes the settings, and then brings the window in line with them.
func (u Upgrade) Apply(settings []xdr.ConfigSettingEntry) error {
	if u.To < protocol.Soroban {
		if len(settings) > 0 {
			return fmt.Errorf("settings exist only from protocol %d", protocol.Soroban)
		}
		return nil
	}
	for i, setting := range settings {
		if err := u.write(setting); err != nil {
			return fmt.Errorf("setting %d of %d: %w", i+1, len(settings), err)
		}
	}
	if u.To > u.From {
		missing, err := protocol.Settings(u.Tx.Get).Missing(u.To)
		missing = slices.DeleteFunc(missing, func(s xdr.ConfigSettingEntry) bool { return s.ConfigSettingId == windowID })
		if err := errors.Join(err, protocol.RefuseMissing(u.To, missing)); err != nil {
			return err
		}
	}
	window, err := u.dueWindow()
	if window == nil || err != nil {
		return err
	}
	return u.write(xdr.ConfigSettingEntry{ConfigSettingId: windowID, LiveSorobanStateSizeWindow: &window})
}

// Check refuses a ledger whose new protocol or settings call for a window that it has not written. It only reads.
func (u Upgrade) Check() error {
	written := func(id xdr.ConfigSettingId) bool {
		entry, err := u.Tx.Get(ledgerkey.Setting(id))
		return err != nil || entry != nil && rawxdr.LastModified(entry) == u.Tx.Sequence() // an error comes again below
	}
	if u.To < protocol.Soroban || u.To == u.From && !written(archivalID) && !written(memoryCostsID) {
		return nil
	}
	due, err := u.dueWindow()
	if due == nil || err != nil {
		return err
	}
	window, err := protocol.Settings(u.Tx.Get).Get(windowID)
	if err == nil && (!written(windowID) || !slices.Equal(due, *window.LiveSorobanStateSizeWindow)) {
		err = errors.New("after this new protocol or these settings the network rewrites the state size window, and the ledger has not; call Store.Upgrade after its transactions")
	}
	return err
}

func (u Upgrade) write(setting xdr.ConfigSettingEntry) error {
	// Encoding first shows that the field of the setting's ID is there.
	if _, _, err := ledgerkey.EncodeEntry(protocol.SettingEntry(setting, 0)); err != nil {
		return err
	}
	setting, err := protocol.Settings(u.Tx.Get).Fold(setting)
	if err != nil {
		return err
	}
	key, entry, err := ledgerkey.EncodeEntry(protocol.SettingEntry(setting, 0))
	if err != nil {
		return err
	}
	return u.Tx.Put(key, entry)
}

// dueWindow returns the window resized if its sample size has changed, and filled if the measure of size has, or else nil.
func (u Upgrade) dueWindow() ([]xdr.Uint64, error) {
	size, resized, err := u.sampleSize()
	if err != nil {
		return nil, err
	}
	sample, refilled, err := u.freshSample()
	switch {
	case err != nil || !resized && !refilled:
		return nil, err
	case refilled && resized:
		return slices.Repeat([]xdr.Uint64{sample}, size), nil
	}
	setting, err := protocol.Settings(u.Tx.Get).Get(windowID)
	if err != nil {
		return nil, err
	}
	switch window := *setting.LiveSorobanStateSizeWindow; {
	case len(window) == 0:
		return nil, errors.New("the state size window is empty")
	case refilled:
		return slices.Repeat([]xdr.Uint64{sample}, len(window)), nil
	case size <= len(window):
		return window[len(window)-size:], nil
	default:
		return append(slices.Repeat(window[:1], size-len(window)), window...), nil
	}
}

// sampleSize returns the number of samples that the window should have, and whether this ledger has changed it.
func (u Upgrade) sampleSize() (size int, changed bool, err error) {
	now, err := protocol.Settings(u.Tx.Get).Get(archivalID)
	if err == nil {
		err = protocol.CheckArchival(*now.StateArchivalSettings)
	}
	if err != nil {
		return 0, false, err
	}
	size = int(now.StateArchivalSettings.LiveSorobanStateSizeWindowSampleSize)
	if u.Before.Protocol() < protocol.Soroban {
		return size, true, nil
	}
	before, err := protocol.Settings(u.View.GetLive).Get(archivalID)
	if err != nil {
		return 0, false, err
	}
	return size, size != int(before.StateArchivalSettings.LiveSorobanStateSizeWindowSampleSize), nil
}

// freshSample returns the size of the ledger before, if the upgrade changes how size is measured.
func (u Upgrade) freshSample() (sample xdr.Uint64, due bool, err error) {
	if u.To < protocol.HotArchive {
		if u.From >= protocol.Soroban {
			return 0, false, nil
		}
		size, err := bucketBytes(u.Before, u.Dir)
		return xdr.Uint64(size), true, err
	}
	costs, err := u.Tx.Get(ledgerkey.Setting(memoryCostsID))
	if newCosts := costs != nil && rawxdr.LastModified(costs) == u.Tx.Sequence(); err != nil || !newCosts && u.To == u.From {
		return 0, false, err
	}
	code, err := CodeSize(u.View, u.Tx.Get)
	return xdr.Uint64(u.Before.Sizes.Data + code), true, err
}
