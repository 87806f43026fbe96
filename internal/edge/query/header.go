package query

import (
	"context"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Header is what exports need to know of a ledger besides its entries. Its JSON fields are a promise to users.
type Header struct {
	Ledger            uint32 `json:"ledger"`
	Protocol          uint32 `json:"protocol"`
	CloseTime         int64  `json:"closeTime"`
	BaseReserve       uint32 `json:"baseReserve"`
	NetworkPassphrase string `json:"networkPassphrase"`
}

// Header implements Source.
func (l Local) Header(ctx context.Context) (Header, error) {
	header := l.Snapshot.Header().Header
	return Header{
		Ledger: l.Snapshot.Sequence(), Protocol: l.Snapshot.Protocol(), NetworkPassphrase: l.Snapshot.Passphrase(),
		CloseTime: int64(header.ScpValue.CloseTime), BaseReserve: uint32(header.BaseReserve),
	}, context.Cause(ctx)
}

// lookup reads one entry.
func lookup(ctx context.Context, source Source, key xdr.LedgerKeyView) (store.RawItem, error) {
	page, err := source.Get(ctx, []xdr.LedgerKeyView{key})
	if err != nil {
		return store.RawItem{}, err
	}
	return page.Rows[0].item(), nil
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

// closeInterval returns the time that the network aims to take for a ledger. It is a setting from protocol 23.
func closeInterval(ctx context.Context, source Source) (time.Duration, error) {
	entry, err := setting(ctx, source, xdr.ConfigSettingIdConfigSettingScpTiming)
	if timing := entry.ContractScpTiming; timing != nil && timing.LedgerTargetCloseTimeMilliseconds > 0 {
		return time.Duration(timing.LedgerTargetCloseTimeMilliseconds) * time.Millisecond, nil
	}
	return 5 * time.Second, err
}
