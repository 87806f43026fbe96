package source

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// maxSingleSize bounds a ledger that comes without a record mark, and so must be read whole to be recognised.
const maxSingleSize = 64 << 20

// A form is what a file that is given as a stream holds, judged by its first bytes.
type form int

const (
	unknownForm form = iota
	markedForm
	bareForm   // one LedgerCloseMeta
	base64Form // the same as text, as an RPC server gives it
)

var utf8Mark = []byte("\ufeff")

// formOf waits for no more input than a record mark. Its error names content that is known not to be a stream.
func formOf(content *bufio.Reader) (form, error) {
	if _, err := content.Peek(record.MarkSize); errors.Is(err, io.EOF) {
		return markedForm, nil // the scanner tells an empty stream from a cut one
	} else if err != nil {
		return unknownForm, err
	}
	start, _ := content.Peek(content.Buffered())
	text := bytes.TrimLeft(bytes.TrimPrefix(start, utf8Mark), "\" \t\r\n")
	switch {
	case bytes.HasPrefix(start, []byte{0xff, 0xfe}), bytes.HasPrefix(start, []byte{0xfe, 0xff}):
		return unknownForm, errors.New("it is UTF-16 text; save a single ledger in base64 as UTF-8")
	case bytes.HasPrefix(text, []byte("AAAA")):
		return base64Form, nil
	case bytes.HasPrefix(text, []byte("{")):
		return unknownForm, errors.New("it is JSON; give the RPC server's URL, or the base64 of a single metadataXdr")
	case start[0] >= 0x80:
		return markedForm, nil
	case isBatch(start):
		return unknownForm, errors.New("it is a single batch of a data lake; give the lake's root")
	case binary.BigEndian.Uint32(start) <= 0xff:
		return bareForm, nil
	}
	return unknownForm, nil
}

func isBatch(start []byte) bool {
	first, last, count, err := batchRange(start)
	return err == nil && first >= firstLedger && first <= last && count == last-first+1
}

// asRecords returns content as records, which it is already unless it is a single ledger.
func asRecords(content io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(content)
	form, err := formOf(buffered)
	if err != nil || form == markedForm || form == unknownForm {
		return buffered, err
	}
	meta, err := readSingle(buffered, form)
	if err != nil {
		return nil, fmt.Errorf("it has no record marks, and is not a single ledger, bare or in base64: %w", err)
	}
	return io.MultiReader(bytes.NewReader(record.AppendMark(nil, len(meta))), bytes.NewReader(meta)), nil
}

func readSingle(content io.Reader, form form) ([]byte, error) {
	content = transfer.Limit(content, maxSingleSize)
	if form == base64Form {
		content = base64.NewDecoder(base64.StdEncoding, unwrapped{content})
	}
	meta, err := new(window).readMeta(content, 0)
	if err != nil {
		return nil, err
	}
	switch size, err := metaType.Length(meta); {
	case err != nil && !isNewer(meta, err):
		return nil, err
	case err == nil && size < len(meta):
		return nil, fmt.Errorf("%d bytes follow the first", len(meta)-size)
	}
	return meta, nil
}

// unwrapped drops what editors and tools put around base64: a byte order mark, quotes and white space.
type unwrapped struct{ text io.Reader }

func (u unwrapped) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		n, err = u.text.Read(p)
		n = len(slices.DeleteFunc(p[:n], func(c byte) bool { return strings.IndexByte("\ufeff\" \t\r\n", c) >= 0 }))
	}
	return n, err
}
