package source

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// maxBetweenMetas bounds the JSON before, between and after the metas of a page. A header and a few numbers belong there.
const maxBetweenMetas = 1 << 20

var errNotJSON = errors.New("the answer is not JSON-RPC")

// A jsonStream walks an answer as it arrives. Package json cannot, since it holds each string whole, however long.
// The first error sticks, and ends every loop.
type jsonStream struct {
	src  *bufio.Reader
	used int // the bytes since the last long string
	err  error
}

func (j *jsonStream) fail(err error) {
	if err == io.EOF { //nolint:errorlint // any other error names its own cause
		err = fmt.Errorf("%w: it is cut short", errNotJSON)
	}
	j.err = cmp.Or(j.err, err)
}

// next returns a byte, or zero after an error.
func (j *jsonStream) next() byte {
	if j.used++; j.used > maxBetweenMetas {
		j.fail(fmt.Errorf("%w: over %d bytes of the page are not a ledger's meta", transfer.ErrTooLarge, maxBetweenMetas))
	}
	if j.err != nil {
		return 0
	}
	c, err := j.src.ReadByte()
	j.fail(err)
	return c
}

// peek skips white space and returns the byte after it.
func (j *jsonStream) peek() byte {
	for {
		if c := j.next(); c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			_ = j.src.UnreadByte()
			return c
		}
	}
}

func (j *jsonStream) expect(want byte) {
	if j.peek() != want {
		start, _ := j.src.Peek(j.src.Buffered())
		j.fail(&strayText{string(start)})
	}
	j.next()
}

// strayText is what stood where JSON should. The caller hides any secret in it before showing it.
type strayText struct{ text string }

func (*strayText) Error() string { return errNotJSON.Error() }

// each calls item for each member of an object or an array, which it takes to be empty if it is null.
func (j *jsonStream) each(opener, closer byte, item func()) {
	if j.peek() == 'n' {
		j.decode(new(struct{}))
		return
	}
	j.expect(opener)
	for first := true; j.peek() != closer && j.err == nil; first = false {
		if !first {
			j.expect(',')
		}
		item()
	}
	j.next()
}

// object calls field with each name in lower case. field must read the value.
func (j *jsonStream) object(field func(name string)) {
	j.each('{', '}', func() {
		var name string
		j.decode(&name)
		j.expect(':')
		field(strings.ToLower(name))
	})
}

func (j *jsonStream) array(item func()) { j.each('[', ']', item) }

func (j *jsonStream) skip() { j.decode(new(json.RawMessage)) }

// decode finds the end of a short value, and leaves the rest to package json.
func (j *jsonStream) decode(into any) {
	var text []byte
	for depth, quoted := 0, false; j.err == nil; {
		c := j.next()
		switch {
		case quoted && c == '\\':
			text, c = append(text, c), j.next()
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
		case depth == 0 && strings.IndexByte(",:]}", c) >= 0:
			_ = j.src.UnreadByte()
			if err := json.Unmarshal(text, into); err != nil {
				j.fail(&strayText{string(text)})
			}
			return
		case c == '}', c == ']':
			depth--
		}
		text = append(text, c)
	}
}

// longString returns the content of a string of any length. It must be read to its end.
func (j *jsonStream) longString() io.Reader {
	j.expect('"')
	return &jsonString{jsonStream: j}
}

type jsonString struct {
	*jsonStream
	ended bool
}

func (s *jsonString) Read(p []byte) (int, error) {
	if s.ended {
		return 0, io.EOF
	}
	if s.err == nil {
		_, err := s.src.Peek(1)
		s.fail(err)
	}
	if s.err != nil || len(p) == 0 {
		return 0, s.err
	}
	plain, _ := s.src.Peek(min(len(p), s.src.Buffered()))
	for _, special := range []byte{'"', '\\'} {
		plain, _, _ = bytes.Cut(plain, []byte{special})
	}
	if len(plain) > 0 {
		return s.src.Read(p[:len(plain)])
	}
	if s.used = 0; s.next() == '"' {
		s.ended = true
		return 0, io.EOF
	}
	// Some encoders escape the slash or the plus sign of base64.
	escape := []byte{'"', '\\', s.next()}
	if escape[2] == 'u' {
		escape = append(escape, s.next(), s.next(), s.next(), s.next())
	}
	var char string
	if err := json.Unmarshal(append(escape, '"'), &char); err != nil {
		s.fail(&strayText{string(escape[1:])})
	}
	return copy(p, char), s.err
}
