package query

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

// A csvColumn takes one cell from the body of an entry: show puts the field at path into words.
type csvColumn struct {
	heading string
	show    func(*describer, rawxdr.Value) string
	path    []string
}

func column(heading string, show func(*describer, rawxdr.Value) string, path ...string) csvColumn {
	return csvColumn{heading, show, path}
}

var (
	asIs     = (*describer).text
	asAmount = (*describer).amount
	asString = func(d *describer, v rawxdr.Value) string { return keptAsText(string(d.bytes(v))) }
	asAsset  = func(d *describer, v rawxdr.Value) string { return assetCell(d.asset(v)) }
	asHex    = func(d *describer, v rawxdr.Value) string { return "0x" + hex.EncodeToString(d.bytes(v)) }
	asSize   = func(d *describer, v rawxdr.Value) string { return fmt.Sprint(len(d.bytes(v))) }
	asJSON   = func(d *describer, v rawxdr.Value) string { _, body := d.arm(v); return d.text(body) }
)

// asValue leaves a contract's numbers as numbers.
func asValue(d *describer, v rawxdr.Value) string {
	text := d.whole(v)
	if integerLike.MatchString(text) {
		return text
	}
	// A semicolon occurs only in quotes, where an escape guards it and still reads back.
	return keptAsText(afterSemicolon.ReplaceAllString(text, `\u003b$1`))
}

// asStorageKey falls back on base64 for a key that is too deep to read back from words.
func asStorageKey(d *describer, v rawxdr.Value) string {
	text := asValue(d, v)
	if raw, err := v.Raw(); err == nil && isTooDeepToRead(text) {
		return base64.StdEncoding.EncodeToString(raw)
	}
	return text
}

// asLiability shows a field of an extension that older entries do not have.
func asLiability(d *describer, v rawxdr.Value) string {
	if v.Shape() == nil {
		return "0.0000000"
	}
	return d.amount(v)
}

func asThreshold(i int) func(*describer, rawxdr.Value) string {
	return func(d *describer, v rawxdr.Value) string {
		if thresholds := d.bytes(v); i < len(thresholds) {
			return fmt.Sprint(thresholds[i])
		}
		return ""
	}
}

// asList joins what show makes of each item of a list.
func asList(show func(*describer, rawxdr.Value) string) func(*describer, rawxdr.Value) string {
	return func(d *describer, list rawxdr.Value) string {
		var items []string
		for item := range list.Items() {
			items = append(items, show(d, item))
		}
		return strings.Join(items, " ")
	}
}

var (
	buyingLiabilities  = column("buying_liabilities", asLiability, "Ext", "V1", "Liabilities", "Buying")
	sellingLiabilities = column("selling_liabilities", asLiability, "Ext", "V1", "Liabilities", "Selling")
)

// csvColumns are a promise to users, as JSON fields are.
var csvColumns = map[xdr.LedgerEntryType][]csvColumn{
	xdr.LedgerEntryTypeAccount: {
		column("account", asIs, "AccountId"), column("balance", asAmount, "Balance"), buyingLiabilities, sellingLiabilities,
		column("sequence", asIs, "SeqNum"), column("subentries", asIs, "NumSubEntries"), column("flags", asIs, "Flags"),
		column("home_domain", asString, "HomeDomain"), column("master_weight", asThreshold(0), "Thresholds"),
		column("low_threshold", asThreshold(1), "Thresholds"), column("medium_threshold", asThreshold(2), "Thresholds"),
		column("high_threshold", asThreshold(3), "Thresholds"),
		column("signers", asList(func(d *describer, v rawxdr.Value) string {
			return d.text(v.Field("Key")) + ":" + d.text(v.Field("Weight"))
		}), "Signers"),
	},
	xdr.LedgerEntryTypeTrustline: {
		column("account", asIs, "AccountId"), column("asset", asAsset, "Asset"), column("balance", asAmount, "Balance"),
		column("limit", asAmount, "Limit"), buyingLiabilities, sellingLiabilities, column("flags", asIs, "Flags"),
	},
	xdr.LedgerEntryTypeOffer: {
		column("seller", asIs, "SellerId"), column("offer_id", asIs, "OfferId"), column("selling", asAsset, "Selling"),
		column("buying", asAsset, "Buying"), column("amount", asAmount, "Amount"), column("price", (*describer).price, "Price"),
		column("price_n", asIs, "Price", "N"), column("price_d", asIs, "Price", "D"), column("flags", asIs, "Flags"),
	},
	xdr.LedgerEntryTypeData: {
		column("account", asIs, "AccountId"), column("name", asString, "DataName"), column("value", asString, "DataValue"),
		column("value_hex", asHex, "DataValue"),
	},
	xdr.LedgerEntryTypeClaimableBalance: {
		column("balance_id", asIs, "BalanceId"), column("asset", asAsset, "Asset"), column("amount", asAmount, "Amount"),
		column("claimants", asList(func(d *describer, v rawxdr.Value) string { return d.text(v.Field("V0", "Destination")) }), "Claimants"),
	},
	xdr.LedgerEntryTypeLiquidityPool: {
		column("pool_id", asIs, "LiquidityPoolId"),
		column("asset_a", asAsset, "Body", "ConstantProduct", "Params", "AssetA"), column("reserve_a", asAmount, "Body", "ConstantProduct", "ReserveA"),
		column("asset_b", asAsset, "Body", "ConstantProduct", "Params", "AssetB"), column("reserve_b", asAmount, "Body", "ConstantProduct", "ReserveB"),
		column("fee_bps", asIs, "Body", "ConstantProduct", "Params", "Fee"), column("shares", asAmount, "Body", "ConstantProduct", "TotalPoolShares"),
		column("trustlines", asIs, "Body", "ConstantProduct", "PoolSharesTrustLineCount"),
	},
	xdr.LedgerEntryTypeContractData: {
		column("contract", asIs, "Contract"), column("storage_key", asStorageKey, "Key"), column("durability", asIs, "Durability"), column("value", asValue, "Val"),
	},
	xdr.LedgerEntryTypeContractCode:  {column("hash", asIs, "Hash"), column("bytes", asSize, "Code")},
	xdr.LedgerEntryTypeConfigSetting: {column("setting", (*describer).armName), column("value", asJSON)},
	xdr.LedgerEntryTypeTtl:           {column("key_hash", asIs, "KeyHash"), column("live_until", asIs, "LiveUntilLedgerSeq")},
}

// harmless matches the text that a spreadsheet leaves alone. It would run =1+1, and convert 007, TRUE and MAR1.
var (
	harmless  = regexp.MustCompile(`^([\pL\[{"]|0x|$)`)
	converted = regexp.MustCompile(`^(?i)(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*\d[-/.,\d ]*)$`)
)

// keptAsText escapes text from the ledger, and puts an apostrophe before it if a spreadsheet would not take it for text.
func keptAsText(text string) string {
	// Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
	text = afterSemicolon.ReplaceAllString(table.Printable(text), ";'$1")
	if !harmless.MatchString(text) || converted.MatchString(text) {
		return "'" + text
	}
	return text
}

var afterSemicolon = regexp.MustCompile(`;([ "]*[-=+@])`)

// unguarded undoes keptAsText.
func unguarded(cell string) string {
	text := strings.ReplaceAll(strings.TrimPrefix(cell, "'"), ";'", ";")
	if unescaped, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`); err == nil {
		return unescaped
	}
	return text
}

// ExportCSV is the Exporter of flat columns, with a heading. It includes the hot archive. A filter that can pick
// entries of more than one type is ErrInvalid.
func ExportCSV(ctx context.Context, out io.Writer, source Source, filter store.Filter) (n int64, err error) {
	types := PossibleTypes(filter)
	if len(types) != 1 {
		return 0, invalid("a CSV file holds entries of one type; give one --type that the other filters can match")
	}
	cells, file := entryHeading(types[0]), csv.NewWriter(bufio.NewWriterSize(out, exportBuffer))
	if err := file.Write(cells); err != nil {
		return 0, err
	}
	n, err = eachItem(ctx, source, Query{Filter: filter}, func(item store.RawItem) (err error) {
		if cells, err = appendCells(cells[:0], types[0], item); err != nil {
			return err
		}
		return file.Write(cells)
	})
	if err != nil {
		return n, err
	}
	file.Flush()
	return n, file.Error()
}

func entryHeading(t xdr.LedgerEntryType) (cells []string) {
	for _, c := range csvColumns[t] {
		cells = append(cells, c.heading)
	}
	if HasTTL(t) {
		cells = append(cells, "status", "live_until")
	}
	return append(cells, "sponsor", "last_modified", "key")
}

func appendCells(cells []string, t xdr.LedgerEntryType, item store.RawItem) ([]string, error) {
	var d describer
	entry := entryType.At(item.Entry)
	_, body := d.arm(entry.Field("Data"))
	for _, c := range csvColumns[t] {
		cells = append(cells, c.show(&d, body.Field(c.path...)))
	}
	if HasTTL(t) {
		cells = append(cells, item.Status.String(), LedgerCell(item.LiveUntil))
	}
	key, err := ledgerkey.AppendRawKey(nil, item.Entry)
	cells = append(cells, d.sponsor(entry), fmt.Sprint(rawxdr.LastModified(item.Entry)), base64.StdEncoding.EncodeToString(key))
	return cells, cmp.Or(d.err, err)
}
