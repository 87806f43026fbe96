package query

import (
	"context"

	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Header is what exports need to know of a ledger besides its entries. Its JSON fields are a promise to users.
type Header struct {
	Ledger      uint32 `json:"ledger"`
	Protocol    uint32 `json:"protocol"`
	CloseTime   int64  `json:"closeTime"`
	BaseReserve uint32 `json:"baseReserve"`
	// FeePool is a decimal amount of lumens.
	FeePool           string `json:"feePool"`
	NetworkPassphrase string `json:"networkPassphrase"`
}

// Position implements Answer. A header is the first answer of an export, so more questions will follow.
func (h *Header) Position() Position { return Position{Ledger: h.Ledger, More: true} }

// ReadHeader describes a source's ledger.
func ReadHeader(ctx context.Context, source Source) (*Header, error) {
	return First[*Header](ctx, source, Query{Kind: HeaderKind})
}

func (l Local) header(_ context.Context, _ Query, send func(Answer) error) error {
	header := l.Snapshot.Header().Header
	return send(&Header{
		Ledger: l.Snapshot.Sequence(), Protocol: l.Snapshot.Protocol(), NetworkPassphrase: l.Snapshot.Passphrase(),
		CloseTime: int64(header.ScpValue.CloseTime), BaseReserve: uint32(header.BaseReserve), FeePool: amount.String(header.FeePool),
	})
}

// lookup reads one entry.
func lookup(ctx context.Context, source Source, key xdr.LedgerKeyView) (item store.RawItem, err error) {
	if local, ok := source.(Local); ok { // which spares the row
		return local.Snapshot.LookupRaw(key)
	}
	err = each(ctx, Lookups(ctx, source, []xdr.LedgerKeyView{key}), func(page *Page) error {
		item = page.Rows[0].item()
		return nil
	})
	return item, err
}

// setting reads a network setting. If the ledger does not have it, no arm of the result is set.
func setting(ctx context.Context, source Source, id xdr.ConfigSettingId) (xdr.ConfigSettingEntry, error) {
	item, err := lookup(ctx, source, tagged(xdr.LedgerEntryTypeConfigSetting, tagged(id)))
	entry, found, err := rawxdr.Entry(item.Entry, err)
	if !found || entry.Data.ConfigSetting == nil {
		return xdr.ConfigSettingEntry{}, err
	}
	return *entry.Data.ConfigSetting, nil
}
