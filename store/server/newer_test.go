package server

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A muxed contract address and its strkey, as another SDK publishes them.
const (
	muxedXDR    = "AAAABQAAAAAAAeJANj6qOGeEH7rQ9O2Ix3nk/mblaiRw3JjA7JwHPQXHsQM="
	muxedStrkey = "WA3D5KRYM6CB7OWQ6TWYRR3Z4T7GNZLKERYNZGGA5SOAOPIFY6YQGAAAAAAAAAPCIA6IG"
)

// wantEverywhere asks each route that takes a key, and expects the entry's very bytes or the address in its JSON.
func (r *rig) wantEverywhere(row query.Row, address string) {
	r.t.Helper()
	key, form := encodeBase64(row.Key), url.Values{"key": {encodeBase64(row.Key)}}.Encode()
	const call = `{"jsonrpc":"2.0","id":1,"method":"getLedgerEntries","params":{"keys":[%q],"xdrFormat":%q}}`
	data := row.Entry[4 : len(row.Entry)-4] // without the last change and the extension
	r.want("/", fmt.Sprintf(call, key, "base64"), 200, `*"xdr":"`+encodeBase64(data)+`"*`)
	r.want("/", fmt.Sprintf(call, key, "json"), 200, `*"dataJson":*"address":"`+address+`"*`)
	r.want("/get", form, 200, `*"entry":"`+encodeBase64(row.Entry)+`"*"address":"`+address+`"*`)
	r.want("/getledgerentry", form, 200, `*"entry":"`+encodeBase64(row.Entry)+`"*`)
	if row.Status != store.Archived.String() {
		r.want("/getledgerentryraw", form, 200, `*"entry":"`+encodeBase64(row.Entry)+`"*`)
	}
}

func TestAnEntryThatTheSDKCannotHold(t *testing.T) {
	address, err := base64.StdEncoding.DecodeString(muxedXDR)
	storetest.Check(t, err)
	// The twin has a muxed account, which is as long as a muxed contract, so the two entries pay the same rent.
	plain := xdr.ScVal{Type: xdr.ScValTypeScvAddress, Address: &xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeMuxedAccount, MuxedAccount: &xdr.MuxedEd25519Account{}}}
	like, twin := sample.Data(77, "a", sample.Persistent, ""), sample.Data(77, "b", sample.Persistent, "")
	like.Data.ContractData.Val, twin.Data.ContractData.Val = plain, plain
	raw := bytes.Replace(sample.XDR(like), sample.XDR(plain), slices.Concat([]byte{0, 0, 0, 18}, address), 1)

	r := &rig{t: t, node: qt.New(t, 30)}
	ledger := r.node.Next()
	tx, err := ledger.Begin()
	storetest.Check(t, err)
	storetest.Check(t, tx.PutRaw(raw))
	storetest.Check(t, storetest.Put(twin, sample.TTL(like, 25), sample.TTL(twin, 25))(tx))
	_, err = tx.ChangesRaw()
	storetest.Check(t, err)
	_, err = tx.Commit()
	storetest.Check(t, err)
	r.node.Finish(ledger)
	r.Handler, r.url = start(t, r.node.Store)

	client := connect(t, r.url)
	listing := query.Query{Kind: query.ExpiringKind, Contracts: []xdr.ContractId{sample.ID(77)}, Within: query.Span{Ledgers: 10}, ExtendTo: query.Span{Ledgers: 1000}}
	page, err := query.First[*query.Page](t.Context(), client, listing)
	if err != nil || len(page.Rows) != 2 || !bytes.Equal(page.Rows[0].Entry[4:], raw[4:]) {
		t.Fatalf("got %v, %v", page.Rows, err)
	}
	if got, want := *page.Rows[0].Rent, *page.Rows[1].Rent; got != want || want == 0 {
		t.Errorf("the rent is %d, and its twin's is %d", got, want)
	}
	if d, err := query.Describe(page.Rows[0], nil); d.Value != muxedStrkey {
		t.Errorf("the entry is described as %q, %v", d, err)
	}
	r.wantEverywhere(page.Rows[0], muxedStrkey)
	r.want("/scan", "type=contract_data", 200, `*"address":"`+muxedStrkey+`"*`)

	// A footprint can hold such a key, though no entry has one.
	key := slices.Concat([]byte{0, 0, 0, 6}, address, []byte{0, 0, 0, 1, 0, 0, 0, 1})
	r.want("/get", url.Values{"key": {encodeBase64(key)}}.Encode(), 200, `*"status":"absent"*"contract":"`+muxedStrkey+`"*`)
	r.want("/get", "key="+muxedStrkey, 400, "*use its contract, CA3D5KRYM6CB7OWQ6TWYRR3Z4T7GNZLKERYNZGGA5SOAOPIFY6YQG*")
}

// The network refuses such a storage key today, but a later protocol may add others that the SDK cannot hold.
func TestPagesGoOnAfterAKeyThatTheSDKCannotHold(t *testing.T) {
	address, err := base64.StdEncoding.DecodeString(muxedXDR)
	storetest.Check(t, err)
	r := &rig{t: t, node: qt.New(t, 30)}
	r.node.Keep(store.Retention{All: true})
	since := r.node.Sequence()
	ledger := r.node.Next()
	var keys [][]byte
	_, err = ledger.Update(func(tx *txn.Tx) error {
		for _, durability := range []xdr.ContractDataDurability{sample.Temporary, sample.Persistent} {
			like := sample.Data(77, "name", durability, "")
			name, muxed := sample.XDR(like.Data.ContractData.Key), slices.Concat([]byte{0, 0, 0, 18}, address)
			key, ttl := bytes.Replace(sample.XDR(sample.Key(like)), name, muxed, 1), sample.TTL(like, since+5)
			keys, ttl.Data.Ttl.KeyHash = append(keys, key), sha256.Sum256(key)
			// PutRaw refuses the key too.
			ordered, err := ledgerkey.AppendKey(nil, key)
			storetest.Check(t, errors.Join(err, (*overlay.Tx)(tx).Put(ordered, bytes.Replace(sample.XDR(like), name, muxed, 1)), tx.Put(ttl)))
		}
		_, err := tx.ChangesRaw()
		return err
	})
	storetest.Check(t, err)
	r.node.Finish(ledger)
	r.Handler, r.url = start(t, r.node.Store)

	client, contract := connect(t, r.url), xdr.ContractId(sample.ID(77))
	filter := store.Filter{Contract: &contract}
	for _, listing := range []query.Query{{Filter: filter}, {Kind: query.ExpiringKind, Contracts: []xdr.ContractId{contract}, Within: query.Span{Ledgers: 10}}} {
		var got [][]byte
		listing.Limit = 1
		for page, err := range query.Answers[*query.Page](t.Context(), client, listing) {
			storetest.Check(t, err)
			for _, row := range page.Rows {
				got = append(got, row.Key)
			}
		}
		if !slices.EqualFunc(got, keys, bytes.Equal) {
			t.Errorf("the pages have the keys %x, want %x", got, keys)
		}
	}
	cursor := slices.Concat(binary.BigEndian.AppendUint32(nil, since), keys[0])
	changes, err := query.First[*query.ChangePage](t.Context(), client, query.Query{Kind: query.ChangesKind, Filter: filter, Cursor: cursor})
	if err != nil || len(changes.Rows) != 1 || !bytes.Equal(changes.Rows[0].Key, keys[1]) {
		t.Errorf("the changes after the first key are %v, %v", changes.Rows, err)
	}
	counts := query.Query{Kind: query.TallyKind, Filter: filter, Cursor: keys[0]}
	if tally, err := query.First[*query.Tally](t.Context(), client, counts); err != nil || len(tally.Contracts) != 1 || tally.Contracts[0].Entries != 1 {
		t.Errorf("the tally after the first key is %v, %v", tally.Contracts, err)
	}
}

func TestServesProtocol30(t *testing.T) {
	stream := vectors.Recent(t, "p30")
	r := &rig{t: t, node: chaintest.Import(t, stream)}
	r.Handler, r.url = start(t, r.node.Store)
	client, asked := connect(t, r.url), map[string]bool{}
	for page, err := range query.Answers[*query.Page](t.Context(), client, query.Query{}) {
		storetest.Check(t, err)
		for _, row := range page.Rows {
			_, rest, muxed := strings.Cut(string(row.EntryJSON), `"address":"W`)
			if muxed && !asked[row.Status] && !query.IsTemporary(row.Entry) {
				asked[row.Status] = true
				r.wantEverywhere(row, "W"+rest[:len(muxedStrkey)-1])
			}
		}
	}
	if !asked["live"] || !asked["archived"] {
		t.Errorf("muxed contracts were found only in %v", asked)
	}
	info, err := query.First[*query.Info](t.Context(), client, query.Query{Kind: query.InfoKind})
	if err != nil || info.CloseTimeMs/1000 != info.CloseTime || info.CloseTimeMs%1000 == 0 {
		text, _ := json.Marshal(info)
		t.Errorf("got %s, %v", text, err)
	}
}
