package query

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLineSize = 1 << 20

// ReadKeys reads a list of keys in the forms of ParseKey, as UTF-8 or UTF-16 with any line ending. Blank lines, spaces,
// quotes, commas and comments from # on are skipped. A bad key gives ErrInvalid with its line.
func ReadKeys(in io.Reader) (keys []xdr.LedgerKeyView, err error) {
	if in, err = asUTF8(in); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLineSize)
	lines.Split(splitLines)
	number := 1
	for ; lines.Scan(); number++ {
		line, _, _ := strings.Cut(lines.Text(), "#")
		for text := range strings.FieldsFuncSeq(line, isFiller) {
			key, err := ParseKey(text)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w, or put # before what is not a key", number, err)
			}
			keys = append(keys, key)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, invalid("line %d is longer than %d bytes; give one key a line", number, maxLineSize)
	}
	return keys, lines.Err()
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
