package txn

import (
	"bytes"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/overlay"
	"github.com/ledgerstore/ledgerstore/internal/protocol"
	"github.com/ledgerstore/ledgerstore/internal/rawentry"
	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
)

// changesOf derives a transaction's change records from its batch, so whatever is rolled back leaves none.
func changesOf(tx *overlay.Tx) (xdr.LedgerEntryChanges, error) {
	touches, err := tx.Touches()
	if len(touches) == 0 {
		return nil, err
	}
	log := changeLog{
		ledger:  tx.Sequence(),
		changes: make(xdr.LedgerEntryChanges, 0, 2*len(touches)),
		entries: make([]xdr.LedgerEntry, 0, 2*len(touches)),
	}
	for _, touch := range touches {
		if touch.Restored != nil && tx.Protocol() >= protocol.HotArchive {
			log.restoration(log.withBump(touch))
		} else {
			log.change(log.withBump(touch))
		}
	}
	return log.changes, log.err
}

type changeLog struct {
	ledger  uint32
	changes xdr.LedgerEntryChanges
	entries []xdr.LedgerEntry // one allocation for what the changes point to
	err     error
}

// withBump shows a reported bump as a write, although later transactions do not see it yet.
func (c *changeLog) withBump(t overlay.Touch) overlay.Touch {
	if t.Bump != 0 && t.After != nil && t.Bump > rawentry.LiveUntil(t.After) {
		t.After, t.Written = rawentry.NewTTL(ledgerkey.KeyHash(t.Key), t.Bump, c.ledger), true
	}
	return t
}

func (c *changeLog) change(t overlay.Touch) {
	if t.Silent != nil && t.Before != nil {
		t.Before, t.Written = t.Silent, !bytes.Equal(t.Silent, t.After)
	}
	switch {
	case !t.Written:
	case t.Before != nil:
		c.add(xdr.LedgerEntryChangeTypeLedgerEntryState, t.Before)
		c.outcome(t.Before, t.After)
	case t.After != nil:
		c.add(xdr.LedgerEntryChangeTypeLedgerEntryCreated, t.After)
	}
}

// restoration follows stellar-core's processOpLedgerEntryChanges: RESTORED takes the place of STATE or CREATED.
func (c *changeLog) restoration(t overlay.Touch) {
	if t.After != nil && rawentry.SameContent(t.After, t.Restored) {
		c.add(xdr.LedgerEntryChangeTypeLedgerEntryRestored, t.After)
		return
	}
	if t.Before != nil {
		t.Restored = bytes.Clone(t.Before) // for a TTL, stellar-core then shows the expired value
	}
	c.add(xdr.LedgerEntryChangeTypeLedgerEntryRestored, rawentry.Stamp(t.Restored, c.ledger))
	c.outcome(t.Restored, t.After)
}

func (c *changeLog) outcome(before, after []byte) {
	if after != nil {
		c.add(xdr.LedgerEntryChangeTypeLedgerEntryUpdated, after)
		return
	}
	removed := xdr.LedgerEntryChange{Type: xdr.LedgerEntryChangeTypeLedgerEntryRemoved, Removed: new(xdr.LedgerKey)}
	rawKey, err := ledgerkey.AppendRawKey(nil, before)
	c.err = errors.Join(c.err, err, xdrcodec.Decode(rawKey, removed.Removed))
	c.changes = append(c.changes, removed)
}

func (c *changeLog) add(kind xdr.LedgerEntryChangeType, raw []byte) {
	c.entries = append(c.entries, xdr.LedgerEntry{})
	entry := &c.entries[len(c.entries)-1]
	if err := xdrcodec.Decode(raw, entry); err != nil {
		c.err = err
	}
	change := xdr.LedgerEntryChange{Type: kind}
	switch kind {
	case xdr.LedgerEntryChangeTypeLedgerEntryState:
		change.State = entry
	case xdr.LedgerEntryChangeTypeLedgerEntryCreated:
		change.Created = entry
	case xdr.LedgerEntryChangeTypeLedgerEntryRestored:
		change.Restored = entry
	default:
		change.Updated = entry
	}
	c.changes = append(c.changes, change)
}
