package scan

import (
	"bytes"
	"iter"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// NodeRecords yields what convert makes of a copy of each of the node's own records whose key starts with prefix.
func NodeRecords[T any](open func() State, prefix []byte, convert func(key, value []byte) T) iter.Seq2[T, error] {
	r := Range{Spaces: []kv.Space{kv.Record}, Prefixes: [][]byte{bytes.Clone(prefix)}}
	return Each(open, r, func(_ State, record Record) (T, error) {
		return convert(append([]byte{}, record.Key...), append([]byte{}, record.Value...)), nil
	})
}
