package query

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

// A storagePattern stands for all the keys that a storage key without types could be. A key's XDR is its parts one
// after another, so the pattern lists the choices for each part. For ["Balance", 5] those are:
//
//	the contract | a vector of two | the symbol or the string | u32, i32, u64 ... | persistent or temporary
type storagePattern struct {
	owner []byte // the XDR of an address
	parts []choices
}

// choices are the XDR that one part of a key could have, the likeliest first.
type choices [][]byte

// count returns the number of keys, or some number above maxGuesses if there are more than that.
func (p *storagePattern) count() int {
	count := 1
	for _, part := range p.parts {
		count = min(count*len(part), maxGuesses+1)
	}
	return count
}

func (p *storagePattern) keys() []xdr.LedgerKeyView {
	keys := []xdr.LedgerKeyView{nil}
	for _, part := range p.parts {
		var longer []xdr.LedgerKeyView
		for _, key := range keys {
			for _, choice := range part {
				longer = append(longer, slices.Concat(key, choice))
			}
		}
		keys = longer
	}
	return keys
}

func (p *storagePattern) likeliest() (key xdr.LedgerKeyView) {
	for _, part := range p.parts {
		key = append(key, part[0]...)
	}
	return key
}

func (p *storagePattern) matches(key []byte) bool {
	for _, part := range p.parts {
		i := slices.IndexFunc(part, func(choice []byte) bool { return bytes.HasPrefix(key, choice) })
		if i < 0 {
			return false
		}
		key = key[len(part[i]):]
	}
	return true
}

const (
	temporaryMark  = "(temporary)"
	persistentMark = "(persistent)"
	quotedText     = `"(?:\\.|[^"\\])*"`
	// maxKeyDepth is more than fits the 250 bytes that the networks allow a key.
	maxKeyDepth = 32
)

var (
	durabilityMark = regexp.MustCompile(`\((temporary|persistent)\)$`)
	token          = regexp.MustCompile(`^(?:` + quotedText + `|\(\w+\)|nonce\s+-?\d+|[\w-]+)`)
	symbolLike     = regexp.MustCompile(`^\w{1,32}$`)
	integerLike    = regexp.MustCompile(`^-?\d+$`)
)

// isPlainSymbol reports whether a symbol without quotes reads back as a symbol.
func isPlainSymbol(symbol string) bool {
	return symbolLike.MatchString(symbol) && symbol[0] > '9' && symbol != "true" && symbol != "false" && symbol != "null"
}

// parseStorageKey reads a storage key in plain JSON, in typed JSON, as tables show it, or in any mix of the three.
func parseStorageKey(owner []byte, text string) (*storagePattern, error) {
	if isTooDeep(text) {
		return nil, invalid("a storage key may have at most %d levels; give it in base64", maxJSONDepth)
	}
	persistent, temporary := tagged(xdr.ContractDataDurabilityPersistent), tagged(xdr.ContractDataDurabilityTemporary)
	durability, mark := choices{persistent, temporary}, durabilityMark.FindString(text)
	switch {
	case mark == temporaryMark:
		durability = choices{temporary}
	case mark == persistentMark, text == "(instance)":
		durability = choices{persistent}
	}
	r := keyReader{rest: strings.TrimSuffix(text, mark)}
	value, ok := r.value(0)
	if r.skipBlanks(); !ok || r.rest != "" {
		where := "its end"
		if r.rest != "" && !secretLike.MatchString(text) {
			where = quote(shorten(r.rest, 20))
		}
		return nil, invalid(`%s is not a storage key: it goes wrong at %s; give JSON such as ["Balance", "G..."]`, quote(text), where)
	}
	head := choices{tagged(xdr.LedgerEntryTypeContractData, owner)}
	return &storagePattern{owner: owner, parts: slices.Concat([]choices{head}, value, []choices{durability})}, nil
}

// A keyReader turns the text of a value into the parts of a pattern. After a failure, rest starts at the fault.
type keyReader struct{ rest string }

func (r *keyReader) skipBlanks() { r.rest = strings.TrimLeftFunc(r.rest, isBlank) }

func (r *keyReader) take(mark string) (found bool) {
	r.skipBlanks()
	r.rest, found = strings.CutPrefix(r.rest, mark)
	return found
}

func (r *keyReader) value(depth int) (parts []choices, ok bool) {
	if r.skipBlanks(); depth > maxKeyDepth {
		return nil, false
	}
	if typed := r.typed(); typed != nil {
		return []choices{{typed}}, true
	}
	switch {
	case r.take("["):
		return r.collection(xdr.ScValTypeScvVec, "]", depth)
	case r.take("{"):
		return r.collection(xdr.ScValTypeScvMap, "}", depth)
	}
	word := token.FindString(r.rest)
	meanings := meaningsOf(word)
	if len(meanings) == 0 {
		return nil, false
	}
	r.rest = r.rest[len(word):]
	return []choices{meanings}, true
}

// typed takes an object of SEP-51 JSON, such as {"u32": 5}, if one comes next.
func (r *keyReader) typed() []byte {
	var object json.RawMessage
	if !strings.HasPrefix(r.rest, "{") || json.NewDecoder(strings.NewReader(r.rest)).Decode(&object) != nil {
		return nil
	}
	raw, err := xdrjson.Parse(valueType, object)
	if err != nil {
		return nil
	}
	r.rest = r.rest[len(object):]
	return raw
}

func (r *keyReader) collection(t xdr.ScValType, end string, depth int) (parts []choices, ok bool) {
	type item struct {
		field string // a map's key, if it is a name
		parts []choices
	}
	var items []item
	for !r.take(end) {
		if len(items) > 0 && !r.take(",") {
			return nil, false
		}
		r.skipBlanks()
		next := item{field: strings.Trim(token.FindString(r.rest), `"`)}
		if next.parts, ok = r.value(depth + 1); ok && t == xdr.ScValTypeScvMap {
			if ok = r.take(":"); ok {
				parts, ok = r.value(depth + 1)
				next.parts = append(next.parts, parts...)
			}
		}
		if !ok {
			return nil, false
		}
		items = append(items, next)
	}
	// A contract stores a struct as a map that is sorted by the fields' names.
	if t == xdr.ScValTypeScvMap && !slices.ContainsFunc(items, func(i item) bool { return !isPlainSymbol(i.field) }) {
		slices.SortStableFunc(items, func(a, b item) int { return strings.Compare(a.field, b.field) })
	}
	const present int32 = 1
	parts = []choices{{tagged(t, tagged(present), tagged(int32(len(items))))}}
	for _, i := range items {
		parts = append(parts, i.parts...)
	}
	return parts, true
}

// meaningsOf returns the values that one word, or one string in quotes, could be.
func meaningsOf(word string) (values choices) {
	addTyped := func(typed string) {
		if raw, err := xdrjson.Parse(valueType, []byte(typed)); err == nil {
			values = append(values, raw)
		}
	}
	text, quoted := unquote(word)
	if !quoted {
		text = word
	}
	switch fields := strings.Fields(word); {
	case word == "true", word == "false":
		addTyped(`{"bool":` + word + `}`)
		return values
	case word == "null", word == "(void)":
		return choices{tagged(xdr.ScValTypeScvVoid)}
	case word == "(instance)":
		return choices{tagged(xdr.ScValTypeScvLedgerKeyContractInstance)}
	case !quoted && len(fields) == 2:
		addTyped(`{"ledger_key_nonce":{"nonce":"` + fields[1] + `"}}`)
		return values
	case integerLike.MatchString(text):
		for _, t := range []string{"u32", "u64", "i128", "i32", "i64", "u128", "u256", "i256", "timepoint", "duration"} {
			addTyped(`{"` + t + `":"` + text + `"}`)
		}
	case quoted:
		addTyped(word) // SEP-51 writes the values that hold nothing as strings
	}
	if addressLike.MatchString(text) {
		addTyped(`{"address":"` + text + `"}`)
	}
	if symbolLike.MatchString(text) && (quoted || len(values) == 0 && !strings.HasPrefix(text, "0x")) {
		values = append(values, tagged(xdr.ScValTypeScvSymbol, counted(text)))
	}
	if quoted || isPlainSymbol(text) { // a shell may have taken the quotes
		values = append(values, tagged(xdr.ScValTypeScvString, counted(text)))
	}
	digits, marked := strings.CutPrefix(text, "0x")
	if contents, err := hex.DecodeString(digits); err == nil && (marked || quoted && text != "" || hashLike.MatchString(text)) {
		values = append(values, tagged(xdr.ScValTypeScvBytes, counted(string(contents))))
	}
	return values
}
