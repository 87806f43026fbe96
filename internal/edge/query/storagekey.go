package query

import (
	"bytes"
	"encoding/binary"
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
	// otherwise, unless nil, reads the text as other tools mean it. It counts only if none of these keys exists.
	otherwise *storagePattern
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

func (p *storagePattern) matches(key []byte) bool { return matchesParts(p.parts, key) }

func matchesParts(parts []choices, key []byte) bool {
	return len(parts) == 0 || slices.ContainsFunc(parts[0], func(choice []byte) bool {
		return bytes.HasPrefix(key, choice) && matchesParts(parts[1:], key[len(choice):])
	})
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
// It also reads an ScVal in base64, and enums as the Stellar CLI and its JavaScript bindings take them.
func parseStorageKey(owner []byte, text string) (*storagePattern, error) {
	if isTooDeep(text) {
		return nil, invalid("a storage key may have at most %d levels; give it in base64", maxJSONDepth)
	}
	text = strings.Trim(text, "'") // a CSV file's guard, or quotes that no shell has taken
	persistent, temporary := tagged(xdr.ContractDataDurabilityPersistent), tagged(xdr.ContractDataDurabilityTemporary)
	durability, mark := choices{persistent, temporary}, durabilityMark.FindString(text)
	switch {
	case mark == temporaryMark:
		durability = choices{temporary}
	case mark == persistentMark, text == "(instance)":
		durability = choices{persistent}
	}
	text = strings.TrimSuffix(text, mark)
	pattern := func(value []choices, otherwise *storagePattern) *storagePattern {
		head := choices{tagged(xdr.LedgerEntryTypeContractData, owner)}
		return &storagePattern{owner: owner, parts: slices.Concat([]choices{head}, value, []choices{durability}), otherwise: otherwise}
	}
	var loose *storagePattern
	if value, ok := (&keyReader{rest: text, loose: true}).all(); ok {
		loose = pattern(value, nil)
	}
	if raw, err := decodeBase64(strings.Trim(strings.TrimFunc(text, isBlank), `"`)); err == nil && valueType.Check(raw) == nil {
		return pattern([]choices{{raw}}, loose), nil
	}
	r := keyReader{rest: text}
	value, ok := r.all()
	if !ok {
		where := "its end"
		if r.rest != "" && !secretLike.MatchString(text) {
			where = quote(shorten(r.rest, 20))
		}
		return nil, invalid(`%s is not a storage key: it goes wrong at %s; give JSON such as ["Balance", "G..."]`, quote(text), where)
	}
	return pattern(value, loose), nil
}

// A keyReader turns the text of a value into the parts of a pattern. After a failure, rest starts at the fault.
type keyReader struct {
	rest  string
	loose bool // whether to read enums, and bytes in bare hex
}

func (r *keyReader) all() (parts []choices, ok bool) {
	parts, ok = r.value(0)
	r.skipBlanks()
	return parts, ok && r.rest == ""
}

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
	if name := strings.Trim(word, `"`); r.loose && !integerLike.MatchString(word) {
		if isPlainSymbol(name) {
			meanings = append(meanings, variantOf(name, 0))
		}
		if contents, err := hex.DecodeString(word); err == nil && !hashLike.MatchString(word) {
			meanings = append(meanings, tagged(xdr.ScValTypeScvBytes, counted(string(contents))))
		}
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
	var items []keyItem
	for !r.take(end) {
		if len(items) > 0 && !r.take(",") {
			return nil, false
		}
		r.skipBlanks()
		next := keyItem{field: r.nextWord()}
		if next.parts, ok = r.value(depth + 1); ok && t == xdr.ScValTypeScvMap {
			if ok = r.take(":"); ok {
				r.skipBlanks()
				next.word, next.isArray = r.nextWord(), strings.HasPrefix(r.rest, "[")
				next.value, ok = r.value(depth + 1)
			}
		}
		if !ok {
			return nil, false
		}
		items = append(items, next)
	}
	// A contract stores a struct as a map that is sorted by the fields' names.
	if t == xdr.ScValTypeScvMap && !slices.ContainsFunc(items, func(i keyItem) bool { return !isPlainSymbol(i.field) }) {
		slices.SortStableFunc(items, func(a, b keyItem) int { return strings.Compare(a.field, b.field) })
	}
	if r.loose && t == xdr.ScValTypeScvMap {
		if parts := asVariant(items); parts != nil {
			return parts, true
		}
	}
	parts = []choices{{collectionOf(t, len(items))}}
	for _, i := range items {
		parts = append(append(parts, i.parts...), i.value...)
	}
	return parts, true
}

func (r *keyReader) nextWord() string { return strings.Trim(token.FindString(r.rest), `"`) }

// A keyItem is an element of a vector, or a key of a map with its value.
type keyItem struct {
	parts, value []choices
	field, word  string // the key and the value, if they are names
	isArray      bool   // of the value
}

// elements returns the length and the contents of a value that is an array.
func (i keyItem) elements() (int, []choices) {
	head := i.value[0][0]
	return int(binary.BigEndian.Uint32(head[len(head)-4:])), i.value[1:]
}

// asVariant reads {"Name": value}, {"Name": [values]} or {"tag": "Name", "values": [values]} as an enum. Otherwise it is nil.
func asVariant(items []keyItem) []choices {
	if len(items) == 2 && items[0].field == "tag" && items[1].field == "values" && items[1].isArray {
		n, values := items[1].elements()
		return append([]choices{{variantOf(items[0].word, n)}}, values...)
	}
	if len(items) != 1 || !isPlainSymbol(items[0].field) {
		return nil
	}
	only := items[0]
	heads := choices{variantOf(only.field, 1), slices.Concat(collectionOf(xdr.ScValTypeScvMap, 1), only.parts[0][0])}
	if !only.isArray {
		return append([]choices{heads}, only.value...)
	}
	n, values := only.elements()
	return append([]choices{{variantOf(only.field, n), slices.Concat(heads[0], only.value[0][0]), slices.Concat(heads[1], only.value[0][0])}}, values...)
}

// variantOf starts an enum as contracts store it: a vector of its variant's name and its values.
func variantOf(name string, values int) []byte {
	return slices.Concat(collectionOf(xdr.ScValTypeScvVec, 1+values), tagged(xdr.ScValTypeScvSymbol, counted(name)))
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
