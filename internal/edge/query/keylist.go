package query

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLineSize, maxArraySize = 1 << 20, 64 << 20

// ReadNames reads a list of names, as UTF-8 or UTF-16 with any line ending: one a line, under a heading or not, or as
// one JSON array. Blank lines, spaces, quotes, commas and comments from # on are skipped. A bad name gives ErrInvalid
// with its line. contract is as for ParseName.
func ReadNames(in io.Reader, contract *xdr.ContractId) (names []Name, err error) {
	if in, err = asUTF8(in); err != nil {
		return nil, err
	}
	var start bytes.Buffer
	if items := readArray(io.TeeReader(in, &start), contract != nil); items != nil {
		return parseItems(items, contract)
	}
	lines := bufio.NewScanner(io.MultiReader(&start, in))
	lines.Buffer(nil, maxLineSize)
	lines.Split(splitLines)
	var heading *listHeading
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Text()
		if heading != nil {
			line = heading.nameIn(line)
		} else if len(names) == 0 {
			if heading = parseHeading(line, contract != nil); heading != nil {
				continue
			}
		}
		found, err := namesInLine(line, contract)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w, or put # before what is not a key", number, err)
		}
		names = append(names, found...)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, invalid("line %d is longer than %d bytes; give one key a line", number, maxLineSize)
	}
	return names, lines.Err()
}

// readArray returns the items of input that is one JSON array of names, or else nil. With a contract, an array is
// likelier to be one storage key, so each item must be a whole key or an enum.
func readArray(in io.Reader, hasContract bool) (items []string) {
	decoder := json.NewDecoder(io.LimitReader(in, maxArraySize))
	if open, _ := decoder.Token(); open != json.Delim('[') {
		return nil
	}
	for decoder.More() {
		var item json.RawMessage
		var compact bytes.Buffer
		if decoder.Decode(&item) != nil || json.Compact(&compact, item) != nil {
			return nil
		}
		text, isString := unquote(compact.String())
		if !isString {
			text = compact.String()
		}
		if _, err := DecodeKey(text); hasContract && err != nil && !strings.HasPrefix(text, `["`) {
			return nil
		}
		items = append(items, text)
	}
	_, closeErr := decoder.Token()
	if _, err := decoder.Token(); closeErr != nil || !errors.Is(err, io.EOF) || decoder.InputOffset() >= maxArraySize {
		return nil
	}
	return items
}

func parseItems(items []string, contract *xdr.ContractId) (names []Name, err error) {
	names = make([]Name, len(items))
	for i, item := range items {
		if names[i], err = ParseName(item, contract); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return names, nil
}

// beforeComment matches a line up to the first # that is outside quotes.
var beforeComment = regexp.MustCompile(`^(?:` + quotedText + `|[^#])*`)

// namesInLine reads a line as one name, or as several names of one word each.
func namesInLine(line string, contract *xdr.ContractId) (names []Name, err error) {
	words := wordsOf(line)
	if isListOfKeys(words) && contract == nil {
		return parseEach(words)
	}
	whole := strings.TrimFunc(beforeComment.FindString(line), func(r rune) bool { return isBlank(r) || r == ',' || r == ';' })
	if whole == "" {
		return nil, nil
	}
	readings := []string{whole}
	// A spreadsheet puts a cell in quotes if it has commas or quotes. Alone, "text" in quotes is a storage key.
	if cells, err := csv.NewReader(strings.NewReader(whole)).Read(); err == nil && len(cells) == 1 && cells[0] != whole {
		readings = append(readings, cells[0])
		if contract != nil && strings.ContainsAny(cells[0], `[{"`) {
			slices.Reverse(readings)
		}
	}
	var name Name
	for _, text := range readings {
		if name, err = ParseName(text, contract); err == nil {
			return []Name{name}, nil
		}
	}
	if contract != nil || strings.HasPrefix(whole, "{") {
		return nil, err
	}
	names, wordErr := parseEach(words)
	if wordErr != nil && addressLike.MatchString(words[0]) {
		return nil, err // after an address, one name is likelier than a list
	}
	return names, wordErr
}

func wordsOf(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.FieldsFunc(line, isFiller)
}

// isListOfKeys reports whether words are all accounts, contracts or base64 keys. Such a line is always several keys,
// though "C... G..." could also name a contract's storage key that is an address.
func isListOfKeys(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		if addressLike.MatchString(word) {
			return !strings.ContainsAny(word[:1], "GgCc")
		}
		_, err := DecodeKey(word)
		return err != nil
	})
}

func parseEach(words []string) (names []Name, err error) {
	for _, word := range words {
		keys, err := parseWord(word)
		if err != nil {
			return nil, err
		}
		names = append(names, Name{text: word, keys: keys})
	}
	return names, nil
}

// asUTF8 tells UTF-16 by its byte order mark, or else by the zero half of its first character.
func asUTF8(in io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	start, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	encoding := unicode.UTF8
	switch bytes.IndexByte(start, 0) {
	case 0:
		encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case 1:
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return transform.NewReader(buffered, unicode.BOMOverride(encoding.NewDecoder())), nil
}

// splitLines is bufio.ScanLines, with a lone CR as a line's end too.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
