package kv

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// A table's bloom filter is one block, and Pebble's cache takes no block that is larger than a shard less the shard's
// part of the memtables. Every look-up would read such a filter again. A shard can be as small as 4 MiB under any
// budget, since their number grows with the cores, and three memtables leave a quarter of that. So filters have a limit
// that depends on neither the budget nor the machine, both of which can change after a table is written.
const (
	filterBits    = 10 // for each key
	largestFilter = 512 << 10
	// tableSize lets a table of real entries, at 42 bytes or more each, keep its filter. It holds for every level.
	tableSize = 16 << 20
)

// passAll is a filter in Pebble's format that rules out no key: one line of set bits, one probe, and the count of lines.
var passAll = append(bytes.Repeat([]byte{0xff}, 64), 1, 1, 0, 0, 0)

// boundedBloom is Pebble's bloom filter, but gives passAll to a table with too many keys, such as one of an index.
type boundedBloom struct{ bloom.FilterPolicy }

func (p boundedBloom) NewWriter(kind pebble.FilterType) pebble.FilterWriter {
	return boundedWriter{p.FilterPolicy.NewWriter(kind)}
}

type boundedWriter struct{ pebble.FilterWriter }

func (w boundedWriter) Finish(dst []byte) []byte {
	if filter := w.FilterWriter.Finish(dst); len(filter)-len(dst) <= largestFilter {
		return filter
	}
	return append(dst, passAll...)
}
