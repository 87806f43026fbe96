// Package meta turns LedgerCloseMeta into a ledger's net changes, without decoding its entries, envelopes or events.
package meta

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/protocol"
	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
)

// A Ledger is what closing needs from one LedgerCloseMeta. The zero value is ready for Parse, and can be reused.
type Ledger struct {
	Header xdrcodec.Header
	// Evicted holds the raw keys that the meta lists as evicted.
	Evicted [][]byte

	changes []change
	order   []sortKey
	arena   []byte // the changes' keys and bodies
}

// A phase orders changes that the meta does not list in the order they happened.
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
	kind           xdr.LedgerEntryChangeType
	phase          phase
}

type parser struct {
	cursor
	*Ledger
}

// Parse replaces the ledger's content with that of raw, which it does not keep.
func (l *Ledger) Parse(raw []byte) error {
	*l = Ledger{changes: l.changes[:0], order: l.order[:0], arena: l.arena[:0]}
	p := parser{cursor{raw: raw}, l}
	if p.ledger(); p.err == nil && p.pos != len(raw) {
		p.fail(errors.New("bytes follow its end"))
	}
	switch {
	case p.err == nil:
		l.sort()
		return nil
	case l.Header.Header.LedgerSeq == 0:
		return fmt.Errorf("not a LedgerCloseMeta: %w", p.err)
	case l.Header.Header.LedgerVersion > protocol.Latest:
		return protocol.RefuseNewer(uint32(l.Header.Header.LedgerSeq), uint32(l.Header.Header.LedgerVersion))
	default:
		return fmt.Errorf("the meta of ledger %d is malformed %w", l.Header.Header.LedgerSeq, p.err)
	}
}

func (p *parser) ledger() {
	version := p.version("LedgerCloseMeta", 0, 2)
	if version >= 1 {
		take[xdr.LedgerCloseMetaExtView](&p.cursor)
	}
	if header := take[xdr.LedgerHeaderHistoryEntryView](&p.cursor); p.err == nil {
		var err error
		if p.Header, err = xdrcodec.ParseHeader(header); err != nil {
			p.fail(err)
		}
	}
	var parallel int
	if version == 0 {
		take[xdr.TransactionSetView](&p.cursor)
	} else {
		parallel = p.countParallel()
	}
	peek := p.cursor
	firstParallel := int(peek.uint32()) - parallel
	for i := range p.each {
		p.transaction(version, i >= firstParallel)
	}
	for range p.each {
		take[xdr.LedgerUpgradeView](&p.cursor)
		p.readChanges(phaseUpgrades)
	}
	skipAll[xdr.ScpHistoryEntryView](&p.cursor)
	if version == 0 {
		return
	}
	take[xdr.Uint64View](&p.cursor)
	for range p.each {
		p.Evicted = append(p.Evicted, bytes.Clone(take[xdr.LedgerKeyView](&p.cursor)))
	}
	if version == 1 {
		skipAll[xdr.LedgerEntryView](&p.cursor)
	}
}

// countParallel skips a GeneralizedTransactionSet, and returns how many of its transactions run in stages.
func (p *parser) countParallel() (n int) {
	p.version("GeneralizedTransactionSet", 1, 1)
	take[xdr.HashView](&p.cursor)
	for range p.each {
		if p.version("TransactionPhase", 0, 1) == 0 {
			skipAll[xdr.TxSetComponentView](&p.cursor)
			continue
		}
		take[xdr.ParallelTxsComponentBaseFeeOptView](&p.cursor)
		for range p.each { // stages
			for range p.each { // clusters
				n += skipAll[xdr.TransactionEnvelopeView](&p.cursor)
			}
		}
	}
	return n
}

func (p *parser) transaction(ledgerVersion uint32, parallel bool) {
	if ledgerVersion >= 2 {
		take[xdr.ExtensionPointView](&p.cursor)
	}
	take[xdr.TransactionResultPairView](&p.cursor)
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
		take[xdr.ExtensionPointView](&p.cursor)
	}
	if version >= 1 {
		p.readChanges(phaseSequential)
	}
	for range p.each {
		if version < 4 {
			p.readChanges(operations)
			continue
		}
		take[xdr.ExtensionPointView](&p.cursor)
		p.readChanges(operations)
		skipAll[xdr.ContractEventView](&p.cursor)
	}
	if version >= 2 {
		p.readChanges(operations)
	}
	switch version {
	case 3:
		take[xdr.TransactionMetaV3SorobanMetaOptView](&p.cursor)
	case 4:
		take[xdr.TransactionMetaV4SorobanMetaOptView](&p.cursor)
		skipAll[xdr.TransactionEventView](&p.cursor)
		skipAll[xdr.DiagnosticEventView](&p.cursor)
	}
}

func (p *parser) readChanges(when phase) {
	for range p.each {
		c := change{key: len(p.arena), phase: when}
		c.kind = xdr.LedgerEntryChangeType(p.version("LedgerEntryChange", 0, uint32(xdr.LedgerEntryChangeTypeLedgerEntryRestored)))
		var body []byte
		var err error
		if c.kind == xdr.LedgerEntryChangeTypeLedgerEntryRemoved {
			body = take[xdr.LedgerKeyView](&p.cursor)
			p.arena, err = ledgerkey.AppendKey(p.arena, body)
		} else {
			body = take[xdr.LedgerEntryView](&p.cursor)
			p.arena, err = ledgerkey.AppendEntryKey(p.arena, body)
		}
		if err != nil {
			p.fail(err)
			return
		}
		c.body = len(p.arena)
		// A pre-image tells that its entry exists. Only a TTL's value matters too.
		if c.kind != xdr.LedgerEntryChangeTypeLedgerEntryState || ledgerkey.Type(p.arena[c.key:]) == xdr.LedgerEntryTypeTtl {
			p.arena = append(p.arena, body...)
		}
		c.end = len(p.arena)
		p.changes = append(p.changes, c)
	}
}
