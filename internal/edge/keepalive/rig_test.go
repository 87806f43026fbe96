package keepalive

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

const day, firstSequence = 24 * time.Hour, 1 << 40

var payer = sample.AccountID(1)

// A rig is a node that plans, and then plays the network for the plan's transactions.
type rig struct {
	*storetest.Node
	t *testing.T
}

func futurenet(t *testing.T) rig {
	return rig{chaintest.Import(t, vectors.Stream{Archive: vectors.Futurenet(t), Start: 247359}), t}
}

func (r rig) source() query.Local {
	snapshot, err := r.Snapshot()
	storetest.Check(r.t, err)
	r.t.Cleanup(snapshot.Close)
	return query.Local{Snapshot: snapshot}
}

func (r rig) plan(request Request) *Plan {
	r.t.Helper()
	request.InclusionFee = 100
	plan, err := New(r.t.Context(), r.source(), request)
	storetest.Check(r.t, err)
	return plan
}

func (r rig) largestContracts(n int) (contracts []xdr.ContractId) {
	stats, err := query.ReadStats(r.t.Context(), r.source(), nil, n)
	storetest.Check(r.t, err)
	for _, group := range stats.Contracts {
		id, err := query.ParseContract(group.Name)
		storetest.Check(r.t, err)
		contracts = append(contracts, id)
	}
	return contracts
}

func (r rig) lines(plan *Plan) string {
	var out bytes.Buffer
	storetest.Check(r.t, plan.WriteEnvelopes(&out, payer, firstSequence))
	return out.String()
}

func (r rig) setting(id xdr.ConfigSettingId) xdr.ConfigSettingEntry {
	return *r.Lookup(sample.Setting(xdr.ConfigSettingEntry{ConfigSettingId: id})).Entry.Data.ConfigSetting
}

// send applies each transaction in a ledger of its own, and returns what they were charged and their operations' order.
func (r rig) send(plan *Plan, signatures int) (charged int64, order string) {
	r.t.Helper()
	var offered int64
	for i, line := range strings.Fields(r.lines(plan)) {
		var envelope xdr.TransactionEnvelope
		storetest.Check(r.t, xdr.SafeUnmarshalBase64(line, &envelope))
		tx := envelope.V1.Tx
		if len(envelope.V1.Signatures) != 0 || int64(tx.SeqNum) != firstSequence+int64(i) || tx.SourceAccount.Address() != payer.Address() {
			r.t.Fatalf("transaction %d: %+v", i, envelope.V1)
		}
		for range signatures {
			envelope.V1.Signatures = append(envelope.V1.Signatures, xdr.DecoratedSignature{Signature: make([]byte, 64)})
		}
		signed, err := xdr.MarshalBase64(envelope)
		storetest.Check(r.t, err)
		storetest.Check(r.t, xdr.SafeUnmarshalBase64WithOptions(signed, new(xdr.TransactionEnvelope), xdr.DecodeOptions{MaxMemoryBytes: 1 << 20}))
		charged, offered = charged+r.apply(envelope), offered+int64(tx.Fee)
		order += map[bool]string{true: "R", false: "E"}[tx.Operations[0].Body.RestoreFootprintOp != nil]
	}
	if offered != plan.MaxFee {
		r.t.Errorf("the transactions offer %d, and the plan says %d", offered, plan.MaxFee)
	}
	return charged, order
}

// apply makes stellar-core's checks of a transaction, and closes a ledger with it.
func (r rig) apply(envelope xdr.TransactionEnvelope) (charged int64) {
	r.t.Helper()
	tx, ledger := envelope.V1.Tx, r.Next()
	data, s := tx.Ext.SorobanData, settings{state: ledger}
	rates := readFeeRates(&s)
	storetest.Check(r.t, s.err)
	used, footprint := declaredBy(envelope, rates.liveInMemory), data.Resources.Footprint
	cost := r.setting(xdr.ConfigSettingIdConfigSettingContractLedgerCostV0).ContractLedgerCost
	keys := slices.Concat(footprint.ReadOnly, footprint.ReadWrite)
	distinct := map[string]bool{}
	for _, key := range keys {
		distinct[string(sample.XDR(key))] = true
	}
	if len(distinct) != len(keys) || int64(tx.Fee) != int64(data.ResourceFee)+100 ||
		used.diskReadEntries > uint32(cost.TxMaxDiskReadEntries) || used.diskReadBytes > uint32(cost.TxMaxDiskReadBytes) ||
		used.writeEntries > uint32(cost.TxMaxWriteLedgerEntries) || used.writeBytes > uint32(cost.TxMaxWriteBytes) ||
		used.size > uint32(r.setting(xdr.ConfigSettingIdConfigSettingContractBandwidthV0).ContractBandwidth.TxMaxSizeBytes) ||
		rates.liveInMemory && len(keys) > int(r.setting(xdr.ConfigSettingIdConfigSettingContractLedgerCostExtV0).ContractLedgerCostExt.TxMaxFootprintEntries) {
		r.t.Fatalf("the network refuses %d keys, %+v, fee %d", len(keys), used, tx.Fee)
	}

	rules, err := ops.NetworkRules(ledger)
	storetest.Check(r.t, err)
	in := ops.Input{Resources: &data.Resources, RefundableFee: int64(data.ResourceFee) - rates.nonRefundable(used)}
	var code int32
	var rent int64
	_, err = ledger.Update(func(t *txn.Tx) error {
		if extend := tx.Operations[0].Body.ExtendFootprintTtlOp; extend != nil {
			result, err := ops.ExtendFootprintTTL(t, rules, *extend, in)
			code, rent = int32(result.Code), result.Rent
			return err
		}
		result, err := ops.RestoreFootprint(t, rules, in)
		code, rent = int32(result.Code), result.Rent
		return err
	})
	if err != nil || code != 0 {
		r.t.Fatalf("ledger %d: code %d, %v", ledger.Sequence(), code, err)
	}
	r.Finish(ledger)
	return 100 + rates.nonRefundable(used) + rent
}

// declaredBy counts the resources of any Soroban transaction, as stellar-core does.
func declaredBy(envelope xdr.TransactionEnvelope, liveInMemory bool) usage {
	if envelope.IsFeeBump() {
		envelope = xdr.TransactionEnvelope{Type: xdr.EnvelopeTypeEnvelopeTypeTx, V1: envelope.FeeBump.Tx.InnerTx.V1}
	}
	data := envelope.V1.Tx.Ext.SorobanData
	declared := data.Resources
	u := usage{
		instructions: uint32(declared.Instructions), diskReadBytes: uint32(declared.DiskReadBytes), writeBytes: uint32(declared.WriteBytes),
		writeEntries: uint32(len(declared.Footprint.ReadWrite)), size: uint32(len(sample.XDR(envelope))),
		diskReadEntries: uint32(len(value(data.Ext.ResourceExt).ArchivedSorobanEntries)),
	}
	for _, key := range append(declared.Footprint.ReadOnly, declared.Footprint.ReadWrite...) {
		if !liveInMemory || !ops.IsTTLEntry(key) || envelope.Operations()[0].Body.RestoreFootprintOp != nil {
			u.diskReadEntries++
		}
	}
	return u
}

// short returns the contracts' entries that are not live through a ledger, but for temporary ones that are gone.
func (r rig) short(ledger uint32, contracts ...xdr.ContractId) (rows []query.Row) {
	listing := query.Query{Kind: query.ExpiringKind, Contracts: contracts, Within: query.Span{Ledgers: math.MaxUint32}}
	for page, err := range query.Answers[*query.Page](r.t.Context(), r.source(), listing) {
		storetest.Check(r.t, err)
		for _, row := range page.Rows {
			if row.LiveUntil < ledger {
				rows = append(rows, row)
			}
		}
	}
	return rows
}
