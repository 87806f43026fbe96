// Package wasm reads what a contract's Wasm says about itself: its functions, its types and its metadata.
// Anyone can upload a Wasm, so all of that text is a stranger's, and nothing checks that the code agrees with it.
package wasm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// An Interface is all that a module declares. Its JSON fields, and those of its parts, are a promise to users.
type Interface struct {
	Functions []Function `json:"functions"`
	Types     []Type     `json:"types"`
	Metadata  []Pair     `json:"metadata"`
}

// A Pair is one item of metadata.
type Pair struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Read returns a module's interface. After an error it still has all that could be read.
func Read(module []byte) (Interface, error) {
	i := Interface{Functions: []Function{}, Types: []Type{}, Metadata: []Pair{}}
	sections, err := customSections(module)
	return i, errors.Join(err,
		eachEntry(sections, "contractspecv0", i.addSpec),
		eachEntry(sections, "contractenvmetav0", func(entry *xdr.ScEnvMetaEntry) {
			i.Metadata = append(i.Metadata, Pair{"protocol", fmt.Sprint(entry.InterfaceVersion.Protocol)})
		}),
		eachEntry(sections, "contractmetav0", func(entry *xdr.ScMetaEntry) { i.Metadata = append(i.Metadata, Pair{entry.V0.Key, entry.V0.Val}) }))
}

// customSections returns the named sections. Those with one name are joined, as a linker would join them.
func customSections(module []byte) (map[string][]byte, error) {
	const custom = 0
	sections := map[string][]byte{}
	rest, isWasm := bytes.CutPrefix(module, []byte("\x00asm\x01\x00\x00\x00"))
	if !isWasm {
		return nil, errors.New("the code is not a Wasm module")
	}
	for len(rest) > 0 {
		body, after, whole := cutSized(rest[1:])
		if whole && rest[0] == custom {
			var name []byte
			if name, body, whole = cutSized(body); whole {
				sections[string(name)] = append(sections[string(name)], body...)
			}
		}
		if !whole {
			return sections, fmt.Errorf("the Wasm's section at byte %d is cut short", len(module)-len(rest))
		}
		rest = after
	}
	return sections, nil
}

// cutSized splits off the bytes that follow their length in LEB128.
func cutSized(data []byte) (part, rest []byte, whole bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n:][:size], data[n:][size:], true
}

// eachEntry decodes a section that is a run of XDR values.
func eachEntry[T any, P interface {
	*T
	xdr.DecoderFrom
}](sections map[string][]byte, name string, visit func(P)) error {
	for rest := sections[name]; len(rest) > 0; {
		entry := P(new(T))
		raw, err := rawxdr.TypeOf[T]().At(rest).Raw()
		if err == nil {
			err = rawxdr.Decode(raw, entry)
		}
		if err != nil {
			return fmt.Errorf("the Wasm's %s cannot be read from byte %d on: %w", name, len(sections[name])-len(rest), err)
		}
		visit(entry)
		rest = rest[len(raw):]
	}
	return nil
}
