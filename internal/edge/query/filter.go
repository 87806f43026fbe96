package query

import (
	"regexp"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/store"
)

// PossibleTypes returns the types of the entries that a filter can pick, in key order.
func PossibleTypes(filter store.Filter) []xdr.LedgerEntryType {
	return scan.Filter(filter).PossibleTypes()
}

// Explorers write an asset with a hyphen.
var creditLike = regexp.MustCompile(`^([[:alnum:]]{1,12})\s*[:-]\s*(\S+)$`)

// ParseAsset reads CODE:ISSUER, or lumens as native or XLM. A code's case matters, as it does on the network.
func ParseAsset(text string) (xdr.Asset, error) {
	name := strings.TrimFunc(text, isFiller)
	if strings.EqualFold(name, "native") || strings.EqualFold(name, "XLM") {
		return xdr.MustNewNativeAsset(), nil
	}
	if poolLike.MatchString(name) {
		return xdr.Asset{}, invalid("%s is a pool: get shows its reserves and shares, and scan --asset lists who holds them", quote(text))
	}
	if _, err := strkey.Decode(strkey.VersionByteContract, strings.ToUpper(name)); err == nil {
		return xdr.Asset{}, invalid("%s is a contract: holders lists who holds its token, and --contract picks its storage", quote(text))
	}
	parts := creditLike.FindStringSubmatch(name)
	if parts == nil {
		return xdr.Asset{}, invalid("%s is not an asset: give CODE:ISSUER, with a code of 1 to 12 letters and digits, or native", quote(text))
	}
	return parseCredit(parts[1], parts[2])
}

func parseCredit(code, issuer string) (asset xdr.Asset, err error) {
	account, err := ParseAccount(issuer)
	if err != nil {
		return asset, invalid("the issuer: %w", err)
	}
	err = asset.SetCredit(code, account)
	return asset, err
}

// ParseHolding returns the filter for what holds an asset, or the shares of a pool that is given by address or in hex.
func ParseHolding(text string) (store.Filter, error) {
	if name := strings.TrimFunc(text, isFiller); poolLike.MatchString(name) {
		shares, err := parseTrustLineAsset(name)
		if err != nil {
			return store.Filter{}, err
		}
		return store.Filter{Pool: new(xdr.PoolId(shares[4:]))}, nil
	}
	asset, err := ParseAsset(text)
	return store.Filter{Asset: &asset}, err
}

var signerType = rawxdr.TypeOf[xdr.SignerKey]()

// ParseSigner reads a signer's key: G... for an account's, or T..., X... or P... for the other kinds.
func ParseSigner(text string) (key xdr.SignerKey, err error) {
	text, _, _ = strings.Cut(text, ":") // a CSV file adds the weight
	address := strings.ToUpper(strings.TrimFunc(text, isFiller))
	if strings.IndexAny(address, "TXP") != 0 {
		account, err := ParseAccount(text)
		return xdr.SignerKey{Ed25519: account.Ed25519}, err
	}
	raw, err := parseString(signerType, address)
	if err != nil || rawxdr.Decode(raw, &key) != nil {
		return key, invalid("%s is not a signer: a character is wrong or missing; copy the key again", quote(text))
	}
	return key, nil
}
