package keepalive

import (
	"context"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// A Payer is the account that sends a plan's transactions, as the plan's ledger has it.
type Payer struct {
	NextSequence int64
	// Shortfall is the stroops that it lacks to get through the plan, or zero.
	Shortfall int64
}

// ReadPayer looks an account up in the source that the plan came from. It fails if the ledger has no such account,
// or has frozen it.
func (p *Plan) ReadPayer(ctx context.Context, source query.Source, id xdr.AccountId) (Payer, error) {
	key := xdr.LedgerKey{Type: xdr.LedgerEntryTypeAccount, Account: &xdr.LedgerKeyAccount{AccountId: id}}
	raw, err := key.MarshalBinary()
	if err != nil {
		return Payer{}, err
	}
	if p.frozen[string(raw)] {
		return Payer{}, fmt.Errorf("the network has frozen account %s, so none of its transactions can land; pay with another", id.Address())
	}
	entry, found, err := query.StateOf(ctx, source, p.clock.Protocol).Get(key)
	if err != nil {
		return Payer{}, err
	}
	if !found {
		return Payer{}, fmt.Errorf("ledger %d has no account %s to pay for the transactions", p.Ledger, id.Address())
	}
	account := entry.Data.Account
	reserves := 2 + int64(account.NumSubEntries) + int64(account.NumSponsoring()) - int64(account.NumSponsored())
	spendable := int64(account.Balance) - reserves*int64(p.clock.BaseReserve) - int64(account.Liabilities().Selling)

	// Each transaction needs its whole fee at hand, and its refund comes back before the next one.
	var spent, needed int64
	for _, tx := range p.transactions {
		needed = max(needed, spent+tx.maxFee)
		spent += tx.rent + tx.fees
	}
	return Payer{NextSequence: int64(account.SeqNum) + 1, Shortfall: max(needed-max(spendable, 0), 0)}, nil
}
