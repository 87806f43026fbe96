package query

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
)

// A listHeading says which columns of a list hold its names.
type listHeading struct {
	separator rune
	columns   []int // of a name's parts, or nil for the whole line
}

var (
	// These match headings in lower case and without separators.
	nameHeading = regexp.MustCompile(`^(stellar|ledger|public|pub|wasm|claimable|liquidity)?` +
		`((account|address|wallet|holder|owner|seller|contract|key|entry|entries|pool|setting|hash|id)(e?s)?(id|ids|address|hash|xdr)?|balanceids?)$`)
	anyHeading  = regexp.MustCompile(`^(\pL[\pL\d()]{0,31})?$`)
	partHeading = regexp.MustCompile(`^(asset|offerid|storagekey)$`)
)

// parseHeading returns nil unless a line is a heading that leaves no doubt about where the names are.
func parseHeading(line string, hasContract bool) *listHeading {
	h := listHeading{separator: ','}
	if i := strings.IndexAny(line, ",;\t"); i >= 0 {
		h.separator = rune(line[i])
	}
	cells := h.cells(strings.ToLower(dropSeparators.Replace(strings.TrimRightFunc(line, func(r rune) bool { return isBlank(r) || r == h.separator }))))
	var names, parts []int
	for i := range cells {
		switch cells[i] = strings.TrimFunc(cells[i], isBlank); {
		case !anyHeading.MatchString(cells[i]):
			return nil
		case nameHeading.MatchString(cells[i]):
			names = append(names, i)
		case partHeading.MatchString(cells[i]):
			parts = append(parts, i)
		}
	}
	switch key := slices.Index(cells, "key"); {
	case len(cells) == 1: // with a contract, any other word is a storage key
		if hasContract && cells[0] != "storagekey" || !hasContract && names == nil && cells[0] != "name" && cells[0] != "names" {
			return nil
		}
	case key >= 0:
		h.columns = []int{key}
	case len(names) == 1 && len(parts) <= 1 && !slices.Contains(cells, "name"): // that may be a label, or a data entry's
		h.columns = slices.Concat(names, parts)
	default:
		return nil
	}
	return &h
}

func (h *listHeading) cells(line string) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes = h.separator, true
	cells, _ := reader.Read() // with lazy quotes, only an empty line fails
	return cells
}

// nameIn returns the name that a row holds. A row that is too short stays as it is.
func (h *listHeading) nameIn(line string) string {
	if h.columns == nil || len(wordsOf(line)) == 0 {
		return line
	}
	cells := h.cells(line)
	var parts []string
	for _, column := range h.columns {
		if column >= len(cells) {
			return line
		}
		parts = append(parts, cells[column])
	}
	return strings.Join(parts, " ")
}
