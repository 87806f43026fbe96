package workload

import (
	"crypto/sha256"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

// An operation has the shape and the writes of a real one. Its amounts need not add up.
type operation struct {
	body   xdr.OperationBody
	result xdr.OperationResultTr
	events []xdr.ContractEvent
	work   func(*txn.Tx) error
}

func (l *ledger) run(t *transaction, op operation, succeeds bool) {
	op.result.Type = op.body.Type
	t.envelope.Tx.Operations = append(t.envelope.Tx.Operations, xdr.Operation{Body: op.body})
	t.results = append(t.results, xdr.OperationResult{Tr: &op.result})
	if succeeds {
		t.apply.Operations = append(t.apply.Operations, xdr.OperationMetaV2{Changes: l.update(op.work), Events: op.events})
	} else {
		t.meta.Result.Result.Result.Code = xdr.TransactionResultCodeTxFailed
	}
}

func (l *ledger) runClassic(t *transaction) {
	succeeds := l.percent(85)
	if !succeeds {
		// What a failed transaction would have written is not recent.
		drawn := *l.drawn
		for i := range l.drawn {
			l.drawn[i] = map[xdr.LedgerEntryType][]int{}
		}
		defer func() { *l.drawn = drawn }()
	}
	for range 1 + l.below(6) {
		l.run(t, l.classicOperation(t), succeeds)
	}
}

// classicOperation has odds that give a ledger the public network's mix of changed keys: 33% trust lines, 31% accounts,
// 20% offers, 9% claimable balances and 4% pools. About as many entries are created as deleted.
func (l *ledger) classicOperation(t *transaction) (op operation) {
	switch roll := l.below(1000); {
	case roll < 205:
		return l.payment(t, l.asset(l.dice, l.below(8)), trustLine, l.busy(trustLine), l.busy(trustLine))
	case roll < 285:
		return l.payment(t, xdr.Asset{}, account, t.source, l.busy(account))
	case roll < 545:
		return l.payment(t, xdr.Asset{}, account, t.source, l.hot(account))
	case roll < 600:
		return l.swap(t)
	case roll < 860:
		entry, work := l.churn(t, offer)
		o := entry.Data.Offer
		op.body = xdr.OperationBody{Type: xdr.OperationTypeManageSellOffer, ManageSellOfferOp: &xdr.ManageSellOfferOp{
			Selling: o.Selling, Buying: o.Buying, Amount: o.Amount, Price: o.Price, OfferId: o.OfferId,
		}}
		op.result.ManageSellOfferResult = &xdr.ManageSellOfferResult{Success: &xdr.ManageOfferSuccessResult{Offer: xdr.ManageOfferSuccessResultOffer{Offer: o}}}
		op.work = work
	case roll < 975:
		entry, work := l.churn(t, claimable)
		b := entry.Data.ClaimableBalance
		op.body = xdr.OperationBody{Type: xdr.OperationTypeCreateClaimableBalance, CreateClaimableBalanceOp: &xdr.CreateClaimableBalanceOp{
			Asset: b.Asset, Amount: b.Amount, Claimants: b.Claimants,
		}}
		op.result.CreateClaimableBalanceResult = &xdr.CreateClaimableBalanceResult{BalanceId: &b.BalanceId}
		op.events, op.work = append(op.events, l.transferEvent(t, 0)), work
	case roll < 995:
		change := &xdr.ChangeTrustOp{Line: l.asset(l.dice, l.below(8)).ToChangeTrustAsset(), Limit: l.amount()}
		op.body, op.result.ChangeTrustResult = xdr.OperationBody{Type: xdr.OperationTypeChangeTrust, ChangeTrustOp: change}, &xdr.ChangeTrustResult{}
		_, op.work = l.churn(t, trustLine)
	default:
		slot := l.vacant(account)
		op.body = xdr.OperationBody{Type: xdr.OperationTypeCreateAccount, CreateAccountOp: &xdr.CreateAccountOp{Destination: l.accountID(slot), StartingBalance: 1e7}}
		op.result.CreateAccountResult, op.events = &xdr.CreateAccountResult{}, append(op.events, l.transferEvent(t, 0))
		op.work = func(tx *txn.Tx) error {
			return errors.Join(l.credit(tx, account, t.source, -1e7), l.credit(tx, account, slot, 1e7))
		}
	}
	return op
}

func (l *ledger) payment(t *transaction, asset xdr.Asset, kind xdr.LedgerEntryType, from, to int) operation {
	payment := &xdr.PaymentOp{Destination: l.muxed(l.bystander()), Asset: asset, Amount: l.amount()}
	return operation{
		body:   xdr.OperationBody{Type: xdr.OperationTypePayment, PaymentOp: payment},
		result: xdr.OperationResultTr{PaymentResult: &xdr.PaymentResult{}},
		events: []xdr.ContractEvent{l.transferEvent(t, 0)},
		work: func(tx *txn.Tx) error {
			return errors.Join(l.credit(tx, kind, from, -payment.Amount), l.credit(tx, kind, to, payment.Amount))
		},
	}
}

// swap is a path payment through one pool.
func (l *ledger) swap(t *transaction) operation {
	slot := l.busy(pool)
	through := l.entry(pool, slot).Data.LiquidityPool
	assets := through.Body.ConstantProduct.Params
	send := &xdr.PathPaymentStrictSendOp{SendAsset: assets.AssetA, SendAmount: l.amount(), Destination: l.muxed(t.source), DestAsset: assets.AssetB, DestMin: 1}
	trade := &xdr.ClaimLiquidityAtom{
		LiquidityPoolId: through.LiquidityPoolId, AssetSold: assets.AssetB, AmountSold: l.amount(), AssetBought: assets.AssetA, AmountBought: send.SendAmount,
	}
	return operation{
		body: xdr.OperationBody{Type: xdr.OperationTypePathPaymentStrictSend, PathPaymentStrictSendOp: send},
		result: xdr.OperationResultTr{PathPaymentStrictSendResult: &xdr.PathPaymentStrictSendResult{Success: &xdr.PathPaymentStrictSendResultSuccess{
			Offers: []xdr.ClaimAtom{{Type: xdr.ClaimAtomTypeClaimAtomTypeLiquidityPool, LiquidityPool: trade}},
			Last:   xdr.SimplePaymentResult{Destination: l.accountID(t.source), Asset: assets.AssetB, Amount: trade.AmountSold},
		}}},
		events: []xdr.ContractEvent{l.transferEvent(t, 0)},
		work: func(tx *txn.Tx) error {
			return errors.Join(l.credit(tx, account, t.source, -1), l.credit(tx, pool, slot, send.SendAmount))
		},
	}
}

// churn creates, updates or deletes an entry, and changes the source account for the reserve.
func (l *ledger) churn(t *transaction, kind xdr.LedgerEntryType) (xdr.LedgerEntry, func(*txn.Tx) error) {
	slot, deletes := l.recentOr(kind, func() int {
		if l.percent(35) {
			return l.vacant(kind)
		}
		return l.below(l.slots(kind)) &^ 1
	}), l.percent(60)
	entry := l.entry(kind, slot)
	return entry, func(tx *txn.Tx) error {
		_, found, err := tx.Get(sample.Key(entry))
		err = errors.Join(err, l.credit(tx, account, t.source, 1))
		if deletes && found {
			return errors.Join(err, tx.Delete(sample.Key(entry)))
		}
		return errors.Join(err, l.credit(tx, kind, slot, 1))
	}
}

// runCall is a token transfer on one of the cluster's contracts. It writes two balances and an allowance, bumps two
// entries that it only reads, and now and then restores one from the hot archive.
func (l *ledger) runCall(t *transaction, cluster int) {
	contracts := l.slots(storage) / slotsPerContract
	contract := (l.busy(storage)/slotsPerContract/clusters*clusters + cluster) % contracts
	first, now := contract*slotsPerContract, l.open.Sequence()
	persistent := func() int { return first + temporarySlots + l.below(slotsPerContract-temporarySlots-16)&^3 }
	from, to := l.unexpired(persistent()), l.unexpired(persistent()+2)
	allowance := l.entry(storage, first+l.below(temporarySlots)|3)
	footprint := xdr.LedgerFootprint{
		ReadOnly:  []xdr.LedgerKey{l.key(storage, l.unexpired(persistent())), l.key(storage, l.unexpired(persistent()+2))},
		ReadWrite: []xdr.LedgerKey{l.key(storage, from), l.key(storage, to), sample.Key(allowance)},
	}
	if l.percent(3) {
		footprint.ReadWrite = append(footprint.ReadWrite, l.key(storage, persistent()+1))
	}
	call := &xdr.InvokeContractArgs{
		ContractAddress: l.contract(contract), FunctionName: "transfer",
		Args: []xdr.ScVal{address(l.accountID(t.source)), address(l.accountID(l.bystander())), i128(l.amount())},
	}
	t.envelope.Tx.Ext = xdr.TransactionExt{V: 1, SorobanData: &xdr.SorobanTransactionData{
		Resources: xdr.SorobanResources{Footprint: footprint, Instructions: 2e6, WriteBytes: 1000}, ResourceFee: 90_000,
	}}
	t.apply.SorobanMeta = &xdr.SorobanTransactionMetaV2{ReturnValue: &xdr.ScVal{Type: xdr.ScValTypeScvVoid}}
	l.run(t, operation{
		body: xdr.OperationBody{Type: xdr.OperationTypeInvokeHostFunction, InvokeHostFunctionOp: &xdr.InvokeHostFunctionOp{
			HostFunction: xdr.HostFunction{InvokeContract: call},
			Auth:         []xdr.SorobanAuthorizationEntry{{RootInvocation: xdr.SorobanAuthorizedInvocation{Function: xdr.SorobanAuthorizedFunction{ContractFn: call}}}},
		}},
		result: xdr.OperationResultTr{InvokeHostFunctionResult: &xdr.InvokeHostFunctionResult{Success: new(xdr.Hash(l.hash()))}},
		events: []xdr.ContractEvent{l.transferEvent(t, contract)},
		work: func(tx *txn.Tx) error {
			err := errors.Join(l.credit(tx, storage, from, -1), l.credit(tx, storage, to, 1), tx.Put(allowance), tx.Put(sample.TTL(allowance, now+100)))
			for _, key := range footprint.ReadWrite[3:] {
				_, restoreErr := tx.Restore(key, now+100_000)
				err = errors.Join(err, restoreErr)
			}
			for _, key := range footprint.ReadOnly {
				err = errors.Join(err, ttlstore.ExtendTTL(tx, sha256.Sum256(sample.XDR(key)), now+518_400))
			}
			return err
		},
	}, true)
}
