package query

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
	"github.com/ledgerstore/ledgerstore/store"
)

// Keys and entries stay bytes here, because the SDK's types cannot hold all that the network has.
var (
	keyType   = rawxdr.TypeOf[xdr.LedgerKey]()
	entryType = rawxdr.TypeOf[xdr.LedgerEntry]()
)

// A Row is the answer about one key. Its JSON fields are a promise to users.
type Row struct {
	Ledger       uint32          `json:"ledger"`
	Key          []byte          `json:"key"`
	Status       string          `json:"status"`
	LastModified *uint32         `json:"lastModifiedLedgerSeq,omitempty"`
	LiveUntil    uint32          `json:"liveUntilLedgerSeq,omitempty"`
	Action       Action          `json:"action,omitempty"`
	Rent         *int64          `json:"rent,omitempty"`
	Entry        []byte          `json:"entry,omitempty"`
	KeyJSON      json.RawMessage `json:"keyJson"`
	EntryJSON    json.RawMessage `json:"entryJson,omitempty"`
}

// fill makes r the row of one key. It copies the key and the entry, reusing any memory that r already has.
func (r *Row) fill(ledger uint32, key []byte, item store.RawItem) (err error) {
	old := *r
	*r = Row{Ledger: ledger, Key: append(old.Key[:0], key...), Entry: old.Entry[:0], Status: item.Status.String(), LiveUntil: item.LiveUntil}
	if r.KeyJSON, err = xdrjson.AppendKey(emptied(old.KeyJSON, key), key); err != nil || item.Status == store.Absent {
		return err
	}
	if r.EntryJSON, err = xdrjson.AppendEntry(emptied(old.EntryJSON, item.Entry), item.Entry); err != nil {
		return err
	}
	r.Entry, r.LastModified = append(r.Entry, item.Entry...), new(rawxdr.LastModified(item.Entry))
	return nil
}

// emptied returns buf with no contents, and with room for most JSON that raw could have.
func emptied(buf, raw []byte) []byte { return slices.Grow(buf[:0], 2*len(raw)+256) }

// appendLine appends the JSON of a row just as fill made it, and a newline. It gives what package json would, but
// several times faster, since it does not parse KeyJSON and EntryJSON again.
func (r *Row) appendLine(dst []byte) []byte {
	dst = strconv.AppendUint(append(dst, `{"ledger":`...), uint64(r.Ledger), 10)
	dst = base64.StdEncoding.AppendEncode(append(dst, `,"key":"`...), r.Key)
	dst = append(append(append(dst, `","status":"`...), r.Status...), '"')
	if r.LastModified != nil {
		dst = strconv.AppendUint(append(dst, `,"lastModifiedLedgerSeq":`...), uint64(*r.LastModified), 10)
	}
	if r.LiveUntil != 0 {
		dst = strconv.AppendUint(append(dst, `,"liveUntilLedgerSeq":`...), uint64(r.LiveUntil), 10)
	}
	if len(r.Entry) > 0 {
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"entry":"`...), r.Entry), '"')
	}
	dst = append(append(dst, `,"keyJson":`...), r.KeyJSON...)
	if len(r.EntryJSON) > 0 {
		dst = append(append(dst, `,"entryJson":`...), r.EntryJSON...)
	}
	return append(dst, "}\n"...)
}
