// Package meta turns LedgerCloseMeta into a ledger's net changes, without decoding its entries, envelopes or events.
package meta

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A Ledger is what closing needs from one LedgerCloseMeta. The zero value is ready for Parse, and can be reused.
type Ledger struct {
	Header rawxdr.Header
	// Evicted holds the raw keys that the meta lists as evicted.
	Evicted [][]byte

	// Where the transaction set and each transaction's result lie in the meta.
	set     span
	results []span

	changes []change
	order   []sortKey
	slots   []int  // a hash table of positions in order, counted from one
	arena   []byte // the changes' keys and bodies
}

// A phase says when in the ledger a change happened. The meta lists changes by transaction, but all fees are charged
// before any transaction runs, and all refunds paid after the last.
type phase uint8

const (
	phaseFees       phase = iota
	phaseSequential       // also what parallel transactions do before their operations
	phaseParallel
	phaseRefunds
	phaseUpgrades
)

// A change's ordered key is arena[key:body], and its entry or raw key arena[body:end].
type change struct {
	key, body, end int
	next           int // the next change to the same key, if there is one
	kind           xdr.LedgerEntryChangeType
	phase          phase
}

type parser struct {
	cursor
	*Ledger

	headerErr    error
	laterVersion string // of a meta that is laid out in a way that is not known
}

// Parse replaces the ledger's content with that of raw, which it does not keep.
func (l *Ledger) Parse(raw []byte) error {
	*l = Ledger{results: l.results[:0], changes: l.changes[:0], order: l.order[:0], slots: l.slots, arena: l.arena[:0]}
	p := parser{cursor: cursor{raw: raw}, Ledger: l}
	if p.ledger(); p.err == nil && p.pos != len(raw) {
		p.fail(errors.New("bytes follow its end"))
	}
	if p.err != nil {
		return p.explain()
	}
	l.sort()
	return nil
}

// explain tells a ledger from the future apart from a malformed one.
func (p *parser) explain() error {
	ledger, version := p.Header.Ledger(), p.Header.Protocol()
	switch {
	case version > protocol.Latest && ledger != 0:
		return protocol.RefuseNewer(ledger, version, "its meta has XDR that is not known")
	case ledger != 0 && p.laterVersion == "":
		return fmt.Errorf("the meta of ledger %d is malformed %w", ledger, p.err)
	case p.laterVersion != "":
		return fault.New(fault.ErrUnsupported, "its meta has %s, which is from after protocol %d, the newest that this ledgerstore knows; upgrade ledgerstore",
			p.laterVersion, protocol.Latest)
	case errors.Is(p.headerErr, fault.ErrUnsupported):
		return p.headerErr
	default:
		return fmt.Errorf("not a LedgerCloseMeta: %w", p.err)
	}
}

// readHeader reads up to the end of the header, and returns the meta's version.
func (p *parser) readHeader() uint32 {
	// A file of something else is unlikely to start with a number just past the last version.
	const lastVersion, plausible = 2, 16
	version := p.version("LedgerCloseMeta", 0, plausible)
	if version >= 1 {
		peek := p.cursor
		if ext := peek.uint32(); ext > 1 && ext <= plausible {
			p.laterVersion = fmt.Sprintf("extension %d", ext)
		}
		p.take(ledgerCloseMetaExtType)
	}
	rest := p.raw[p.pos:]
	if entry := p.take(ledgerHeaderHistoryEntryType); entry != nil {
		rest = entry
	}
	// Even a header that cannot be measured may name its protocol.
	if p.Header, p.headerErr = protocol.ParseHeader(rest); p.headerErr != nil {
		p.fail(p.headerErr)
	}
	if version > lastVersion {
		p.laterVersion = fmt.Sprintf("version %d", version)
		p.fail(rawxdr.ErrUnknownArm)
	}
	return version
}

func (p *parser) ledger() {
	version := p.readHeader()
	var parallel int
	if p.set.start = p.pos; version == 0 {
		p.take(transactionSetType)
	} else {
		parallel = p.countParallel()
	}
	p.set.end = p.pos
	peek := p.cursor
	firstParallel := int(peek.uint32()) - parallel
	for i := range p.each {
		p.transaction(version, i >= firstParallel)
	}
	for range p.each {
		p.take(ledgerUpgradeType)
		p.readChanges(phaseUpgrades)
	}
	p.skipAll(scpHistoryEntryType)
	if version == 0 {
		return
	}
	p.take(uint64Type)
	for range p.each {
		p.Evicted = append(p.Evicted, bytes.Clone(p.take(ledgerKeyType)))
	}
	if version == 1 {
		p.skipAll(ledgerEntryType)
	}
}

// countParallel skips a GeneralizedTransactionSet, and returns how many of its transactions run in stages.
func (p *parser) countParallel() (n int) {
	p.version("GeneralizedTransactionSet", 1, 1)
	p.take(hashType)
	for range p.each {
		if p.version("TransactionPhase", 0, 1) == 0 {
			p.skipAll(txSetComponentType)
			continue
		}
		if p.present() {
			p.take(int64Type) // the base fee
		}
		for range p.each { // stages
			for range p.each { // clusters
				n += p.skipAll(transactionEnvelopeType)
			}
		}
	}
	return n
}

func (p *parser) transaction(ledgerVersion uint32, parallel bool) {
	if ledgerVersion >= 2 {
		p.take(extensionPointType)
	}
	start := p.pos
	p.take(transactionResultPairType)
	p.results = append(p.results, span{start, p.pos})
	p.readChanges(phaseFees)
	if parallel {
		p.transactionMeta(phaseParallel)
	} else {
		p.transactionMeta(phaseSequential)
	}
	if ledgerVersion >= 2 {
		p.readChanges(phaseRefunds)
	}
}

func (p *parser) transactionMeta(operations phase) {
	version := p.version("TransactionMeta", 0, 4)
	if version >= 3 {
		p.take(extensionPointType)
	}
	if version >= 1 {
		p.readChanges(phaseSequential)
	}
	for range p.each {
		if version < 4 {
			p.readChanges(operations)
			continue
		}
		p.take(extensionPointType)
		p.readChanges(operations)
		p.skipAll(contractEventType)
	}
	if version >= 2 {
		p.readChanges(operations)
	}
	switch version {
	case 3:
		if p.present() {
			p.take(sorobanTransactionMetaType)
		}
	case 4:
		if p.present() {
			p.take(sorobanTransactionMetaV2Type)
		}
		p.skipAll(transactionEventType)
		p.skipAll(diagnosticEventType)
	}
}

func (p *parser) readChanges(when phase) {
	for range p.each {
		c := change{key: len(p.arena), phase: when}
		c.kind = xdr.LedgerEntryChangeType(p.version("LedgerEntryChange", 0, uint32(xdr.LedgerEntryChangeTypeLedgerEntryRestored)))
		var body []byte
		var err error
		if c.kind == xdr.LedgerEntryChangeTypeLedgerEntryRemoved {
			body = p.take(ledgerKeyType)
			p.arena, err = ledgerkey.AppendKey(p.arena, body)
		} else {
			body = p.take(ledgerEntryType)
			p.arena, err = ledgerkey.AppendEntryKey(p.arena, body)
		}
		if err != nil {
			p.fail(err)
			return
		}
		c.body = len(p.arena)
		// Of a pre-image, Net needs only to know that the entry existed. The exception is a TTL, whose value it compares.
		if c.kind != xdr.LedgerEntryChangeTypeLedgerEntryState || ledgerkey.Type(p.arena[c.key:]) == xdr.LedgerEntryTypeTtl {
			p.arena = append(p.arena, body...)
		}
		c.end = len(p.arena)
		p.changes = append(p.changes, c)
	}
}
