package query

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

// These bound a name in words or in JSON, and so the time to read it. The networks allow keys of 250 bytes.
const (
	maxNameSize  = 16 << 10
	maxJSONDepth = 80
)

const keyForms = "give a base64 LedgerKey, an address, a Wasm hash, a setting's name, or an entry as scan shows it"

// A Name is an entry as a person or a table names it. Some names could mean several keys: a hash does not say what it
// is the hash of, nor a 5 in a storage key what type it has. Resolve asks the ledger which one is meant.
type Name struct {
	text    string
	keys    []xdr.LedgerKeyView // the likeliest comes first
	storage *storagePattern     // more keys, or nil
	// These count only if none of the keys above exists. A rival is an entry that shows the text to be two names.
	otherwise, rivals []xdr.LedgerKeyView
}

// ParseName reads any name that a command prints, and a storage key in plain JSON after its contract's address.
// If contract is not nil, that address may be left out. Its errors are ErrInvalid and name the fix.
func ParseName(text string, contract *xdr.ContractId) (name Name, err error) {
	text = strings.TrimFunc(text, isBlank)
	word := strings.TrimFunc(text, isFiller)
	if key, err := DecodeKey(word); err == nil {
		return Name{text: text, keys: []xdr.LedgerKeyView{key}}, nil
	}
	name, err = parseFullName(text, word)
	// An address or a setting's name is now a storage key, but longer names and hashes keep their meaning.
	if contract == nil || err == nil && strings.HasPrefix(text, "{") || len(text) > maxNameSize {
		return name, err
	}
	storage, storageErr := parseStorageKey(contractAddress(*contract), text)
	switch {
	case storageErr != nil && err != nil:
		return name, storageErr
	case storageErr != nil:
		return name, nil
	case !hashLike.MatchString(text):
		name.keys = nil
	}
	return Name{text: text, keys: name.keys, storage: storage}, nil
}

// parseFullName takes a text, and the same without the quotes and commas around it.
func parseFullName(text, word string) (name Name, err error) {
	name.text = text
	end := strings.IndexFunc(word, isFiller)
	switch {
	case strings.HasPrefix(text, "{"):
		key, err := parseKeyJSON(text)
		return Name{text: text, keys: []xdr.LedgerKeyView{key}}, err
	case len(text) > maxNameSize && end >= 0:
		return name, invalid("a name may have at most %d bytes; give the key in base64", maxNameSize)
	case word == "", end < 0 && (!strings.HasPrefix(text, word) || !strings.ContainsAny(text[len(word):], `["`)):
		name.keys, err = parseWord(word)
		return name, err
	}
	start := strings.TrimLeftFunc(text, isFiller)
	end = strings.IndexFunc(start, isFiller)
	address, rest := start[:end], strings.TrimFunc(start[end:], isBlank)
	owner, err := parseString(addressType, strings.ToUpper(address))
	if err != nil {
		if _, err = parseWord(address); err == nil || !addressLike.MatchString(address) {
			err = invalid("%s is not a key; %s", quote(text), keyForms)
		}
		return name, err
	}
	isAccount := strings.EqualFold(address[:1], "G")
	if isAccount && !durabilityMark.MatchString(rest) && !strings.HasPrefix(rest, "nonce") {
		key, err := parseSubentry(owner[4:], rest)
		name.keys = []xdr.LedgerKeyView{key}
		cell, quoted := unquote(rest)
		if !quoted {
			cell = rest
		}
		// A data entry's name may come from a CSV file, with its guard, or look like an offer's ID.
		if data := tagged(xdr.LedgerEntryTypeData, owner[4:], counted(unguarded(cell))); !bytes.Equal(data, key) && keyType.Check(data) == nil {
			name.otherwise = []xdr.LedgerKeyView{data}
		}
		if hashLike.MatchString(rest) {
			keys, _ := parseWord(rest)
			name.rivals = slices.DeleteFunc(keys, func(key xdr.LedgerKeyView) bool { return Row{Key: key}.Type() == xdr.LedgerEntryTypeLiquidityPool })
		}
		return name, err
	}
	if !isAccount && !strings.EqualFold(address[:1], "C") && !durabilityMark.MatchString(rest) {
		return name, invalid("%s is not a key; give one key at a time", quote(text))
	}
	name.storage, err = parseStorageKey(owner, rest)
	return name, err
}

// parseKeyJSON reads a row's keyJson, or a whole row.
func parseKeyJSON(text string) (xdr.LedgerKeyView, error) {
	var row struct {
		Key string `json:"key"`
	}
	switch err := json.Unmarshal([]byte(text), &row); {
	case err == nil && row.Key != "":
		return DecodeKey(row.Key)
	case len(text) > maxNameSize || isTooDeep(text):
		return nil, invalid("a key in JSON may have at most %d bytes and %d levels; give it in base64", maxNameSize, maxJSONDepth)
	case !json.Valid([]byte(text)):
		return nil, invalid("%s is not whole JSON; give each keyJson on one line, as jq -c does", quote(text))
	}
	key, err := xdrjson.Parse(keyType, []byte(text))
	if err != nil {
		return nil, invalid("%s is not a keyJson: %w", quote(text), err)
	}
	return key, nil
}

func isTooDeep(text string) bool {
	depth := 0
	for _, c := range inQuotes.ReplaceAllString(text, "") {
		switch c {
		case '[', '{':
			if depth++; depth > maxJSONDepth {
				return true
			}
		case ']', '}':
			depth--
		}
	}
	return false
}

var (
	inQuotes    = regexp.MustCompile(quotedText)
	settingType = rawxdr.TypeOf[xdr.ConfigSettingId]()
	// Horizon writes a claimable balance's ID as the hex of its XDR.
	balanceIDLike = regexp.MustCompile(`^0{8}[[:xdigit:]]{64}$`)
)

// parseWord returns the keys that a name of one word could mean.
func parseWord(word string) ([]xdr.LedgerKeyView, error) {
	hash, _ := hex.DecodeString(word)
	switch {
	case hashLike.MatchString(word):
		return []xdr.LedgerKeyView{
			tagged(xdr.LedgerEntryTypeContractCode, hash), tagged(xdr.LedgerEntryTypeTtl, hash), tagged(xdr.LedgerEntryTypeLiquidityPool, hash),
			tagged(xdr.LedgerEntryTypeClaimableBalance, tagged(xdr.ClaimableBalanceIdTypeClaimableBalanceIdTypeV0, hash)), instanceKey(xdr.ContractId(hash)),
		}, nil
	case balanceIDLike.MatchString(word):
		return []xdr.LedgerKeyView{tagged(xdr.LedgerEntryTypeClaimableBalance, hash)}, nil
	}
	key, err := DecodeKey(word)
	if err == nil {
		return []xdr.LedgerKeyView{key}, nil
	}
	if i := indexOfWord(xdrjson.ArmNames(settingType.Shape()), word); i >= 0 {
		return []xdr.LedgerKeyView{tagged(xdr.LedgerEntryTypeConfigSetting, tagged(settingType.Shape().Arms[i].Value))}, nil
	}
	if addressLike.MatchString(word) {
		key, err := keyOfAddress(word)
		return []xdr.LedgerKeyView{key}, err
	}
	return nil, invalid("%s is not a key: %w; %s", quote(word), err, keyForms)
}

// keyOfAddress returns the key of an account, a contract's instance, a claimable balance or a pool.
func keyOfAddress(text string) (xdr.LedgerKeyView, error) {
	t, kind := xdr.LedgerEntryTypeLiquidityPool, "a liquidity pool"
	switch strings.ToUpper(text[:1]) {
	case "C", "W":
		contract, err := ParseContract(text)
		return instanceKey(contract), err
	case "G", "M":
		account, err := ParseAccount(text)
		return accountKey(account), err
	case "B":
		t, kind = xdr.LedgerEntryTypeClaimableBalance, "a claimable balance"
	}
	address, err := parseString(addressType, strings.ToUpper(text))
	if err != nil {
		return nil, invalid("%s is not %s: a character is wrong or missing; copy the address again", quote(text), kind)
	}
	return tagged(t, address[4:]), nil
}

func accountKey(account xdr.AccountId) xdr.LedgerKeyView {
	return tagged(xdr.LedgerEntryTypeAccount, tagged(account.Type, account.Ed25519[:]))
}

// parseSubentry reads what follows an account's address: a data entry's name in quotes, an offer's ID or an asset.
func parseSubentry(account []byte, text string) (xdr.LedgerKeyView, error) {
	if name, ok := unquote(text); ok {
		key := tagged(xdr.LedgerEntryTypeData, account, counted(name))
		if keyType.Check(key) != nil {
			return nil, invalid("%s is too long for the name of a data entry", quote(text))
		}
		return key, nil
	}
	// After a comma or a quote, a pool's address is the next name of a list, and not this account's shares in it.
	if words := strings.Join(strings.FieldsFunc(text, isFiller), " "); !poolLike.MatchString(words) || strings.HasPrefix(text, words) {
		text = words
	}
	if id, err := strconv.ParseInt(text, 10, 64); err == nil {
		return tagged(xdr.LedgerEntryTypeOffer, account, binary.BigEndian.AppendUint64(nil, uint64(id))), nil
	}
	asset, err := parseTrustLineAsset(text)
	if err != nil {
		return nil, err
	}
	return tagged(xdr.LedgerEntryTypeTrustline, account, asset), nil
}

var (
	assetLike = regexp.MustCompile(`^([[:alnum:]]{1,12})[:-](\w+)$`)
	poolLike  = regexp.MustCompile(`^(?i)(?:(?:pool )?([[:xdigit:]]{64})|(L\w{55}))$`)
)

// parseTrustLineAsset returns the XDR of CODE:ISSUER, or of a pool's shares.
func parseTrustLineAsset(text string) ([]byte, error) {
	if pool := poolLike.FindStringSubmatch(text); pool != nil {
		if id, _ := hex.DecodeString(pool[1]); len(id) > 0 {
			return tagged(xdr.AssetTypeAssetTypePoolShare, id), nil
		}
		key, err := keyOfAddress(pool[2])
		if err != nil {
			return nil, err
		}
		return tagged(xdr.AssetTypeAssetTypePoolShare, key[4:]), nil
	}
	parts := assetLike.FindStringSubmatch(text)
	if parts == nil {
		return nil, invalid(`%s cannot follow an account; give CODE:ISSUER or a pool for a trust line, an offer's ID, or a data entry's "name" in quotes`, quote(text))
	}
	asset, err := parseCredit(parts[1], parts[2])
	if err != nil {
		return nil, err
	}
	return rawxdr.Append(nil, &asset)
}

// unquote reads a string in double quotes, with the escapes of JSON or those that tables print.
func unquote(quoted string) (text string, ok bool) {
	if !strings.HasPrefix(quoted, `"`) {
		return "", false
	}
	text, err := strconv.Unquote(quoted)
	return text, err == nil || json.Unmarshal([]byte(quoted), &text) == nil
}

// counted returns the XDR of a string or of opaque data.
func counted(contents string) []byte {
	return tagged(int32(len(contents)), []byte(contents), make([]byte, -len(contents)&3))
}
