package table_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

var columns = []table.Column{{Heading: "TYPE", Implied: true}, {Heading: "NAME", Reserve: 30}, {Heading: "VALUE", Shorten: true}}

func render(t *testing.T, width int, rows ...[]string) string {
	var out strings.Builder
	w := table.NewWriter(&out, width, columns)
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func ExampleWriter() {
	for _, width := range []int{0, 60, 20} {
		w := table.NewWriter(os.Stdout, width, columns)
		_ = w.Write([]string{"fruit", "cooking apples from Kent", "sour until they are baked for an hour or so"})
		_ = w.Flush()
	}
	// Output:
	// TYPE   NAME                      VALUE
	// fruit  cooking apples from Kent  sour until they are baked for an hour or so
	// NAME
	//   VALUE
	// cooking apples from Kent
	//   sour until they are baked for an hour or so
	// NAME
	//   VALUE
	// cooking apples from
	// Kent
	//   sour until they...
}

func TestColumnsStayWhereTheyAre(t *testing.T) {
	for _, width := range []int{0, 80, 50} {
		var rows [][]string
		for i := range 1500 {
			rows = append(rows, []string{"t", strings.Repeat("n", 1+i/50), "=value"})
		}
		offsets := map[int]int{}
		for line := range strings.Lines(render(t, width, rows...)) {
			if i := strings.IndexByte(line, '='); i >= 0 {
				offsets[i]++
			}
		}
		if len(offsets) != 1 {
			t.Errorf("at width %d the values start at %v", width, offsets)
		}
	}
}

func TestLinesFitAndNamesStayWhole(t *testing.T) {
	name := strings.Repeat("G", 56) + " " + strings.Repeat("日本", 20) + ` "two  spaces"`
	value := strings.Repeat("語 v", 60)
	for width := 20; width < 200; width++ {
		var tree strings.Builder
		if err := table.WriteTree(&tree, width, []table.Node{{Label: "a", Children: []table.Node{{Label: name, Text: value}}}}); err != nil {
			t.Fatal(err)
		}
		squeeze := strings.NewReplacer(" ", "", "\n", "").Replace
		for text, whole := range map[string]string{render(t, width, []string{"t", name, value}): name, tree.String(): name + value} {
			for line := range strings.SplitSeq(text, "\n") {
				if uniseg.StringWidth(line) > width {
					t.Fatalf("%q is wider than %d", line, width)
				}
			}
			if !strings.Contains(squeeze(text), squeeze(whole)) || !strings.Contains(text, `"two  spaces"`) || width >= 56 && !strings.Contains(text, name[:56]) {
				t.Fatalf("at width %d:\n%s", width, text)
			}
		}
	}
}
