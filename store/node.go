package store

import (
	"context"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// Begin opens the next ledger, whose number must be seq. Only one ledger is open or sealed at a time.
// End it with [Store.Seal] or its own Abort; a crash or Close drops it.
func (s *Store) Begin(seq uint32) (*txn.Ledger, error) {
	opened, err := s.writer().Begin(seq)
	return (*txn.Ledger)(opened), err
}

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
	return s.writer().Upgrade(ledger, newProtocol, settings)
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

// PutRecord creates or replaces one of the node's own records outside any ledger, durably on return: see [txn.Record].
// Any goroutine may call it, between ledgers or during one, but not from a follower's hook. No abort undoes it, and an
// open or sealed ledger reads it at once. If that ledger has written the same key, its own value stands once it commits.
//
// It copies the bytes. A key of more than 4,096 bytes, or a value past [txn.MaxLedgerSize], gives ErrTooLarge.
func (s *Store) PutRecord(key, value []byte) error {
	if value == nil {
		value = []byte{}
	}
	return s.writer().SetRecord(key, value)
}

// DeleteRecord removes a record, if there is one, in the way that PutRecord writes it.
func (s *Store) DeleteRecord(key []byte) error { return s.writer().SetRecord(key, nil) }

// GetRecord returns the durable value of a record, or nil if there is none. The bytes are the caller's.
func (s *Store) GetRecord(key []byte) (value []byte, err error) {
	err = s.writer().Reading(context.Background(), func(_ context.Context, v *version.Version) error {
		value, err = overlay.CommittedRecord(v.View, key)
		return err
	})
	return value, err
}

// A Sealed is a ledger whose hash is known, waiting for its header. Readers do not see it.
type Sealed writer.Sealed

func (p *Sealed) inner() *writer.Sealed { return (*writer.Sealed)(p) }

// Seal ends an open ledger and computes its bucket list hash. It first evicts expired entries and samples the state
// size, as the network does. newProtocol is the protocol in the ledger's header, which is ledger.Protocol() unless the
// ledger upgrades it: see [Store.Upgrade]. A protocol that this release does not know gives ErrUnsupported. If the ledger
// lacks settings that its new protocol needs, or has deleted some, the error names them all and the ledger stays open.
// It also stays open if its new protocol or settings need a call of Upgrade that it has not had.
//
// The sealed ledger is durable on return: after a crash [Store.Pending] has it. After an error the ledger may be open or
// dropped, so call its Abort, which is safe in either case.
func (s *Store) Seal(ctx context.Context, ledger *txn.Ledger, newProtocol uint32) (*Sealed, error) {
	sealed, err := s.writer().Seal(ctx, (*overlay.Ledger)(ledger), newProtocol)
	return (*Sealed)(sealed), err
}

// Pending returns the ledger that is sealed and not yet committed or aborted, such as one from before a crash, or nil.
func (s *Store) Pending() *Sealed { return (*Sealed)(s.writer().Pending()) }

// BucketListHash returns the hash for the ledger's header.
func (p *Sealed) BucketListHash() xdr.Hash { return p.inner().BucketListHash() }

// Evicted returns the keys that sealing evicted, in the order of LedgerCloseMeta's evictedKeys.
// Every call returns the same slice.
func (p *Sealed) Evicted() []xdr.LedgerKey { return p.inner().Evicted() }

// Header returns a header that Commit accepts: the one before, with this ledger's number, protocol, previous hash,
// bucket list hash and skip list, and with no consensus value or result hash. A node fills in the rest.
func (p *Sealed) Header() xdr.LedgerHeader { return p.inner().Header() }

// GetRecord is [Snapshot.GetRecord] for the records as the sealed ledger leaves them. Once the ledger is committed or
// aborted, the error is ErrClosed.
func (p *Sealed) GetRecord(key []byte) (value []byte, err error) {
	err = p.inner().WhileSealed(func() error {
		run, _ := p.inner().Run()
		value, err = run.GetRecord(key)
		return err
	})
	return value, err
}

// Meta returns a LedgerCloseMeta of version 2 from which a follower can close this ledger. header is the one that Commit
// will get, and is checked in the same way. changes are all that the ledger's transactions and upgrades returned, in
// order; the clusters of one stage may come in any order. The result is the caller's.
//
// The store knows no envelopes or results, so the meta lists no transactions. It holds the changes as those of a single
// upgrade, to the header's own protocol, followed by any writes to TTLs that they do not show. A node that has
// envelopes passes nil, and fills in TxSet, TxProcessing and UpgradesProcessing itself.
//
// From protocol 30 a signed header has a close time in milliseconds, which the SDK's types cannot hold. Such a header
// gives ErrUnsupported: use MetaRaw. Commit refuses any header but that of the last meta, since followers would have it.
func (p *Sealed) Meta(header xdr.LedgerHeader, changes xdr.LedgerEntryChanges) (closed xdr.LedgerCloseMeta, err error) {
	return p.inner().Meta(header, changes)
}

// MetaRaw is Meta for the XDR of the header that CommitRaw will get, and of each list of changes, as [txn.Tx.ChangesRaw]
// gives it.
func (p *Sealed) MetaRaw(header xdr.LedgerHeaderView, changes ...xdr.LedgerEntryChangesView) (raw xdr.LedgerCloseMetaView, err error) {
	return p.inner().MetaRaw(header, changes...)
}

// Commit makes the ledger the store's last, durably on return. The header must have the ledger's number, protocol,
// previous hash and bucket list hash; if it does not, the ledger stays sealed, and a wrong hash gives ErrHashMismatch.
func (p *Sealed) Commit(header xdr.LedgerHeader) error {
	return p.inner().Commit(rawxdr.EncodeHeader(header))
}

// CommitRaw is Commit for a LedgerHeader's XDR, which it copies. From protocol 30 a header has a close time in
// milliseconds, which the SDK's types cannot hold.
func (p *Sealed) CommitRaw(header xdr.LedgerHeaderView) error {
	return p.inner().Commit(rawxdr.HashHeader(header))
}

// Abort drops the sealed ledger, durably on return, so that the store can begin it again.
func (p *Sealed) Abort() error { return p.inner().Abort() }
