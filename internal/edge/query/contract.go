package query

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/internal/edge/wasm"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Contract says what a contract is. Its JSON fields are a promise to users.
type Contract struct {
	Ledger   uint32 `json:"ledger"`
	Contract string `json:"contract"`
	// Executable is wasm, or asset for the contract that the network builds for one. It is none without an instance.
	Executable string `json:"executable"`
	WasmHash   string `json:"wasmHash,omitempty"`
	Asset      string `json:"asset,omitempty"`
	// Symbol and Decimals are a token's.
	Symbol   string  `json:"symbol,omitempty"`
	Decimals *uint32 `json:"decimals,omitempty"`
	wasm.Interface
	// WasmError says why the interface may lack something.
	WasmError string `json:"wasmError,omitempty"`
	// Storage has the instance, the persistent and the temporary entries, and their total.
	Storage []Group `json:"storage"`
	// The rest also counts its code and its token balances. Expiry has them all by the time that they have left.
	Expiry []Group `json:"expiry"`
	// FirstExpiry is that of the live persistent entries, and Lapsed counts those that need restoring.
	FirstExpiry          *Expiry `json:"firstExpiry,omitempty"`
	FirstTemporaryExpiry *Expiry `json:"firstTemporaryExpiry,omitempty"`
	Lapsed               int64   `json:"lapsed"`
	// Partial is set if the query's Deadline came first.
	Partial bool `json:"-"`
}

// An Expiry is a last live ledger, and an estimate of when it closes. Its JSON fields are a promise to users.
type Expiry struct {
	LiveUntil uint32 `json:"liveUntilLedgerSeq"`
	ExpiresAt int64  `json:"expiresAt"`
}

func (e Expiry) String() string {
	return fmt.Sprintf("after ledger %d, about %s", e.LiveUntil, time.Unix(e.ExpiresAt, 0).UTC().Format("2006-01-02 15:04 UTC"))
}

// Position implements Answer.
func (c *Contract) Position() Position { return Position{Ledger: c.Ledger} }

func gatherContract(ctx context.Context, source Source, q Query, send func(Answer) error) error {
	id := *q.Contract
	clock, err := ReadClock(ctx, source)
	if err = cmp.Or(err, checkContract(ctx, source, id)); err != nil {
		return err
	}
	c := &Contract{Ledger: clock.Ledger, Contract: ContractAddress(id), Expiry: newStats().Expiry}
	c.Storage = []Group{{Name: "instance"}, {Name: "persistent"}, {Name: "temporary"}, {Name: "total"}}
	code, err := c.readExecutable(ctx, source, id)
	if err != nil {
		return err
	}
	var life Lifetime
	count := func(item store.RawItem, isStorage bool) error {
		key, err := ledgerkey.AppendEntryKey(nil, item.Entry)
		one := Group{Entries: 1, Bytes: int64(len(item.Entry))}
		switch {
		case err != nil || !isStorage && slices.Equal(key[:min(len(key), ledgerkey.ContractPrefixSize)], ledgerkey.ContractPrefix(id)):
			return err // it is counted with the storage
		case !isStorage:
		case ledgerkey.IsInstance(key):
			c.Storage[0].add(one)
		case ledgerkey.IsTemporary(key):
			c.Storage[2].add(one)
		default:
			c.Storage[1].add(one)
		}
		if life.add(item); isStorage {
			c.Storage[3].add(one)
		}
		c.Expiry[expiryGroup(item, clock)].add(one)
		return nil
	}
	for _, item := range code {
		err = cmp.Or(err, count(item, false))
	}
	storageCut, storageErr := gatherItems(ctx, source, q, store.Filter{Contract: &id}, func(item store.RawItem) error { return count(item, true) })
	balancesCut, balancesErr := gatherItems(ctx, source, q, store.Filter{Holders: []xdr.ScAddress{contractHolder(id)}}, func(item store.RawItem) error {
		if !isKeptAlive(item) {
			return nil
		}
		return count(item, false)
	})
	if err = cmp.Or(err, storageErr, balancesErr); err != nil {
		return err
	}
	c.FirstExpiry, c.FirstTemporaryExpiry = clock.expiry(life.Persistent), clock.expiry(life.Temporary)
	c.Lapsed, c.Partial = life.Lapsed, storageCut || balancesCut
	return send(c)
}

func (c Clock) expiry(liveUntil uint32) *Expiry {
	if liveUntil == 0 {
		return nil
	}
	return &Expiry{liveUntil, c.TimeOf(liveUntil)}
}

// readExecutable returns the entries of the contract's code.
func (c *Contract) readExecutable(ctx context.Context, source Source, id xdr.ContractId) ([]store.RawItem, error) {
	instance, err := lookup(ctx, source, instanceKey(id))
	code, codeErr := codeOf(ctx, source, id)
	if err = cmp.Or(err, codeErr); err != nil {
		return nil, err
	}
	t := tokenOf(instance)
	hash, reference := rawxdr.Executable(instance.Entry)
	var module []byte
	if len(code) > 0 {
		module, _ = entryType.At(code[len(code)-1].Entry).Field("Data", "ContractCode", "Code").Bytes() // the last may be a reference
		if reference != nil {
			hash = rawxdr.ReferredWasm(code[0].Entry)
		}
	}
	c.Symbol, c.Decimals, c.WasmHash = t.symbol, t.decimals, hex.EncodeToString(hash)
	switch c.Interface, err = wasm.Read(module); {
	case isAssetContract(instance):
		if c.Executable = "asset"; t.asset != nil {
			c.Asset = t.asset.StringCanonical()
		}
	case hash == nil && reference == nil:
		c.Executable = "none"
	case module == nil:
		c.Executable, c.WasmError = "wasm", "the ledger does not have this Wasm"
	case err != nil:
		c.Executable, c.WasmError = "wasm", err.Error()
	default:
		c.Executable = "wasm"
	}
	return code, nil
}

// Outline lays out the answer as labelled values, which hold text from the ledger.
func (c *Contract) Outline() (nodes []table.Node) {
	add := func(label, text string) {
		if text != "" {
			nodes = append(nodes, table.Node{Label: label, Text: text})
		}
	}
	add("contract", c.Contract)
	add("executable", c.Executable)
	add("wasm hash", c.WasmHash)
	add("wasm error", c.WasmError)
	add("asset", c.Asset)
	if add("symbol", c.Symbol); c.Decimals != nil {
		add("decimals", decimal(*c.Decimals))
	}
	if c.FirstExpiry != nil {
		add("first expires", c.FirstExpiry.String())
	}
	if c.FirstTemporaryExpiry != nil {
		add("temporary data first expires", c.FirstTemporaryExpiry.String())
	}
	if c.Lapsed > 0 {
		add("entries that need restoring", humanize.Comma(c.Lapsed))
	}
	sections := [...]table.Node{{Label: "storage"}, {Label: "functions"}, {Label: "types"}, {Label: "metadata"}}
	addTo := func(i int, label, text string) {
		sections[i].Children = append(sections[i].Children, table.Node{Label: label, Text: text})
	}
	for _, g := range c.Storage {
		addTo(0, g.Name, fmt.Sprintf("%s, %s", english.Plural(int(g.Entries), "entry", "entries"), humanize.IBytes(uint64(g.Bytes))))
	}
	for _, f := range c.Functions {
		addTo(1, f.Name, f.Signature())
	}
	for _, t := range c.Types {
		addTo(2, t.Name, t.Kind+" "+t.Definition())
	}
	for _, pair := range c.Metadata {
		addTo(3, pair.Key, pair.Value)
	}
	return append(nodes, slices.DeleteFunc(sections[:], func(n table.Node) bool { return n.Children == nil })...)
}
