package explorer

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

// search picks the kind of page that the search names.
func (p *Page) search(ctx context.Context) error {
	if p.Search == "" {
		return p.home(ctx)
	}
	asset, assetErr := query.ParseAsset(p.Search)
	if assetErr == nil {
		return p.assetPage(ctx, store.Filter{Asset: &asset})
	}
	words := strings.Fields(strings.ReplaceAll(p.Search, "/", " "))
	if len(words) == 2 {
		base, baseErr := query.ParseAsset(words[0])
		if counter, err := query.ParseAsset(words[1]); cmp.Or(baseErr, err) == nil {
			return p.pairPage(ctx, base, counter)
		}
	}
	switch address, err := query.ParseHolder(p.Search); {
	case err != nil:
	case address.AccountId != nil:
		return p.accountPage(ctx, address)
	case p.Kept["view"] == "holders":
		return p.assetPage(ctx, store.Filter{Contract: address.ContractId})
	default:
		return p.contractPage(ctx, address)
	}
	name, err := query.ParseName(p.Search, nil)
	if err != nil && len(words) == 1 && strings.Contains(p.Search, ":") {
		return assetErr
	} else if err != nil {
		return err
	}
	return p.entryPage(ctx, name)
}

func (p *Page) examples() *section {
	s := &section{ID: "examples", Title: "What you can search for", Columns: columns("To see", "Type", "For example")}
	const issuer = "GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN"
	for _, example := range [][3]string{
		{"An account or a contract", "Its G... or C... address", issuer},
		{"An asset", "CODE:ISSUER, or XLM", "XLM"},
		{"An order book", "Two assets", "XLM USDC:" + issuer},
		{"Any entry", "Its key in base64, a Wasm's hash, a setting, or an address and a storage key", "state_archival"},
	} {
		s.Rows = append(s.Rows, append(p.cells(example[0], example[1]), p.link(example[2], example[2])))
	}
	return s
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func (p *Page) home(ctx context.Context) error {
	info := p.info
	p.Kind, p.Title = "Network", table.Printable(cmp.Or(info.NetworkPassphrase, "A network without a passphrase"))
	confirmed, history, disk := "no ledger", "only the last ledger", size(info.BucketBytes)+" of buckets, "+size(info.PebbleBytes)+" of Pebble"
	if info.ConfirmedLedger != nil {
		confirmed = fmt.Sprintf("up to ledger %d, by a list of %d validators", *info.ConfirmedLedger, info.Validators)
	} else if info.Validators == 0 {
		confirmed += ", since the store has no list of validators"
	}
	if info.KeepHistory != "none" {
		history = fmt.Sprintf("ledgers %d to %d, in %s", info.OldestLedger, max(p.state.Ledger, info.Ledger), size(info.HistoryBytes))
	}
	for _, gap := range info.HistoryGaps {
		history += fmt.Sprintf(", without %d to %d", gap.First, gap.Last)
	}
	if info.FreeBytes != nil {
		disk += ", " + size(*info.FreeBytes) + " free"
	}
	var indexes []string
	for _, index := range info.Indexes {
		state := "being built"
		if index.Ready {
			state = size(index.Bytes)
		}
		indexes = append(indexes, fmt.Sprintf("%s (%s)", index.Index, state))
	}
	s := p.add("Store")
	s.Facts = p.facts(
		"ledger", fmt.Sprint(info.Ledger), "closed", formatTime(info.CloseTime)+", "+duration.Rounded(max(time.Since(time.Unix(info.CloseTime, 0)), 0))+" ago",
		"confirmed", confirmed, "protocol", fmt.Sprint(info.Protocol), "ledger hash", info.LedgerHash,
		"history", history, "indexes", cmp.Or(strings.Join(indexes, ", "), "none"), "disk", disk)
	p.offer(s, query.Query{Kind: query.InfoKind})
	p.Sections = append(p.Sections, p.examples())
	if info.Suspect != "" {
		p.Warnings = append(p.Warnings, sentence(info.Suspect))
		return nil
	}
	return p.starters(ctx)
}

// starters gives a newcomer something to click.
func (p *Page) starters(ctx context.Context) error {
	s, entries := &section{ID: "starters", Title: "A few entries to start from"}, p.entries("", store.Filter{}, "")
	contracts, err := query.ParseKey(query.ContractAddress(xdr.ContractId{})) // nonces come before it
	if err != nil {
		return err
	}
	for _, t := range []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeContractCode} {
		q := query.Query{Filter: store.Filter{Types: []xdr.LedgerEntryType{t}}, Limit: 2}
		if t == xdr.LedgerEntryTypeContractData {
			q.Cursor = query.Cursor(contracts)
		}
		page, err := query.First[*query.Page](ctx, p.source, q)
		if err != nil {
			return err
		}
		for _, row := range page.Rows {
			cells, err := entries.cells(row)
			if err != nil {
				return err
			}
			s.Columns, s.Rows = entries.columns, append(s.Rows, cells)
		}
	}
	if s.Rows != nil {
		p.Sections = append(p.Sections, s)
	}
	return nil
}
