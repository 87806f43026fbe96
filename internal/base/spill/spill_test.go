package spill

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestRecordsComeBackInOrderAndLeaveNoFile(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, memory := range []int{1, 1000, 1 << 20} {
		sorter, rng := Sorter{Memory: memory}, rand.New(rand.NewPCG(1, 0))
		var want, got [][]byte
		for range 500 {
			want = append(want, fmt.Append(nil, rng.IntN(300)))
			if err := sorter.Add(want[len(want)-1]); err != nil {
				t.Fatal(err)
			}
		}
		err := sorter.Each(func(record []byte) error {
			got = append(got, record)
			return nil
		})
		files, _ := os.ReadDir(os.TempDir())
		if slices.SortFunc(want, bytes.Compare); err != nil || !slices.EqualFunc(got, want, bytes.Equal) || len(files) > 0 {
			t.Errorf("with %d bytes: %q, %v, files %v", memory, got, err, files)
		}
		sorter.Close()
	}
}
