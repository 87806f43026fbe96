package query

// This file reads token contracts by the layout that the asset contract and the common token libraries share.

import (
	"context"
	"math/big"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// assetDecimals is the number of decimals in an amount of lumens or of any other asset.
const assetDecimals = 7

// A tokenInfo is what a contract's instance says about the amounts in its storage.
type tokenInfo struct {
	// asset is set if the network built the contract for it. symbol is only the contract's own word.
	asset    *xdr.Asset
	symbol   string
	decimals *uint32
}

// readToken returns the zero value for a contract that has no instance.
func readToken(ctx context.Context, source Source, contract xdr.ContractId) (tokenInfo, error) {
	instance, err := lookup(ctx, source, instanceKey(contract))
	return tokenOf(instance), err
}

func tokenOf(instance store.RawItem) (t tokenInfo) {
	const mostDecimals, longestSymbol = 38, 64 // 128 bits have 39 digits
	var name string
	var read func(pairs rawxdr.Value, nested bool)
	read = func(pairs rawxdr.Value, nested bool) {
		eachNamed(pairs, func(field string, value rawxdr.Value) {
			switch field = strings.ToLower(field); {
			case (field == "metadata" || field == "meta") && !nested:
				read(value.Field("Map"), true)
			case field == "decimal" || field == "decimals":
				if n, err := value.Field("U32").Uint(); err == nil && n <= mostDecimals {
					t.decimals = new(uint32(n))
				}
			case field == "symbol":
				t.symbol = shorten(textOf(value), longestSymbol)
			case field == "name":
				name = textOf(value)
			}
		})
	}
	read(storedValue(instance).Field("Instance", "Storage"), false)
	if asset, err := ParseAsset(name); err == nil && isAssetContract(instance) {
		t.asset = &asset
	}
	return t
}

func isAssetContract(instance store.RawItem) bool {
	arm, _ := storedValue(instance).Field("Instance", "Executable").Arm()
	return arm != nil && arm.Value == int32(xdr.ContractExecutableTypeContractExecutableStellarAsset)
}

// eachNamed visits the pairs of an optional map whose keys are a word, or a vector of one word as a Rust enum gives.
func eachNamed(optional rawxdr.Value, visit func(name string, value rawxdr.Value)) {
	for pairs := range optional.Items() {
		for pair := range pairs.Items() {
			var words []string
			for items := range pair.Field("Key", "Vec").Items() {
				for item := range items.Items() {
					words = append(words, textOf(item))
				}
			}
			if name := textOf(pair.Field("Key")); name != "" {
				visit(name, pair.Field("Val"))
			} else if len(words) == 1 {
				visit(words[0], pair.Field("Val"))
			}
		}
	}
}

// textOf returns a symbol or a string, and nothing for any other value.
func textOf(value rawxdr.Value) string {
	text, err := value.Field("Sym").Bytes()
	if err != nil {
		text, _ = value.Field("Str").Bytes()
	}
	return string(text)
}

// tokenBalance returns the amount of an entry under [Balance, address] whose value is an i128, or a map with one as its
// amount. It returns nil for any other entry.
func tokenBalance(item store.RawItem) (amount *big.Int) {
	if key, err := ledgerkey.AppendEntryKey(nil, item.Entry); err != nil || ledgerkey.HolderOf(key) == nil {
		return nil
	}
	read := func(value rawxdr.Value) {
		low, _ := value.Field("I128", "Lo").Uint()
		if high, err := value.Field("I128", "Hi").Int(); err == nil {
			amount = big.NewInt(high)
			amount.Lsh(amount, 64).Add(amount, new(big.Int).SetUint64(low))
		}
	}
	if read(storedValue(item)); amount == nil {
		eachNamed(storedValue(item).Field("Map"), func(name string, value rawxdr.Value) {
			if name == "amount" {
				read(value)
			}
		})
	}
	return amount
}

// withDecimals writes a number of smallest units as a decimal. If decimals is nil, it stays a whole number.
func withDecimals(units *big.Int, decimals *uint32) string {
	if decimals == nil {
		return units.String()
	}
	one := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(*decimals)), nil)
	return new(big.Rat).SetFrac(units, one).FloatString(int(*decimals))
}
