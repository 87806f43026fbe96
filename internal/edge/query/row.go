package query

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
	"github.com/ledgerstore/ledgerstore/store"
)

// Keys and entries stay bytes here, because the SDK's types cannot hold all that the network has.
var (
	keyType     = rawxdr.TypeOf[xdr.LedgerKey]()
	entryType   = rawxdr.TypeOf[xdr.LedgerEntry]()
	valueType   = rawxdr.TypeOf[xdr.ScVal]()
	addressType = rawxdr.TypeOf[xdr.ScAddress]()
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
	ExpiresAt    *int64          `json:"expiresAt,omitempty"`
	SecondsLeft  *int64          `json:"secondsLeft,omitempty"`
	Entry        []byte          `json:"entry,omitempty"`
	KeyJSON      json.RawMessage `json:"keyJson"`
	EntryJSON    json.RawMessage `json:"entryJson,omitempty"`
}

// Type returns the type of the row's entry.
func (r Row) Type() xdr.LedgerEntryType {
	if arm, _ := keyType.At(r.Key).Arm(); arm != nil {
		return xdr.LedgerEntryType(arm.Value)
	}
	return -1
}

func (r Row) jsonSize() int { return (len(r.Key)+len(r.Entry))*4/3 + len(r.KeyJSON) + len(r.EntryJSON) }

func (r Row) cursor(q Query, _ uint32) Cursor { return q.cursorAfter(r.Key, r.item()) }

// item undoes newRow.
func (r Row) item() store.RawItem {
	item := store.RawItem{Entry: r.Entry, LiveUntil: r.LiveUntil}
	for _, status := range []store.Status{store.Live, store.Expired, store.Archived} {
		if r.Status == status.String() {
			item.Status = status
		}
	}
	return item
}

// newRow returns the row of one key. It keeps the key, and copies the entry.
func (l Local) newRow(key []byte, item store.RawItem) (Row, error) {
	r := Row{Ledger: l.Snapshot.Sequence(), Key: key, Status: item.Status.String(), LiveUntil: item.LiveUntil}
	if item.Status != store.Absent {
		r.Entry, r.LastModified = bytes.Clone(item.Entry), new(rawxdr.LastModified(item.Entry))
	}
	if l.XDROnly {
		return r, nil
	}
	err := r.AddJSON()
	return r, err
}

// AddJSON sets KeyJSON and EntryJSON from the row's XDR.
func (r *Row) AddJSON() (err error) {
	if r.KeyJSON, err = xdrjson.AppendKey(jsonBuffer(r.Key), r.Key); err == nil && r.Entry != nil {
		r.EntryJSON, err = xdrjson.AppendEntry(jsonBuffer(r.Entry), r.Entry)
	}
	return err
}

// jsonBuffer returns an empty buffer that is large enough for most JSON that raw could have.
func jsonBuffer(raw []byte) []byte { return make([]byte, 0, 2*len(raw)+256) }

// appendRowLine appends the line that package json would write for the Row of an entry that exists. It is several
// times faster, since it writes each part straight into the line.
func appendRowLine(dst []byte, ledger uint32, key []byte, item store.RawItem) (_ []byte, err error) {
	dst = strconv.AppendUint(append(dst, `{"ledger":`...), uint64(ledger), 10)
	dst = base64.StdEncoding.AppendEncode(append(dst, `,"key":"`...), key)
	dst = append(append(dst, `","status":"`...), item.Status.String()...)
	dst = strconv.AppendUint(append(dst, `","lastModifiedLedgerSeq":`...), uint64(rawxdr.LastModified(item.Entry)), 10)
	if item.LiveUntil != 0 {
		dst = strconv.AppendUint(append(dst, `,"liveUntilLedgerSeq":`...), uint64(item.LiveUntil), 10)
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, `,"entry":"`...), item.Entry)
	if dst, err = xdrjson.Append(append(dst, `","keyJson":`...), keyType.At(key)); err != nil {
		return nil, err
	}
	dst, err = xdrjson.Append(append(dst, `,"entryJson":`...), entryType.At(item.Entry))
	return append(dst, "}\n"...), err
}
