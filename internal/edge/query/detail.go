package query

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

// shortValue is the longest vector or map that stays on one line.
const shortValue = 64

// Detail lays out all of a row's entry, as labelled values that hold text from the ledger. It is empty if the entry is
// absent. It follows the entry's schema, so a field that a later protocol adds shows up by itself.
func Detail(row Row) ([]table.Node, error) {
	if row.Entry == nil {
		return nil, nil
	}
	if err := entryType.Check(row.Entry); err != nil {
		return nil, err
	}
	var d describer
	entry := entryType.At(row.Entry)
	_, body := d.arm(entry.Field("Data"))
	top := d.node("", body)
	nodes := top.Children
	if sponsor := d.sponsor(entry); sponsor != "" {
		nodes = append(nodes, table.Node{Label: "sponsor", Text: sponsor})
	}
	return append(nodes, table.Node{Label: "last modified", Text: fmt.Sprint("ledger ", rawxdr.LastModified(row.Entry))}), d.err
}

// sponsor returns the account that pays an entry's reserve, or nothing.
func (d *describer) sponsor(entry rawxdr.Value) string {
	if optional := entry.Field("Ext", "V1", "SponsoringId"); optional.Shape() != nil {
		for account := range optional.Items() {
			return d.text(account)
		}
	}
	return ""
}

// armName returns the JSON name of a union's arm.
func (d *describer) armName(union rawxdr.Value) string {
	arm, _ := union.Arm()
	if arm == nil {
		return d.text(union)
	}
	return xdrjson.ArmNames(union.Shape())[slices.Index(union.Shape().Arms, arm)]
}

func (d *describer) node(label string, v rawxdr.Value) table.Node {
	node := table.Node{Label: label}
	if v.Shape() == nil {
		node.Text = d.text(v) // which keeps the error
		return node
	}
	if text, ok := d.wording(v); ok {
		node.Text = text
		return node
	}
	switch shape := v.Shape(); {
	case shape.GoType == reflect.TypeFor[xdr.ScVal]():
		return d.valueNode(label, v)
	case shape.Kind == rawxdr.Struct:
		node.Children = d.fields(v)
	case shape.Kind == rawxdr.Optional:
		node.Text = "none"
		for present := range v.Items() {
			node = d.node(label, present)
		}
	case shape.Kind == rawxdr.List:
		index := 0
		for item := range v.Items() {
			if child := d.item(shape, index, item); shape.Elem.Kind != rawxdr.Optional || child.Text != "none" {
				node.Children = append(node.Children, child)
			}
			index++
		}
		if node.Children == nil {
			node.Text = "none"
		}
	case shape.Kind == rawxdr.Union && strings.HasPrefix(d.text(v), "{"):
		_, body := d.arm(v)
		if arm := d.armName(v); len(shape.Arms) > 1 && !isVersion(arm) {
			node.Children = []table.Node{d.node(strings.ReplaceAll(arm, "_", " "), body)}
		} else {
			node = d.node(label, body)
		}
	default:
		node.Text = d.text(v)
	}
	return node
}

// isVersion reports whether an arm's name, such as v1, tells a reader nothing.
func isVersion(arm string) bool {
	return integerLike.MatchString(arm[strings.LastIndexByte(arm, 'v')+1:])
}

func (d *describer) item(list *rawxdr.Shape, index int, v rawxdr.Value) table.Node {
	switch list.Elem.GoType {
	case reflect.TypeFor[xdr.ScMapEntry]():
		return d.valueNode(d.whole(v.Field("Key")), v.Field("Val"))
	case reflect.TypeFor[xdr.Signer]():
		return table.Node{Label: d.text(v.Field("Key")), Text: "weight " + d.text(v.Field("Weight"))}
	case reflect.TypeFor[xdr.ContractCostParamEntry]():
		label := strconv.Itoa(index)
		if names := xdrjson.ArmNames(rawxdr.TypeOf[xdr.ContractCostType]().Shape()); index < len(names) {
			label = names[index]
		}
		return table.Node{Label: label, Text: fmt.Sprintf("constant %s, linear %s", d.text(v.Field("ConstTerm")), d.text(v.Field("LinearTerm")))}
	default:
		return d.node(strconv.Itoa(index), v)
	}
}

// valueNode puts a contract's value on one line if it is short, and else gives each of its parts a line.
func (d *describer) valueNode(label string, v rawxdr.Value) table.Node {
	t, body := d.arm(v)
	switch xdr.ScValType(t) {
	case xdr.ScValTypeScvContractInstance:
		return d.node(label, body)
	case xdr.ScValTypeScvVec, xdr.ScValTypeScvMap:
		if raw, _ := v.Raw(); len(raw) > 8*shortValue || len(d.whole(v)) > shortValue {
			return d.node(label, body)
		}
	}
	return table.Node{Label: label, Text: d.whole(v)}
}

var (
	amountFields = []string{"Balance", "Limit", "Amount", "ReserveA", "ReserveB", "TotalPoolShares", "Buying", "Selling"}
	// labels replace the fields' names where those are hard to read.
	labels = map[string]string{
		"SeqNum": "sequence", "NumSubEntries": "subentries", "InflationDest": "inflation destination", "Val": "value",
		"SignerSponsoringIDs": "signers' sponsors", "SeqLedger": "sequence set in ledger", "SeqTime": "sequence set at",
	}
	// flagNames are in the order of their bits.
	flagNames = map[reflect.Type][]string{
		reflect.TypeFor[xdr.AccountEntry]():                     {"auth required", "auth revocable", "auth immutable", "clawback enabled"},
		reflect.TypeFor[xdr.TrustLineEntry]():                   {"authorized", "authorized to maintain liabilities", "clawback enabled"},
		reflect.TypeFor[xdr.OfferEntry]():                       {"passive"},
		reflect.TypeFor[xdr.ClaimableBalanceEntryExtensionV1](): {"clawback enabled"},
	}
)

// fields lists a struct's fields, and those of its extensions beside them.
func (d *describer) fields(v rawxdr.Value) (nodes []table.Node) {
	for _, f := range v.Shape().Fields {
		field := v.Field(f.Name)
		node := table.Node{Label: labels[f.Name]}
		if node.Label == "" {
			node.Label = strings.ReplaceAll(xdrjson.FieldName(f), "_", " ")
		}
		switch {
		case f.Name == "Ext", f.Name == "Body":
			nodes = append(nodes, d.node("", field).Children...)
			continue
		case f.Shape.Kind == rawxdr.Int64 && slices.Contains(amountFields, f.Name):
			node.Text = d.amount(field)
		case f.Name == "Flags":
			node.Text = d.flags(field, flagNames[v.Shape().GoType])
		case f.Name == "Code" && f.Shape.Kind == rawxdr.Opaque:
			node.Text = fmt.Sprintf("%d bytes of Wasm", len(d.bytes(field)))
		default:
			node = d.node(node.Label, field)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func (d *describer) flags(v rawxdr.Value, names []string) string {
	bits, _ := v.Uint()
	var set []string
	for i, name := range names {
		if bits&(1<<i) != 0 {
			set = append(set, name)
		}
	}
	if set == nil {
		return d.text(v)
	}
	return fmt.Sprintf("%d (%s)", bits, strings.Join(set, ", "))
}

// wording puts on one line the types that people know by another form than their structure.
func (d *describer) wording(v rawxdr.Value) (text string, ok bool) {
	switch v.Shape().GoType {
	case reflect.TypeFor[xdr.Asset](), reflect.TypeFor[xdr.TrustLineAsset]():
		return d.asset(v), true
	case reflect.TypeFor[xdr.Price]():
		return fmt.Sprintf("%s (%s/%s)", d.price(v), d.text(v.Field("N")), d.text(v.Field("D"))), true
	case reflect.TypeFor[xdr.Thresholds]():
		t := d.bytes(v)
		return fmt.Sprintf("low %d, medium %d, high %d; master key's weight %d", t[1], t[2], t[3], t[0]), true
	case reflect.TypeFor[xdr.ClaimPredicate]():
		return d.predicate(v), true
	case reflect.TypeFor[xdr.TimePoint]():
		seconds, _ := v.Uint()
		return moment(int64(seconds)), true
	case reflect.TypeFor[xdr.DataValue]():
		if !utf8.Valid(d.bytes(v)) {
			return "0x" + d.text(v), true
		}
	default:
		if v.Shape().Kind != rawxdr.String {
			return "", false
		}
	}
	return strconv.Quote(string(d.bytes(v))), true
}

// predicate says when a balance can be claimed.
func (d *describer) predicate(v rawxdr.Value) string {
	t, body := d.arm(v)
	switch xdr.ClaimPredicateType(t) {
	case xdr.ClaimPredicateTypeClaimPredicateAnd, xdr.ClaimPredicateTypeClaimPredicateOr, xdr.ClaimPredicateTypeClaimPredicateNot:
		var parts []string
		for part := range body.Items() {
			parts = append(parts, d.predicate(part))
		}
		if body.Shape().Kind == rawxdr.Optional {
			if slices.Equal(parts, []string{"unconditional"}) {
				return "never"
			}
			return "not " + strings.Join(parts, "")
		}
		return "(" + strings.Join(parts, " "+d.armName(v)+" ") + ")"
	case xdr.ClaimPredicateTypeClaimPredicateBeforeAbsoluteTime:
		return "before " + moment(d.integer(body))
	case xdr.ClaimPredicateTypeClaimPredicateBeforeRelativeTime:
		return "within " + d.text(body) + " seconds"
	default:
		return d.text(v)
	}
}

// moment shows seconds since 1970 as a date, unless they are zero or too far off to be one.
func moment(seconds int64) string {
	const year10000 = 253402300800
	if seconds <= 0 || seconds >= year10000 {
		return strconv.FormatInt(seconds, 10)
	}
	return time.Unix(seconds, 0).UTC().Format(time.RFC3339)
}
