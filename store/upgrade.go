package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// Upgrade does the store's part of a version upgrade or a settings upgrade, as one transaction, and returns its changes.
// Call it after the ledger's other transactions. newProtocol is the protocol after the upgrade, which Seal must then be
// given too. As with any transaction, nothing is durable until Seal, and after an error the ledger is as it was.
//
// It writes the settings in order, and folds a delta of frozen keys or of bypassing transactions into its base setting.
// Then it treats the window of state size samples as stellar-core does. It resizes the window if the sample size has
// changed. From protocol 23, after a new version or new memory costs, it fills the window with the state size under the
// new costs. Settings that the ledger has written earlier count too.
//
// A version upgrade fails if the ledger would still lack a setting that the protocol needs: see [MissingSettings].
func (s *Store) Upgrade(ledger *txn.Ledger, newProtocol uint32, settings ...xdr.ConfigSettingEntry) (changes xdr.LedgerEntryChanges, err error) {
	err = s.writing(context.Background(), func(context.Context) error {
		if ledger == nil || (*overlay.Ledger)(ledger) != s.open {
			return errors.New("cannot upgrade a ledger that is not this store's open one")
		}
		if err := cmp.Or(s.head.checkKnown(newProtocol), s.checkUpgrade(newProtocol)); err != nil {
			return err
		}
		upgrade := ledgerend.Upgrade{From: max(s.upgradedTo, ledger.Protocol()), To: newProtocol, Before: s.head.Manifest, View: s.head.view, Dir: s.buckets}
		if upgrade.To < upgrade.From {
			return s.errUpgraded(newProtocol)
		}
		changes, err = ledger.Update(func(tx *txn.Tx) error {
			upgrade.Tx = (*overlay.Tx)(tx)
			return upgrade.Apply(settings)
		})
		if err != nil {
			return fmt.Errorf("upgrading ledger %d: %w", ledger.Sequence(), err)
		}
		s.upgradedTo = newProtocol
		return nil
	})
	return changes, err
}

func (s *Store) errUpgraded(other uint32) error {
	return fmt.Errorf("ledger %d was given protocol %d by Upgrade, so it cannot have protocol %d", s.open.Sequence(), s.upgradedTo, other)
}

// MissingSettings returns a working default for each setting that a protocol needs and an open ledger lacks, ready for
// [Store.Upgrade]. Call it between transactions. The settings in question are those that eviction, the state size and
// package ops read, and the defaults are those of [Genesis].
func MissingSettings(ledger *txn.Ledger, newProtocol uint32) ([]xdr.ConfigSettingEntry, error) {
	if ledger == nil {
		return nil, errors.New("there is no open ledger")
	}
	return protocol.Settings((*overlay.Ledger)(ledger).Get).Missing(newProtocol)
}

// checkSettings refuses to seal the open ledger if the next one would lack settings because of it, or if it
// lacks what Upgrade writes.
func (s *Store) checkSettings(newProtocol uint32) error {
	if s.upgradedTo != 0 && s.upgradedTo != newProtocol {
		return s.errUpgraded(newProtocol)
	}
	missing, err := protocol.Settings(s.open.Get).Missing(newProtocol)
	if newProtocol == s.head.Protocol() {
		// A network that has done without a setting so far may go on.
		missing = slices.DeleteFunc(missing, func(setting xdr.ConfigSettingEntry) bool {
			before, readErr := s.head.getLive(ledgerkey.Setting(setting.ConfigSettingId))
			err = cmp.Or(err, readErr)
			return before == nil
		})
	}
	if err = cmp.Or(err, protocol.RefuseMissing(newProtocol, missing)); err == nil {
		err = s.checkWindow(newProtocol)
	}
	if err != nil {
		return fmt.Errorf("cannot seal ledger %d: %w", s.open.Sequence(), err)
	}
	return nil
}

func (s *Store) checkWindow(newProtocol uint32) error {
	tx, err := s.open.Begin()
	if err != nil {
		return err
	}
	defer tx.Discard()
	return ledgerend.Upgrade{Tx: tx, From: s.head.Protocol(), To: newProtocol, Before: s.head.Manifest, View: s.head.view, Dir: s.buckets}.Check()
}

// StateSize returns the bytes in all contract data and code of the live list, with the memory that the code is estimated
// to take. From protocol 23 the network samples this size to set the price of rent. A past ledger gives ErrNotKept.
func (s *Snapshot) StateSize() (uint64, error) {
	if s.later != nil {
		return 0, fault.New(ErrNotKept, "the state size is not kept for ledger %d, only for the last one", s.Sequence())
	}
	if err := s.enter(); err != nil {
		return 0, err
	}
	defer s.leave()
	return s.head.Sizes.Data + s.head.Sizes.Code, nil
}
