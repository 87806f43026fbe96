package query

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
)

// briefLength leaves room for an address inside a vector, the usual key of a balance.
const briefLength = 80

// A Description is a row in words. They hold text from the ledger, so escape them before they reach a terminal.
type Description struct{ Type, Name, Value string }

// Describe puts a row briefly. It leaves out the address of the contract that a listing is of, if there is one.
func Describe(row Row, listed *xdr.ContractId) (d Description, err error) {
	var key xdr.LedgerKey
	if err := xdrcodec.Decode(row.Key, &key); err != nil {
		return d, err
	}
	d.Type, d.Name = ledgerkey.TypeName(key.Type), cmp.Or(describeKey(key, listed), lastString(row.KeyJSON))
	if row.Entry == nil {
		return d, nil
	}
	var entry xdr.LedgerEntry
	if err := xdrcodec.Decode(row.Entry, &entry); err != nil {
		return d, err
	}
	if d.Value = describeData(entry.Data); key.ConfigSetting != nil {
		_, value, _ := strings.Cut(string(row.EntryJSON), strconv.Quote(d.Name)+":")
		value, _, _ = strings.Cut(value, `}},"ext":`)
		d.Value = shorten(value, briefLength)
	}
	return d, nil
}

// lastString gives the SEP-51 form of a key that has one field: an address, a hash or a setting's name.
func lastString(keyJSON []byte) string {
	text := strings.TrimRight(string(keyJSON), `"}`)
	return text[strings.LastIndexByte(text, '"')+1:]
}

// describeKey names a key that has several fields.
func describeKey(key xdr.LedgerKey, listed *xdr.ContractId) string {
	switch {
	case key.TrustLine != nil:
		asset := key.TrustLine.Asset
		if asset.LiquidityPoolId != nil {
			return fmt.Sprintf("%s pool %x", key.TrustLine.AccountId.Address(), *asset.LiquidityPoolId)
		}
		return key.TrustLine.AccountId.Address() + " " + asset.ToAsset().StringCanonical()
	case key.Offer != nil:
		return fmt.Sprintf("%s %d", key.Offer.SellerId.Address(), key.Offer.OfferId)
	case key.Data != nil:
		return fmt.Sprintf("%s %q", key.Data.AccountId.Address(), key.Data.DataName)
	case key.ContractData != nil:
		data := key.ContractData
		name := brief(data.Key)
		if data.Durability == xdr.ContractDataDurabilityTemporary {
			name += " (temporary)"
		}
		if owner := data.Contract.ContractId; owner != nil && listed != nil && *owner == *listed {
			return name
		}
		return brief(xdr.ScVal{Type: xdr.ScValTypeScvAddress, Address: &data.Contract}) + " " + name
	default:
		return ""
	}
}

func describeData(data xdr.LedgerEntryData) string {
	switch {
	case data.Account != nil:
		return fmt.Sprintf("%s XLM, sequence %d", amount.String(data.Account.Balance), data.Account.SeqNum)
	case data.TrustLine != nil:
		return amount.String(data.TrustLine.Balance)
	case data.Offer != nil:
		offer := data.Offer
		return fmt.Sprintf("%s %s for %s at %d/%d", amount.String(offer.Amount), code(offer.Selling), code(offer.Buying), offer.Price.N, offer.Price.D)
	case data.Data != nil:
		return shorten(strconv.Quote(string(data.Data.DataValue)), briefLength)
	case data.ClaimableBalance != nil:
		return amount.String(data.ClaimableBalance.Amount) + " " + code(data.ClaimableBalance.Asset)
	case data.LiquidityPool != nil:
		pool := data.LiquidityPool.Body.ConstantProduct
		return fmt.Sprintf("%s %s, %s %s", amount.String(pool.ReserveA), code(pool.Params.AssetA), amount.String(pool.ReserveB), code(pool.Params.AssetB))
	case data.ContractData != nil:
		return brief(data.ContractData.Val)
	case data.ContractCode != nil:
		return fmt.Sprintf("%d bytes of Wasm", len(data.ContractCode.Code))
	case data.Ttl != nil:
		return fmt.Sprintf("live until %d", data.Ttl.LiveUntilLedgerSeq)
	default:
		return ""
	}
}

func code(asset xdr.Asset) string { return cmp.Or(strings.TrimRight(asset.GetCode(), "\x00"), "XLM") }

func brief(value xdr.ScVal) string {
	var w briefWriter
	w.value(value)
	return shorten(w.String(), briefLength)
}

// A briefWriter writes contract values until it has more than can be shown.
type briefWriter struct{ strings.Builder }

func (w *briefWriter) value(v xdr.ScVal) {
	switch {
	case w.Len() > briefLength*utf8.UTFMax:
	case v.Vec != nil && *v.Vec != nil:
		w.list("[", len(**v.Vec), "]", func(i int) { w.value((**v.Vec)[i]) })
	case v.Map != nil && *v.Map != nil:
		w.pairs(**v.Map)
	case v.Instance != nil:
		w.instance(*v.Instance)
	case v.Str != nil:
		w.WriteString(strconv.Quote(string(*v.Str)))
	case v.Bytes != nil:
		fmt.Fprintf(w, "0x%x", []byte(*v.Bytes))
	case v.Timepoint != nil:
		fmt.Fprint(w, uint64(*v.Timepoint))
	case v.NonceKey != nil:
		fmt.Fprint(w, "nonce ", int64(v.NonceKey.Nonce))
	case v.Type == xdr.ScValTypeScvLedgerKeyContractInstance:
		w.WriteString("(instance)")
	default:
		w.WriteString(v.String())
	}
}

func (w *briefWriter) instance(instance xdr.ScContractInstance) {
	switch executable := instance.Executable; {
	case executable.WasmHash != nil:
		fmt.Fprintf(w, "wasm %x...", executable.WasmHash[:4])
	case executable.ExternalRef != nil:
		fmt.Fprintf(w, "reference %q", executable.ExternalRef.Tag)
	default:
		w.WriteString("asset")
	}
	if instance.Storage != nil {
		w.WriteByte(' ')
		w.pairs(*instance.Storage)
	}
}

func (w *briefWriter) pairs(pairs xdr.ScMap) {
	w.list("{", len(pairs), "}", func(i int) {
		w.value(pairs[i].Key)
		w.WriteString(": ")
		w.value(pairs[i].Val)
	})
}

func (w *briefWriter) list(open string, length int, end string, element func(int)) {
	w.WriteString(open)
	for i := range length {
		if i > 0 {
			w.WriteString(", ")
		}
		element(i)
	}
	w.WriteString(end)
}

func shorten(text string, length int) string {
	shown := 0
	for offset := range text {
		if shown++; shown > length {
			return text[:offset] + "..."
		}
	}
	return text
}
