package query

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

// maxKeySize is far above the networks' own limit of 250 bytes.
const maxKeySize = 64 << 10

var (
	// No key's base64 starts like an address, since its first bytes are zero.
	addressLike = regexp.MustCompile(`^(?i)[GCMWBL][A-Z0-9]{40,80}$`)
	secretLike  = regexp.MustCompile(`(?i)(^|[^A-Z0-9+/])S[A-Z2-7]{50,}`)
	hashLike    = regexp.MustCompile(`^[[:xdigit:]]{64}$`)

	// A plus sign that is sent in a URL without escaping arrives as a space.
	toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", " ", "+")
)

// DecodeKey reads a LedgerKey in base64, standard or URL-safe, padded or not. Its errors are ErrInvalid.
func DecodeKey(text string) (xdr.LedgerKeyView, error) {
	if len(text) > base64.StdEncoding.EncodedLen(maxKeySize) {
		return nil, invalid("a key may have at most %d bytes", maxKeySize)
	}
	raw, err := decodeBase64(text)
	if err != nil {
		return nil, invalid("it is not base64")
	}
	if keyType.Check(raw) != nil {
		return nil, invalid("its bytes are not one whole LedgerKey")
	}
	return raw, nil
}

func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(toStandardBase64.Replace(text), "=\r\n"))
}

// ParseExactName reads a Name that takes Resolve only a few look-ups. Its errors are ErrInvalid and name the fix.
func ParseExactName(text string) (Name, error) {
	name, err := ParseName(text, nil)
	switch {
	case err != nil || name.storage == nil:
		return name, err
	case name.storage.count() == 1:
		return Name{text: text, keys: name.storage.keys()}, nil
	default:
		return name, invalid("%s does not give the storage key's types and durability; give the key in base64", quote(text))
	}
}

// ParseKey returns the likeliest key of what ParseExactName reads. It takes a hash for a Wasm's.
func ParseKey(text string) (xdr.LedgerKeyView, error) {
	name, err := ParseExactName(text)
	if err != nil {
		return nil, err
	}
	return name.keys[0], nil
}

// ParseAccount reads a G... address.
func ParseAccount(text string) (xdr.AccountId, error) {
	if muxed, err := xdr.AddressToMuxedAccount(strings.TrimSpace(text)); err == nil && muxed.Med25519 != nil {
		account := muxed.ToAccountId()
		return account, invalid("%s is a muxed address, which has no entry; use its account, %s", quote(text), account.Address())
	}
	id, err := parseAddress(text, strkey.VersionByteAccountID, "an account", 'G')
	return xdr.AccountId{Ed25519: new(xdr.Uint256(id))}, err
}

// ParseContract reads a C... address.
func ParseContract(text string) (xdr.ContractId, error) {
	if contract, ok := muxedContract(text); ok {
		return contract, invalid("%s is a muxed address, which has no entry; use its contract, %s", quote(text), ContractAddress(contract))
	}
	return parseAddress(text, strkey.VersionByteContract, "a contract", 'C')
}

// ParseContracts reads C... addresses that are separated by commas or spaces.
func ParseContracts(text string) (contracts []xdr.ContractId, err error) {
	addresses := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(addresses) == 0 {
		addresses = []string{text} // an empty variable must not pass for no contract
	}
	for _, address := range addresses {
		contract, err := ParseContract(address)
		if err != nil {
			return nil, err
		}
		contracts = append(contracts, contract)
	}
	return contracts, nil
}

// ParseHolder reads the address of an account or of a contract.
func ParseHolder(text string) (xdr.ScAddress, error) {
	switch name := strings.ToUpper(strings.TrimFunc(text, isFiller)); {
	case strings.IndexAny(name, "CW") == 0:
		contract, err := ParseContract(text)
		return contractHolder(contract), err
	case strings.IndexAny(name, "GM") == 0:
		account, err := ParseAccount(text)
		return xdr.ScAddress{AccountId: &account}, err
	default:
		return xdr.ScAddress{}, invalid("%s is not an address: give a G... account or a C... contract", quote(text))
	}
}

func contractHolder(contract xdr.ContractId) xdr.ScAddress {
	return xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: &contract}
}

// FormatAddress undoes ParseHolder.
func FormatAddress(holder xdr.ScAddress) string {
	if holder.ContractId != nil {
		return ContractAddress(*holder.ContractId)
	}
	return holder.AccountId.Address()
}

// ParseWasmHash reads a hash in hex.
func ParseWasmHash(text string) (xdr.Hash, error) {
	hash, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.TrimFunc(text, isFiller)), "0x"))
	if err != nil || len(hash) != len(xdr.Hash{}) {
		return xdr.Hash{}, invalid("%s is not a Wasm's hash: give its 64 hex digits", quote(text))
	}
	return xdr.Hash(hash), nil
}

// ContractAddress undoes ParseContract.
func ContractAddress(contract xdr.ContractId) string {
	return strkey.MustEncode(strkey.VersionByteContract, contract[:])
}

// muxedContract returns the contract inside a W... address, which the SDK cannot read.
func muxedContract(text string) (contract xdr.ContractId, ok bool) {
	address := strings.ToUpper(strings.TrimFunc(text, isFiller))
	raw, err := parseString(addressType, address)
	if err != nil || address[0] != 'W' {
		return contract, false
	}
	return xdr.ContractId(raw[len(raw)-len(contract):]), true
}

// parseString returns the XDR of a value that SEP-51 writes as a string, such as an address or an enum's name.
func parseString(t *rawxdr.Type, text string) ([]byte, error) {
	return xdrjson.Parse(t, []byte(strconv.Quote(text)))
}

func parseAddress(text string, version strkey.VersionByte, kind string, letter byte) (id [32]byte, err error) {
	const length = 56
	address := strings.ToUpper(strings.TrimFunc(text, isFiller))
	if len(address) != length || address[0] != letter {
		return id, invalid("%s is not %s: give the whole address, %d characters that start with %c", quote(text), kind, length, letter)
	}
	raw, err := strkey.Decode(version, address)
	if err != nil || len(raw) != len(id) {
		return id, invalid("%s is not %s: a character is wrong; copy the address again", quote(text), kind)
	}
	return [32]byte(raw), nil
}

// ParseTypes reads entry types by their SEP-51 names, in any case, with or without hyphens, separated by commas.
func ParseTypes(text string) (types []xdr.LedgerEntryType, err error) {
	names := TypeNames()
	for name := range strings.SplitSeq(text, ",") {
		i := indexOfWord(names, name)
		if i < 0 {
			return nil, invalid("%s is not an entry type; use %s", quote(name), strings.Join(names, ", "))
		}
		types = append(types, xdr.LedgerEntryType(i))
	}
	return types, nil
}

var dropSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// indexOfWord finds a name in snake case, whatever case and separators it is given with.
func indexOfWord(names []string, given string) int {
	given = dropSeparators.Replace(given)
	return slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(dropSeparators.Replace(name), given) })
}

// TypeNames returns the entry types' SEP-51 names.
func TypeNames() (names []string) {
	for t := range xdr.LedgerEntryType(ledgerkey.Types) {
		names = append(names, ledgerkey.TypeName(t))
	}
	return names
}

// isFiller reports whether a character is one that editors, shells and JSON put around keys. None occurs inside a
// name of one word.
func isFiller(r rune) bool {
	return isBlank(r) || strings.ContainsRune("\"'`‘’“”[],;", r)
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a' }

// quote shows the start of bad input, unless it may be a secret key.
func quote(text string) string {
	if secretLike.MatchString(text) {
		return "text that looks like a secret key"
	}
	return strconv.Quote(shorten(text, 72))
}
