package txn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// changesOf returns the change records of a transaction or a savepoint, in key order.
func changesOf(tx *overlay.Tx) (changeLog, error) {
	touches, err := tx.Touches()
	log := changeLog{ledger: tx.Sequence(), changes: make([]change, 0, 2*len(touches))}
	for _, touch := range touches {
		if tx.ShowsRestored(touch) {
			log.restoration(touch)
		} else {
			log.change(touch)
		}
	}
	return log, errors.Join(err, log.err)
}

type changeLog struct {
	ledger  uint32
	changes []change
	err     error
}

// A change is a LedgerEntryChange whose entry or key is still XDR.
type change struct {
	kind xdr.LedgerEntryChangeType
	body []byte
}

func (c *changeLog) change(t overlay.Touch) {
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
	if t.After != nil && rawxdr.SameContent(t.After, t.Restored) {
		c.add(xdr.LedgerEntryChangeTypeLedgerEntryRestored, t.After)
		return
	}
	if t.Before != nil {
		t.Restored = t.Before // for a TTL, stellar-core then shows the expired value
	}
	c.add(xdr.LedgerEntryChangeTypeLedgerEntryRestored, rawxdr.Stamp(bytes.Clone(t.Restored), c.ledger))
	c.outcome(t.Restored, t.After)
}

func (c *changeLog) outcome(before, after []byte) {
	if after != nil {
		c.add(xdr.LedgerEntryChangeTypeLedgerEntryUpdated, after)
		return
	}
	rawKey, err := ledgerkey.AppendRawKey(nil, before)
	c.err = errors.Join(c.err, err)
	c.add(xdr.LedgerEntryChangeTypeLedgerEntryRemoved, rawKey)
}

func (c *changeLog) add(kind xdr.LedgerEntryChangeType, body []byte) {
	c.changes = append(c.changes, change{kind, body})
}

func (c *changeLog) encode() xdr.LedgerEntryChangesView {
	raw := binary.BigEndian.AppendUint32(nil, uint32(len(c.changes)))
	for _, change := range c.changes {
		raw = append(binary.BigEndian.AppendUint32(raw, uint32(change.kind)), change.body...)
	}
	return raw
}

func (c *changeLog) decode() (xdr.LedgerEntryChanges, error) {
	if len(c.changes) == 0 {
		return nil, nil
	}
	decoded := make(xdr.LedgerEntryChanges, len(c.changes))
	entries := make([]xdr.LedgerEntry, len(c.changes)) // one allocation for what the changes point to
	for i, change := range c.changes {
		var body xdr.DecoderFrom = &entries[i]
		switch decoded[i].Type = change.kind; change.kind {
		case xdr.LedgerEntryChangeTypeLedgerEntryState:
			decoded[i].State = &entries[i]
		case xdr.LedgerEntryChangeTypeLedgerEntryCreated:
			decoded[i].Created = &entries[i]
		case xdr.LedgerEntryChangeTypeLedgerEntryRestored:
			decoded[i].Restored = &entries[i]
		case xdr.LedgerEntryChangeTypeLedgerEntryUpdated:
			decoded[i].Updated = &entries[i]
		default:
			decoded[i].Removed = new(xdr.LedgerKey)
			body = decoded[i].Removed
		}
		if err := rawxdr.Decode(change.body, body); err != nil {
			return nil, fmt.Errorf("ledger %d: a transaction's changes: %w", c.ledger, rawxdr.NameRawTwin(err, "Tx.ChangesRaw"))
		}
	}
	return decoded, nil
}
