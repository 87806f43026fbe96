// Package lowest finds the lowest few of any number of items, in bounded memory.
package lowest

import "slices"

// A Set keeps the n lowest of the items that are added to it. It holds at most twice as many.
type Set[T any] struct {
	n       int
	compare func(a, b T) int
	items   []T
	full    bool // items starts with n sorted ones, so no item above those can be among the lowest
}

// New returns an empty set. n is at least 1.
func New[T any](n int, compare func(a, b T) int) *Set[T] { return &Set[T]{n: n, compare: compare} }

// Add offers an item, which the set may keep.
func (s *Set[T]) Add(item T) {
	if s.full && s.compare(item, s.items[s.n-1]) >= 0 {
		return
	}
	if s.items = append(s.items, item); len(s.items)/2 >= s.n {
		s.Sorted()
	}
}

// Sorted returns the lowest items in order. They are valid until the next Add.
func (s *Set[T]) Sorted() []T {
	slices.SortFunc(s.items, s.compare)
	if len(s.items) >= s.n {
		s.items, s.full = s.items[:s.n], true
	}
	return s.items
}
