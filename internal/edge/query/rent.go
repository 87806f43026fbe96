package query

import (
	"context"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/ops"
)

// StateOf lets package ops read a source's ledger, whose protocol is given.
func StateOf(ctx context.Context, source Source, protocol uint32) ops.State {
	return sourceState{protocol, func(key xdr.LedgerKeyView) ([]byte, error) {
		item, err := lookup(ctx, source, key)
		return item.Entry, err
	}}
}

type sourceState struct {
	protocol uint32
	read     func(xdr.LedgerKeyView) ([]byte, error)
}

func (s sourceState) Protocol() uint32 { return s.protocol }

func (s sourceState) Get(key xdr.LedgerKey) (xdr.LedgerEntry, bool, error) {
	raw, err := rawxdr.Append(nil, &key)
	if err != nil {
		return xdr.LedgerEntry{}, false, err
	}
	return rawxdr.Entry(s.read(raw))
}

// A RentBasis is as much of an entry as its rent depends on. For contract data that is only its size and durability, so
// it takes little memory, and can stand for an entry that the SDK cannot hold.
type RentBasis struct {
	code       *xdr.LedgerEntry // nil for contract data
	durability xdr.ContractDataDurability
	// Size is the length of the entry's XDR.
	Size uint32
}

// RentBasisOf takes contract data or code.
func RentBasisOf(entry xdr.LedgerEntryView) (RentBasis, error) {
	basis := RentBasis{Size: uint32(len(entry)), durability: xdr.ContractDataDurabilityPersistent}
	if arm, _ := entryType.At(entry).Field("Data").Arm(); arm == nil || arm.Value != int32(xdr.LedgerEntryTypeContractData) {
		basis.code = new(xdr.LedgerEntry)
		return basis, rawxdr.DecodeNearest(entry, basis.code)
	}
	if IsTemporary(entry) {
		basis.durability = xdr.ContractDataDurabilityTemporary
	}
	return basis, nil
}

// Extension returns an extension that costs what the entry's own would.
func (b RentBasis) Extension(ledgers uint32) ops.Extension {
	if b.code != nil {
		return ops.Extension{Entry: *b.code, Ledgers: ledgers}
	}
	const sizeWithNoBytes = 68 // of the entry below, if its value is an empty string of bytes
	void := xdr.ScVal{Type: xdr.ScValTypeScvVoid}
	owner := xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: new(xdr.ContractId)}
	data := xdr.ContractDataEntry{Contract: owner, Key: void, Durability: b.durability, Val: void}
	if b.Size >= sizeWithNoBytes {
		data.Val = xdr.ScVal{Type: xdr.ScValTypeScvBytes, Bytes: new(make(xdr.ScBytes, b.Size-sizeWithNoBytes))}
	}
	entry := xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeContractData, ContractData: &data}}
	return ops.Extension{Entry: entry, Ledgers: ledgers}
}
