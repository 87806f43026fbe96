package query

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

// briefLength leaves room for an address inside a vector, the usual key of a balance.
const briefLength = 80

// A Description is a row in words. They hold text from the ledger, so escape them before they reach a terminal.
type Description struct{ Type, Name, Value string }

// Describe puts a row briefly. It leaves out the address of the contract that a listing is of, if there is one.
func Describe(row Row, listed *xdr.ContractId) (Description, error) {
	ordered, err := ledgerkey.AppendKey(nil, row.Key)
	if err != nil {
		return Description{}, err
	}
	var d describer
	_, key := d.arm(keyType.At(row.Key))
	description := Description{Type: ledgerkey.TypeName(ledgerkey.Type(ordered))}
	if ledgerkey.Type(ordered) == xdr.LedgerEntryTypeContractData {
		description.Name = d.storageKey(ordered, key, listed)
	} else {
		description.Name = d.key(ledgerkey.Type(ordered), key)
	}
	if row.Entry != nil {
		description.Value = d.data(entryType.At(row.Entry).Field("Data"))
	}
	return description, d.err
}

// A describer puts values into words and keeps the first error, so that the wording need not check for any.
type describer struct{ err error }

func (d *describer) storageKey(ordered []byte, key rawxdr.Value, listed *xdr.ContractId) string {
	name := d.brief(key.Field("Key"))
	if ledgerkey.IsTemporary(ordered) {
		name += " (temporary)"
	}
	if listed != nil && bytes.HasPrefix(ordered, ledgerkey.ContractPrefix(*listed)) {
		return name
	}
	return d.text(key.Field("Contract")) + " " + name
}

func (d *describer) key(t xdr.LedgerEntryType, key rawxdr.Value) string {
	if d.err != nil {
		return ""
	}
	// Every key starts with an address, a hash or a setting's name.
	first := d.text(key.Field(key.Shape().Fields[0].Name))
	switch t {
	case xdr.LedgerEntryTypeTrustline:
		return first + " " + d.asset(key.Field("Asset"))
	case xdr.LedgerEntryTypeOffer:
		return first + " " + d.text(key.Field("OfferId"))
	case xdr.LedgerEntryTypeData:
		return fmt.Sprintf("%s %q", first, d.bytes(key.Field("DataName")))
	default:
		return first
	}
}

func (d *describer) data(data rawxdr.Value) string {
	switch t, v := d.arm(data); xdr.LedgerEntryType(t) {
	case xdr.LedgerEntryTypeAccount:
		return fmt.Sprintf("%s XLM, sequence %s", d.amount(v.Field("Balance")), d.text(v.Field("SeqNum")))
	case xdr.LedgerEntryTypeTrustline:
		return d.amount(v.Field("Balance"))
	case xdr.LedgerEntryTypeOffer:
		return fmt.Sprintf("%s %s for %s at %s/%s", d.amount(v.Field("Amount")), d.code(v.Field("Selling")), d.code(v.Field("Buying")),
			d.text(v.Field("Price", "N")), d.text(v.Field("Price", "D")))
	case xdr.LedgerEntryTypeData:
		return shorten(strconv.Quote(string(d.bytes(v.Field("DataValue")))), briefLength)
	case xdr.LedgerEntryTypeClaimableBalance:
		return d.amount(v.Field("Amount")) + " " + d.code(v.Field("Asset"))
	case xdr.LedgerEntryTypeLiquidityPool:
		pool := v.Field("Body", "ConstantProduct")
		return fmt.Sprintf("%s %s, %s %s", d.amount(pool.Field("ReserveA")), d.code(pool.Field("Params", "AssetA")),
			d.amount(pool.Field("ReserveB")), d.code(pool.Field("Params", "AssetB")))
	case xdr.LedgerEntryTypeContractData:
		return d.brief(v.Field("Val"))
	case xdr.LedgerEntryTypeContractCode:
		return fmt.Sprintf("%d bytes of Wasm", len(d.bytes(v.Field("Code"))))
	case xdr.LedgerEntryTypeConfigSetting:
		_, setting := d.arm(v)
		return shorten(d.text(setting), briefLength)
	case xdr.LedgerEntryTypeTtl:
		return "live until " + d.text(v.Field("LiveUntilLedgerSeq"))
	default:
		return ""
	}
}

// asset names what a trust line holds.
func (d *describer) asset(asset rawxdr.Value) string {
	switch t, v := d.arm(asset); xdr.AssetType(t) {
	case xdr.AssetTypeAssetTypeCreditAlphanum4, xdr.AssetTypeAssetTypeCreditAlphanum12:
		return d.code(asset) + ":" + d.text(v.Field("Issuer"))
	case xdr.AssetTypeAssetTypePoolShare:
		return fmt.Sprintf("pool %x", d.bytes(v))
	default:
		return d.text(asset)
	}
}

func (d *describer) code(asset rawxdr.Value) string {
	t, v := d.arm(asset)
	if xdr.AssetType(t) == xdr.AssetTypeAssetTypeNative {
		return "XLM"
	}
	return strings.TrimRight(string(d.bytes(v.Field("AssetCode"))), "\x00")
}

func (d *describer) amount(v rawxdr.Value) string {
	stroops, err := v.Int()
	d.err = cmp.Or(d.err, err)
	return amount.StringFromInt64(stroops)
}

func (d *describer) text(v rawxdr.Value) string {
	text, err := xdrjson.Text(v)
	d.err = cmp.Or(d.err, err)
	return text
}

func (d *describer) bytes(v rawxdr.Value) []byte {
	contents, err := v.Bytes()
	d.err = cmp.Or(d.err, err)
	return contents
}

// arm returns a union's discriminant and body. The discriminant is -1 after a failure.
func (d *describer) arm(union rawxdr.Value) (int32, rawxdr.Value) {
	arm, body := union.Arm()
	if arm == nil {
		_, err := body.Raw()
		d.err = cmp.Or(d.err, err)
		return -1, body
	}
	return arm.Value, body
}
