package overlay

import (
	"bytes"
	"slices"
	"sort"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// A gapSet holds ranges of spaced keys in which the innermost transaction is known to see nothing. They are sorted and
// do not overlap.
//
// A caller that deletes the first key of a range and then scans again, as crossing offers does, would otherwise pass
// over all its earlier deletions each time. With the gap that the last scan left, it passes each deletion once.
// Forgetting a gap is always safe. Keeping one is safe only if fill hears of every key that may have appeared.
type gapSet struct{ gaps []gap }

type gap struct{ from, end []byte }

// Gaps are the ranges that are known to be empty once a ledger has committed. The next ledger starts from them, because
// Pebble too passes over deleted keys one by one, until it compacts them. The zero value knows of none.
//
// They hold only if the ledger's layers had every key that its commit adds to a space that transactions scan.
type Gaps struct{ gaps []gap }

// Gaps returns the gaps that the run leaves.
func (r *Run) Gaps() Gaps { return Gaps{r.scope.layer.gaps.gaps} }

// maxGaps bounds the set's memory and the cost of inserting into it. A full set starts again.
const maxGaps = 1 << 14

// search returns the index of the first gap that ends after key, and whether key is in it.
func (s *gapSet) search(key []byte) (i int, inside bool) {
	i = sort.Search(len(s.gaps), func(i int) bool { return bytes.Compare(s.gaps[i].end, key) > 0 })
	return i, i < len(s.gaps) && bytes.Compare(s.gaps[i].from, key) <= 0
}

// skip returns the end of the gap that key is in, or else key.
func (s *gapSet) skip(key []byte) []byte {
	if i, inside := s.search(key); inside {
		return s.gaps[i].end
	}
	return key
}

// add notes that nothing lies in [from, end), and joins that range with the gaps that it meets.
func (s *gapSet) add(from, end []byte) {
	first := sort.Search(len(s.gaps), func(i int) bool { return bytes.Compare(s.gaps[i].end, from) >= 0 })
	last := first
	for ; last < len(s.gaps) && bytes.Compare(s.gaps[last].from, end) <= 0; last++ {
		if bytes.Compare(s.gaps[last].from, from) < 0 {
			from = s.gaps[last].from
		}
		if bytes.Compare(s.gaps[last].end, end) > 0 {
			end = s.gaps[last].end
		}
	}
	s.replace(first, last, gap{bytes.Clone(from), bytes.Clone(end)})
}

// fill takes a key out of its gap, if it is in one. A cluster's layers have a nil set.
func (s *gapSet) fill(key []byte) {
	if s.empty() {
		return
	}
	if i, inside := s.search(key); inside {
		s.replace(i, i+1, gap{s.gaps[i].from, bytes.Clone(key)}, gap{kv.JustAfter(nil, key), s.gaps[i].end})
	}
}

func (s *gapSet) empty() bool { return s == nil || len(s.gaps) == 0 }

func (s *gapSet) replace(first, last int, with ...gap) {
	with = slices.DeleteFunc(with, func(g gap) bool { return bytes.Compare(g.from, g.end) >= 0 })
	if s.gaps = slices.Replace(s.gaps, first, last, with...); len(s.gaps) > maxGaps {
		s.gaps = nil
	}
}

// undo is called before a layer is rolled back, which brings back the keys that it deleted. It reads the batch's bytes
// and not through an iterator, because a rollback may come after the database has closed.
func (s *gapSet) undo(l *layer) {
	for writes := l.batch.Reader(); !s.empty(); {
		_, key, _, more, err := writes.Next()
		if err != nil {
			s.gaps = nil
		}
		if !more {
			return
		}
		s.fill(key)
	}
}
