package store

import (
	"bytes"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// A Change is all that one ledger did to one key of one list. An eviction of a persistent entry is therefore three
// changes: the entry and its TTL leave the live list, and the entry joins the hot archive.
type Change struct {
	List xdr.BucketListType
	Key  xdr.LedgerKey
	// Before and After are nil where the list had or has no such entry.
	Before, After *xdr.LedgerEntry
}

// A RawChange is a [Change] that is still XDR. It can hold entries that are newer than the SDK's types.
type RawChange struct {
	List          xdr.BucketListType
	Key           xdr.LedgerKeyView
	Before, After xdr.LedgerEntryView
}

// Changes returns the ledger's net changes: the live list's in key order, then the hot archive's. They include
// evictions and the two settings that meta leaves out, which are the eviction iterator and the state size window.
// The result is the caller's. Once the ledger is committed or aborted, the error is ErrClosed.
func (p *Sealed) Changes() ([]Change, error) { return decodeChanges(p.RawChanges()) }

// RawChanges is [Sealed.Changes] without decoding.
func (p *Sealed) RawChanges() (changes []RawChange, err error) {
	err = p.inner().WhileSealed(func() error {
		changes, err = (&CheckedLedger{each: p.eachChange}).RawChanges()
		return err
	})
	return changes, err
}

// A CheckedLedger has matched its header's hash and is not committed yet. It is lent to [FollowOptions.Checked].
type CheckedLedger struct {
	// Sequence is the ledger's number.
	Sequence uint32
	// Since is the ledger that the changes start from: the one before, unless the store jumps.
	Since uint32
	// Meta is the ledger as the source gave it. The bytes last until the hook returns. A jump has none.
	Meta xdr.LedgerCloseMetaView

	each func(visit func(overlay.Change) error) error // nil once the hook has returned
}

func lend(hook func(*CheckedLedger) error, ledger *CheckedLedger) error {
	defer func() { ledger.each = nil }()
	return hook(ledger)
}

// Changes is [Sealed.Changes]. Nothing is read for them unless they are asked for.
func (l *CheckedLedger) Changes() ([]Change, error) { return decodeChanges(l.RawChanges()) }

// RawChanges is [CheckedLedger.Changes] without decoding.
func (l *CheckedLedger) RawChanges() (changes []RawChange, err error) {
	err = l.EachRawChange(func(change RawChange) error {
		changes = append(changes, change)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return changes, nil
}

// EachRawChange is [CheckedLedger.RawChanges] one at a time, in bounded memory. The bytes are the caller's.
// An error from visit ends it, and is returned.
func (l *CheckedLedger) EachRawChange(visit func(RawChange) error) error {
	if l.each == nil {
		return fault.New(ErrClosed, "the changes of ledger %d can be read only inside the hook", l.Sequence)
	}
	return l.each(func(c overlay.Change) (err error) {
		change := RawChange{Before: bytes.Clone(c.Before), After: bytes.Clone(c.After)}
		if c.Space == kv.Archived {
			change.List = xdr.BucketListTypeHotArchive
		}
		entry := c.After
		if entry == nil {
			entry = c.Before
		}
		if change.Key, err = ledgerkey.AppendRawKey(nil, entry); err != nil {
			return err
		}
		return visit(change)
	})
}

func (p *Sealed) eachChange(visit func(overlay.Change) error) error {
	run, protocol := p.inner().Run()
	return run.Changes(protocol, func(kv.Space, []byte) bool { return true }, visit)
}

func decodeChanges(raw []RawChange, err error) ([]Change, error) {
	if err != nil {
		return nil, err
	}
	decode := func(raw []byte) (entry *xdr.LedgerEntry) {
		if raw != nil {
			entry = new(xdr.LedgerEntry)
			err = errors.Join(err, rawxdr.Decode(raw, entry))
		}
		return entry
	}
	changes := make([]Change, len(raw))
	for i, c := range raw {
		err = rawxdr.Decode(c.Key, &changes[i].Key)
		changes[i].List, changes[i].Before, changes[i].After = c.List, decode(c.Before), decode(c.After)
		if err != nil {
			return nil, rawxdr.NameRawTwin(err, "RawChanges")
		}
	}
	return changes, nil
}
