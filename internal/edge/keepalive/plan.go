// Package keepalive plans the restores and extensions that keep contracts alive for a time, prices them, and writes
// them as unsigned transactions.
//
// It reads through a query.Source, so a plan from a server is the same as one from a store. It never sees a secret key.
package keepalive

import (
	"context"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// maxEntries bounds a plan's memory. It takes thousands of transactions to extend so many.
const maxEntries = 500_000

// A Request says what must stay alive, and for how long.
type Request struct {
	Contracts []xdr.ContractId
	For       query.Span
	// InclusionFee is what each transaction bids for its place in a ledger, in stroops.
	InclusionFee uint32
	// SkipTemporary lets temporary entries expire.
	SkipTemporary bool
}

// A Plan is a series of transactions, and their cost if one lands in each ledger from the next one on. Amounts are in
// stroops, and times in seconds since 1970. Its JSON fields are a promise to users.
type Plan struct {
	Ledger    uint32 `json:"ledger"`
	CloseTime int64  `json:"closeTime"`
	// LiveUntil is the ledger that every entry will reach, at the least.
	LiveUntil     uint32 `json:"liveUntilLedgerSeq"`
	LiveUntilTime int64  `json:"liveUntilTime"`
	ExtendTo      uint32 `json:"extendTo"`

	Restores   Cost `json:"restores"`
	Extensions Cost `json:"extensions"`
	// Total is the whole cost. MaxFee adds the margin, of which the network refunds what is not used.
	Total  int64 `json:"total"`
	MaxFee int64 `json:"maxFee"`

	// StartBy is the last ledger in which the first transaction can land, if the margin is to suffice and no entry is to
	// expire before its turn. It is zero if there are no transactions.
	StartBy     uint32 `json:"startByLedger,omitempty"`
	StartByTime int64  `json:"startByTime,omitempty"`

	LeftOut []Omission `json:"leftOut"`

	transactions []transaction
	clock        query.Clock
	frozen       map[string]bool
}

// A Cost is that of all the transactions of one kind. Its JSON fields are a promise to users.
type Cost struct {
	Entries      int   `json:"entries"`
	Transactions int   `json:"transactions"`
	Rent         int64 `json:"rent"`
	// Fees are the inclusion fees and the part of the resource fees that is never refunded.
	Fees int64 `json:"fees"`
}

// An Omission is an entry that no transaction can keep alive. Its JSON fields are a promise to users.
type Omission struct {
	Key    []byte `json:"key"`
	Reason Reason `json:"reason"`
}

// A Reason says why an entry is left out.
type Reason string

// The reasons.
const (
	LastLedger Reason = "last-ledger" // it is temporary, and gone before any transaction can land
	Frozen     Reason = "frozen"      // the network refuses every transaction that names it
	TooLarge   Reason = "too-large"   // alone, it exceeds a limit of the network
	TooCostly  Reason = "too-costly"  // alone, it costs more than a transaction's fee field can hold
)

// New plans for the source's ledger. A time that the network does not allow gives query.ErrInvalid,
// and a contract that the ledger lacks gives query.ErrNoContract.
func New(ctx context.Context, source query.Source, request Request) (*Plan, error) {
	if len(request.Contracts) == 0 {
		return nil, fault.New(query.ErrInvalid, "give at least one contract")
	}
	clock, err := query.ReadClock(ctx, source)
	if err != nil {
		return nil, err
	}
	network, err := readNetwork(query.StateOf(ctx, source, clock.Protocol))
	if err != nil {
		return nil, err
	}
	// An extension lands in the next ledger at the earliest, so it reaches one ledger further than its extendTo.
	ledgers, most := clock.Ledgers(request.For), network.rules.MaxExtendTo()+1
	if ledgers == 0 || ledgers > most {
		return nil, fault.New(query.ErrInvalid, "cannot keep entries alive for %s: this network allows from 1 to %s", clock.Describe(ledgers), clock.Describe(most))
	}
	plan := &Plan{
		Ledger: clock.Ledger, CloseTime: clock.CloseTime, ExtendTo: min(ledgers, most-1), LeftOut: []Omission{},
		LiveUntil: clock.Ledger + ledgers, LiveUntilTime: clock.TimeOf(clock.Ledger + ledgers), clock: clock, frozen: network.frozen,
	}
	due, err := plan.findDue(ctx, source, request, &network)
	if err != nil {
		return nil, err
	}
	schedule, err := arrange(terms{
		network: &network, ledger: plan.Ledger, liveUntil: plan.LiveUntil, extendTo: plan.ExtendTo,
		inclusionFee: int64(request.InclusionFee), delay: clock.Ledgers(query.Span{Duration: MarginDelay}),
	}, due)
	if err != nil {
		return nil, err
	}
	plan.transactions, plan.LeftOut = schedule.transactions, append(plan.LeftOut, schedule.leftOut...)
	if plan.StartBy = schedule.startBy(); plan.StartBy != 0 {
		plan.StartByTime = clock.TimeOf(plan.StartBy)
	}
	plan.addUp()
	return plan, nil
}

// findDue returns the entries that would not reach the plan's last ledger, less those that it has to leave out.
func (p *Plan) findDue(ctx context.Context, source query.Source, request Request, n *network) (due []entry, err error) {
	q := query.Query{Kind: query.ExpiringKind, Contracts: request.Contracts, Within: query.Span{Ledgers: p.LiveUntil - p.Ledger - 1}}
	for page, err := range query.Answers[*query.Page](ctx, source, q) {
		if err != nil {
			return nil, err
		}
		for _, row := range page.Rows {
			if request.SkipTemporary && query.IsTemporary(row.Entry) {
				continue
			}
			if reason := n.obstacle(row); reason != "" {
				p.LeftOut = append(p.LeftOut, Omission{row.Key, reason})
				continue
			}
			basis, err := query.RentBasisOf(row.Entry)
			if err != nil {
				return nil, err
			}
			due = append(due, entry{key: row.Key, basis: basis, liveUntil: row.LiveUntil})
		}
		if len(due)+len(p.LeftOut) > maxEntries {
			return nil, fmt.Errorf("%w: more than %d entries are due", ErrTooMany, maxEntries)
		}
		if page.Cursor != nil {
			query.ReportEntries(ctx, "planning", int64(len(due)))
		}
	}
	return due, nil
}

// ErrTooMany marks a request whose plan would not fit in bounded memory.
var ErrTooMany = errors.New("too much for one plan")

// obstacle returns why a row's key must stay out of every footprint, where it could fail the whole transaction.
func (n *network) obstacle(row query.Row) Reason {
	maxSize := n.maxDataSize
	if row.Type() == xdr.LedgerEntryTypeContractCode {
		maxSize = n.maxCodeSize
	}
	switch {
	case row.Action == query.None:
		return LastLedger
	case n.frozen[string(row.Key)]:
		return Frozen
	case len(row.Key) > int(n.maxKeySize), len(row.Entry) > int(maxSize):
		return TooLarge
	default:
		return ""
	}
}

func (p *Plan) addUp() {
	for _, tx := range p.transactions {
		cost := &p.Extensions
		if tx.restore {
			cost = &p.Restores
		}
		if tx.restore || tx.extendTo == p.ExtendTo { // an entry that is extended in steps counts once
			cost.Entries += len(tx.entries)
		}
		cost.Transactions++
		cost.Rent += tx.rent
		cost.Fees += tx.fees
		p.Total += tx.rent + tx.fees
		p.MaxFee += tx.maxFee
	}
}
