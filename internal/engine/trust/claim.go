package trust

import (
	"crypto/ed25519"
	"encoding/binary"
	"sync"

	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
)

// A Claim is what one ledger's header and transaction set say of the ledger before. It is safe for concurrent use.
type Claim struct {
	header  rawxdr.Header
	digests meta.Digests
	signer  Key
	// signed checks the signature the first time that it is asked, since a later ledger may make that needless.
	signed func() bool
}

// Examine returns the claim of a ledger of a network.
func Examine(passphrase string, header rawxdr.Header, digests meta.Digests) *Claim {
	c := &Claim{header: header, digests: digests, signed: sync.OnceValue(func() bool { return IsSigned(passphrase, header) })}
	if signature := header.Header.ScpValue.Ext.LcValueSignature; signature != nil {
		c.signer = Key(*signature.NodeId.Ed25519)
	}
	return c
}

// IsSigned reports whether a header holds a valid signature for a network, whoever made it.
func IsSigned(passphrase string, header rawxdr.Header) bool {
	value := header.Header.ScpValue
	signature, set := value.Ext.LcValueSignature, value.TxSetHash
	if dropped := value.Ext.ProposedValue; dropped != nil {
		signature, set = &dropped.LcValueSignature, dropped.TxSetHash
	}
	if signature == nil {
		return false
	}
	id := network.ID(passphrase)
	message := binary.BigEndian.AppendUint32(id[:], uint32(xdr.EnvelopeTypeEnvelopeTypeScpvalue))
	message = binary.BigEndian.AppendUint64(append(message, set[:]...), uint64(value.CloseTime))
	if milliseconds, has := header.Milliseconds(); has {
		message = binary.BigEndian.AppendUint64(message, milliseconds)
	}
	return ed25519.Verify(signature.NodeId.Ed25519[:], message, signature.Signature)
}

// Holds reports whether the signer really proposed the ledger's set, and so had the parent that the set names.
// A header whose validators dropped the set never holds: its signature covers a set that nobody has.
func (c *Claim) Holds() bool {
	return c.signer != Key{} && c.digests.Set == c.header.Header.ScpValue.TxSetHash && c.signed()
}

// Voucher returns the signer, if that is listed and the claim holds.
func (c *Claim) Voucher(list *List) (Validator, bool) {
	signer := Validator{c.signer, list.organisationOf(c.signer)}
	return signer, signer.Organisation != "" && c.Holds()
}

// CheckParent gives ErrUnvouched if a listed validator shows that the ledger before has another hash than parent.
func (c *Claim) CheckParent(list *List, parent xdr.Hash) error {
	if c.digests.Parent == parent {
		return nil
	}
	if voucher, listed := c.Voucher(list); listed {
		return fault.New(fault.ErrUnvouched, "the validator %v of %s signed ledger %d as following a ledger with hash %x, but the ledger that came before it has hash %x",
			voucher.Key, voucher.Organisation, c.header.Ledger(), c.digests.Parent, parent)
	}
	return nil
}

// CheckResults refuses a ledger whose results are not those that its header names.
func (c *Claim) CheckResults() error {
	return c.check("result", c.header.Header.TxSetResultHash, c.digests.Results)
}

// CheckSet refuses a ledger whose transactions are not those that its header names.
func (c *Claim) CheckSet() error {
	if c.header.Header.ScpValue.Ext.ProposedValue != nil && c.digests.SetIsEmpty {
		return nil // the validators dropped the set, and the header names none
	}
	return c.check("transaction set", c.header.Header.ScpValue.TxSetHash, c.digests.Set)
}

func (c *Claim) check(what string, named, computed xdr.Hash) error {
	if named == computed {
		return nil
	}
	return fault.New(fault.ErrWrongLedger, "ledger %d: its header has %s hash %x but its meta gives %x, so it is not committed", c.header.Ledger(), what, named, computed)
}
