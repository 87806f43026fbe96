// Package ledgerend does what the network does after a ledger's transactions and upgrades, and leaves out of its meta:
// it evicts expired entries, moves the eviction iterator and samples the state size.
//
// The state size is the number of bytes in all contract data and code, or before protocol 23 in the live buckets. Its
// last samples are kept in a network setting, the window, and their mean sets the price of rent.
package ledgerend

import (
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Ledger is one whose transactions and upgrades are done, and which is about to be sealed.
type Ledger struct {
	Run      *overlay.Run
	Protocol uint32 // after its upgrades
	// Before and View are the committed ledger that it follows.
	Before *storedir.Manifest
	View   *kv.View
	Dir    *buckets.Dir
	// Ahead, unless nil, is a scan that was started when Before was committed.
	Ahead *ScanAhead
	// Corrections are CAP-76's table. Only the ledger that upgraded the public network to protocol 24 reads them.
	Corrections []Correction
}

// Finish adds the evictions and the two settings to the run. It returns the XDR of the evicted keys, in the meta's order.
func (l Ledger) Finish() (evicted [][]byte, err error) {
	if l.Before.Protocol() < protocol.Soroban {
		return nil, nil
	}
	archival, err := l.setting(xdr.ConfigSettingIdConfigSettingStateArchival)
	if err != nil {
		return nil, err
	}
	if evicted, err = l.evict(*archival.StateArchivalSettings); err != nil {
		return nil, err
	}
	return evicted, l.sampleSize(*archival.StateArchivalSettings)
}

func (l Ledger) sequence() uint32 { return l.Before.Ledger() + 1 }

func (l Ledger) evict(archival xdr.StateArchivalSettings) ([][]byte, error) {
	iterator, err := l.setting(xdr.ConfigSettingIdConfigSettingEvictionIterator)
	if err != nil {
		return nil, err
	}
	entries, next, err := l.Ahead.resultOf(newEvictionScan(l.Before, l.Dir, archival, l.Run), *iterator.EvictionIterator)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		err = errors.Join(err, l.Run.Remove(e.Key, e.RawKey, true), l.Run.Remove(e.TTLKey, e.RawTTLKey(), true))
		if e.Archived != nil {
			err = errors.Join(err, l.Run.Archive(e.Key, e.Archived))
		}
	}
	err = errors.Join(err, l.correct(entries))
	// stellar-core writes the iterator even if it has not moved, and the hash shows that.
	iterator.EvictionIterator = &next
	return metaKeys(entries), errors.Join(err, l.writeSetting(iterator))
}

// sampleSize replaces the window's oldest sample, once in each period. The new sample is the size before this ledger.
func (l Ledger) sampleSize(archival xdr.StateArchivalSettings) error {
	period := uint32(archival.LiveSorobanStateSizeWindowSamplePeriod)
	if period == 0 {
		return errors.New("the state archival setting has a sample period of zero")
	}
	if l.sequence()%period != 0 {
		return nil
	}
	sample, err := l.sample()
	if err != nil {
		return err
	}
	setting, err := l.setting(xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow)
	if err != nil {
		return err
	}
	window := append(*setting.LiveSorobanStateSizeWindow, xdr.Uint64(sample))[1:]
	setting.LiveSorobanStateSizeWindow = &window
	return l.writeSetting(setting)
}

func (l Ledger) sample() (uint64, error) {
	if l.Protocol >= protocol.HotArchive {
		sizes, err := l.sizesBefore()
		return sizes.Data + sizes.Code, err
	}
	return bucketBytes(l.Before, l.Dir)
}

// bucketBytes is the state size before protocol 23.
func bucketBytes(m *storedir.Manifest, dir *buckets.Dir) (size uint64, err error) {
	for _, hash := range m.Lists[bucketlist.Live].Buckets() {
		b, err := dir.Get(hash)
		if err != nil {
			return 0, err
		}
		size += uint64(b.Size())
	}
	return size, nil
}

func (l Ledger) setting(id xdr.ConfigSettingId) (xdr.ConfigSettingEntry, error) {
	setting, err := protocol.Settings(l.Run.Get).Get(id)
	if errors.Is(err, protocol.ErrMissingSetting) {
		err = fmt.Errorf("%w; from protocol 20 a ledger cannot close without it, so put it in this ledger", err)
	}
	return setting, err
}

func (l Ledger) writeSetting(setting xdr.ConfigSettingEntry) error {
	key := ledgerkey.Setting(setting.ConfigSettingId)
	before, err := l.Run.AtStart(key)
	if err != nil {
		return err
	}
	entry, err := rawxdr.Append(nil, new(protocol.SettingEntry(setting, l.sequence())))
	if err != nil {
		return err
	}
	return l.Run.Put(key, entry, before != nil)
}
