package ledgerend

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A ScanAhead is a ledger's eviction scan, run in the background before that ledger's changes are known, as
// stellar-core does. It takes it that the ledger changes neither the settings nor the TTL of an entry that is due.
// If the ledger does, the scan is run again.
type ScanAhead struct {
	running sync.WaitGroup
	scan    evictionScan
	from    xdr.EvictionIterator

	assumed [][]byte // the keys that were taken to be untouched
	evicted []evictedEntry
	next    xdr.EvictionIterator
	err     error
}

// StartScanAhead starts the scan of the ledger after the one that m describes. state reads that ledger's entries, and
// done is called once it is no longer needed.
func StartScanAhead(m *storedir.Manifest, dir *buckets.Dir, state protocol.Settings, done func()) *ScanAhead {
	a := new(ScanAhead)
	a.running.Go(func() {
		defer done()
		archival, noArchival := state.Get(xdr.ConfigSettingIdConfigSettingStateArchival)
		iterator, noIterator := state.Get(xdr.ConfigSettingIdConfigSettingEvictionIterator)
		if a.err = cmp.Or(noArchival, noIterator); a.err == nil {
			a.scan, a.from = newEvictionScan(m, dir, *archival.StateArchivalSettings, untouched{a, state}), *iterator.EvictionIterator
			a.evicted, a.next, a.err = a.scan.Run(a.from)
		}
	})
	return a
}

// Wait returns once the scan, which may be nil, has ended.
func (a *ScanAhead) Wait() {
	if a != nil {
		a.running.Wait()
	}
}

// resultOf returns what a scan gives. It runs that scan unless the one ahead, which may be nil, must give the same.
func (a *ScanAhead) resultOf(scan evictionScan, from xdr.EvictionIterator) ([]evictedEntry, xdr.EvictionIterator, error) {
	if a.Wait(); a == nil || a.err != nil || a.scan.Ledger != scan.Ledger || a.scan.Settings != scan.Settings || a.from != from {
		return scan.Run(from)
	}
	for _, key := range a.assumed {
		if touched, err := scan.State.Touched(key); err != nil {
			return nil, from, err
		} else if touched {
			return scan.Run(from)
		}
	}
	return slices.Clone(a.evicted), a.next, nil
}

// untouched is a closingState for a ledger that has changed nothing.
type untouched struct {
	ahead *ScanAhead
	read  func(key []byte) ([]byte, error)
}

func (u untouched) AtStart(key []byte) ([]byte, error) { return u.read(key) }

func (u untouched) Touched(key []byte) (bool, error) {
	u.ahead.assumed = append(u.ahead.assumed, bytes.Clone(key))
	return false, nil
}
