package lowest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetKeepsTheLowestInBoundedMemory(t *testing.T) {
	items := rand.New(rand.NewPCG(1, 2)).Perm(100)
	for _, n := range []int{1, 7, 100, 101} {
		set := New(n, cmp.Compare[int])
		for _, item := range items {
			if set.Add(item); len(set.items) > 2*n {
				t.Fatalf("a set of %d holds %d", n, len(set.items))
			}
		}
		if got, want := set.Sorted(), slices.Sorted(slices.Values(items))[:min(n, len(items))]; !slices.Equal(got, want) {
			t.Errorf("the lowest %d are %v", n, got)
		}
	}
}
