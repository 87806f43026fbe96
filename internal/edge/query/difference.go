package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

// DescribeChange is Describe for a change. The value lists the fields that differ, or is the entry in brief if it was
// created or is gone.
func DescribeChange(row ChangeRow, listed *xdr.ContractId) (Description, error) {
	before, after := Row{Key: row.Key, Entry: row.Before}, Row{Key: row.Key, Entry: row.After}
	shown := after
	if row.After == nil {
		shown = before
	}
	description, err := Describe(shown, listed)
	if err != nil {
		return description, err
	}
	differences := []string{description.Value}
	if row.Before != nil && row.After != nil {
		if differences, err = differingFields(before, after); err != nil {
			return description, err
		}
	}
	switch was, is := row.LiveUntilBefore, row.LiveUntilAfter; {
	case was == is:
	case was == 0:
		differences = append(differences, fmt.Sprint("live until ", is))
	case is == 0:
		differences = append(differences, fmt.Sprint("was live until ", was))
	default:
		differences = append(differences, fmt.Sprintf("live until %d -> %d", was, is))
	}
	description.Value = cmp.Or(strings.Join(differences, "; "), "the same value")
	return description, nil
}

// A field is one line of an entry's Detail, named by the labels that lead to it.
type field struct{ path, text string }

func differingFields(before, after Row) (differences []string, err error) {
	was, beforeErr := fieldsOf(before)
	is, afterErr := fieldsOf(after)
	left := make(map[string][]string, len(was))
	for _, f := range was {
		left[f.path] = append(left[f.path], f.text)
	}
	take := func(path string) (text string, found bool) {
		texts := left[path]
		if len(texts) == 0 {
			return "none", false
		}
		left[path] = texts[1:]
		return texts[0], true
	}
	for _, f := range is {
		if text, _ := take(f.path); text != f.text {
			differences = append(differences, fmt.Sprintf("%s %s -> %s", f.path, text, f.text))
		}
	}
	for _, f := range was {
		if text, found := take(f.path); found && text != "none" {
			differences = append(differences, fmt.Sprintf("%s %s -> none", f.path, text))
		}
	}
	return differences, cmp.Or(beforeErr, afterErr)
}

// fieldsOf leaves out the last-modified ledger, which differs in every change.
func fieldsOf(row Row) ([]field, error) {
	nodes, err := Detail(row)
	return appendFields(nil, "", slices.DeleteFunc(nodes, func(n table.Node) bool { return n.Label == "last modified" })), err
}

func appendFields(fields []field, path string, nodes []table.Node) []field {
	for _, node := range nodes {
		if node.Text != "" {
			fields = append(fields, field{path + node.Label, node.Text})
		}
		fields = appendFields(fields, path+node.Label+".", node.Children)
	}
	return fields
}
