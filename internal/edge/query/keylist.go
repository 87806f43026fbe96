package query

import (
	"bufio"
	"bytes"
	"encoding/csv"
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

const maxLineSize = 1 << 20

// ReadNames reads a list of names, as UTF-8 or UTF-16 with any line ending. Blank lines, spaces, quotes, commas and
// comments from # on are skipped. A bad name gives ErrInvalid with its line. contract is as for ParseName.
func ReadNames(in io.Reader, contract *xdr.ContractId) (names []Name, err error) {
	if in, err = asUTF8(in); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLineSize)
	lines.Split(splitLines)
	number := 1
	for ; lines.Scan(); number++ {
		found, err := namesInLine(lines.Text(), contract)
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
