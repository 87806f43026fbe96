package query

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

// briefLength is how much of a value a table shows. It has room for an address inside a vector.
const briefLength = 80

// A Description is a row in words. They hold text from the ledger, so escape them before they reach a terminal.
// Name is whole, and ParseName reads it back. Value may be cut short.
type Description struct{ Type, Name, Value string }

// Describe puts a row briefly. It leaves out the address of the contract that a listing is of, if there is one.
func Describe(row Row, listed *xdr.ContractId) (Description, error) {
	if err := keyType.Check(row.Key); err != nil {
		return Description{}, err
	}
	var d describer
	description := Description{Type: ledgerkey.TypeName(row.Type()), Name: d.name(row, listed)}
	if row.Entry != nil {
		description.Value = d.data(entryType.At(row.Entry).Field("Data"))
	}
	return description, d.err
}

// A describer puts values into words and keeps the first error, so that the wording need not check for any.
type describer struct{ err error }

// name falls back on base64 for the rare key whose words would not read back as that key.
func (d *describer) name(row Row, listed *xdr.ContractId) string {
	_, key := d.arm(keyType.At(row.Key))
	// Every key starts with an address, a hash or a setting's name.
	name, readable := d.text(key.Field(key.Shape().Fields[0].Name)), true
	switch row.Type() {
	case xdr.LedgerEntryTypeTrustline:
		asset := d.asset(key.Field("Asset"))
		parsed, err := parseTrustLineAsset(asset)
		name, readable = name+" "+asset, err == nil && bytes.HasSuffix(row.Key, parsed)
	case xdr.LedgerEntryTypeOffer:
		name += " " + d.text(key.Field("OfferId"))
	case xdr.LedgerEntryTypeData:
		name += " " + strconv.Quote(string(d.bytes(key.Field("DataName"))))
		readable = !isListOfKeys(wordsOf(name))
	case xdr.LedgerEntryTypeContractData:
		name, readable = d.storageName(name, key, listed != nil && isStorageOf(*listed, row.Key))
	}
	if !readable {
		return base64.StdEncoding.EncodeToString(row.Key)
	}
	return name
}

func (d *describer) storageName(owner string, key rawxdr.Value, ownerIsKnown bool) (name string, readable bool) {
	if name = d.whole(key.Field("Key")); isTooDeepToRead(name) {
		return "", false
	}
	switch durability, _ := d.arm(key.Field("Durability")); {
	case xdr.ContractDataDurability(durability) == xdr.ContractDataDurabilityTemporary:
		name += " " + temporaryMark
	case !ownerIsKnown && (!strings.HasPrefix(owner, "C") || isListOfKeys(wordsOf(name))):
		name += " " + persistentMark // without it, this would name an offer, say, or two entries
	}
	if ownerIsKnown {
		return name, len(name) <= maxNameSize
	}
	return owner + " " + name, len(owner)+len(name) < maxNameSize && !isListOfKeys(wordsOf(name))
}

func isTooDeepToRead(storageKey string) bool {
	if strings.Count(storageKey, "[")+strings.Count(storageKey, "{") <= maxKeyDepth {
		return false
	}
	_, err := parseStorageKey(nil, storageKey)
	return err != nil
}

func (d *describer) data(data rawxdr.Value) string {
	switch t, v := d.arm(data); xdr.LedgerEntryType(t) {
	case xdr.LedgerEntryTypeAccount:
		return fmt.Sprintf("%s XLM, sequence %s", d.amount(v.Field("Balance")), d.text(v.Field("SeqNum")))
	case xdr.LedgerEntryTypeTrustline:
		return d.amount(v.Field("Balance"))
	case xdr.LedgerEntryTypeOffer:
		return fmt.Sprintf("%s %s for %s at %s", d.amount(v.Field("Amount")), d.code(v.Field("Selling")), d.code(v.Field("Buying")),
			d.price(v.Field("Price")))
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

// asset names an asset, or what a trust line holds: CODE:ISSUER, a pool's address, or native.
func (d *describer) asset(asset rawxdr.Value) string {
	switch t, v := d.arm(asset); xdr.AssetType(t) {
	case xdr.AssetTypeAssetTypeCreditAlphanum4, xdr.AssetTypeAssetTypeCreditAlphanum12:
		return d.code(asset) + ":" + d.text(v.Field("Issuer"))
	case xdr.AssetTypeAssetTypePoolShare:
		return d.text(v)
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

func (d *describer) amount(v rawxdr.Value) string { return amount.StringFromInt64(d.integer(v)) }

func (d *describer) price(price rawxdr.Value) string {
	return FormatPrice(d.integer(price.Field("N")), d.integer(price.Field("D")))
}

// FormatPrice gives seven decimals as an amount has, and more if the price is so small that those would show too few digits.
func FormatPrice(n, denominator int64) string {
	if denominator == 0 {
		return fmt.Sprint(n, "/0")
	}
	decimals := 7
	for scaled := n * 10_000; scaled > 0 && scaled < denominator; scaled *= 10 {
		decimals++
	}
	return big.NewRat(n, denominator).FloatString(decimals)
}

func (d *describer) integer(v rawxdr.Value) int64 {
	n, err := v.Int()
	d.err = cmp.Or(d.err, err)
	return n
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
