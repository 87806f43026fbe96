package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creachadair/jrpc2"
	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"golang.org/x/sync/singleflight"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

const (
	// A request starts a survey if the last is this old, and waits for it if the last is twice as old.
	surveyEvery = time.Second
	// surveyWait leaves a request most of its time. After a failed survey it waits less, so that an upstream that hangs
	// does not slow the store's own answers.
	surveyWait, surveyWaitAfterFailure = 2 * time.Second, 100 * time.Millisecond
	networkCheckEvery                  = time.Minute
)

// A survey is what a forwarder knows of its upstream. Only requests renew it, so an idle server spends no calls.
type survey struct {
	passphrase string // the store's
	flight     singleflight.Group

	mu    sync.Mutex
	facts upstreamFacts
	tip   uint32 // the newest ledger that any of the upstream's answers has named
}

// upstreamFacts are decoded only as far as they are used, since servers differ in the types of other fields.
type upstreamFacts struct {
	network struct {
		Passphrase, FriendbotURL string
		ProtocolVersion          json.Number
	}
	health struct {
		LatestLedger, OldestLedger, LedgerRetentionWindow uint32
		LatestLedgerCloseTime, OldestLedgerCloseTime      json.Number
	}
	unfit          error     // why no call may be forwarded
	ended, checked time.Time // the last survey, and the last check of the network
	failed         bool
}

// start makes the first survey. It fails with ErrOptions if the upstream cannot be of the store's network.
// An upstream that is down is checked when it is back.
func (f *forwarder) start(passphrase string) error {
	if passphrase == "" {
		return fault.New(ErrOptions, "the store does not know its network, so the upstream's cannot be checked; import it with a network")
	}
	f.passphrase, f.facts.unfit = passphrase, errors.New("the upstream server has not yet said which network it serves")
	f.refresh(context.Background())
	if err := f.known().unfit; errors.Is(err, fault.ErrOtherNetwork) {
		return fault.New(ErrOptions, "%v", err)
	}
	return nil
}

func (s *survey) known() upstreamFacts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.facts
}

func (s *survey) isPast(ledger uint32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.facts.unfit == nil && s.tip > ledger
}

// noteLedger learns from a result, so that a client that sees its transaction in a ledger never reads from an earlier one.
func (s *survey) noteLedger(method string, result []byte) {
	var named struct{ LatestLedger, Sequence uint32 }
	if _ = json.Unmarshal(result, &named); method == rpc.GetLatestLedgerMethodName { // not every result names one
		named.LatestLedger = named.Sequence
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tip = max(s.tip, named.LatestLedger)
}

// refresh brings the facts up to date, as far as a short wait allows.
func (f *forwarder) refresh(ctx context.Context) {
	last, wait := f.known(), surveyWait
	age := time.Since(last.ended)
	if age < surveyEvery {
		return
	}
	done := f.flight.DoChan("", func() (any, error) {
		next := f.look(context.WithoutCancel(ctx), f.known())
		f.mu.Lock()
		defer f.mu.Unlock()
		f.facts = next
		return nil, nil
	})
	if last.failed {
		wait = surveyWaitAfterFailure
	} else if age < 2*surveyEvery {
		return
	}
	select {
	case <-done:
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// look returns the facts with whatever the upstream says now.
func (f *forwarder) look(ctx context.Context, facts upstreamFacts) upstreamFacts {
	limits := limitsFor(budget.Least)
	ctx, cancel := context.WithTimeoutCause(ctx, limits.time, errTooSlow)
	defer cancel()
	ask := func(method string, into any) error {
		result, err := f.ask(ctx, &jrpc2.ParsedRequest{Method: method}, &allowance{limits: &limits, unsent: new(atomic.Int64)})
		if err != nil {
			return err
		}
		return json.Unmarshal(result, into)
	}
	var err error
	if facts.failed || facts.unfit != nil || time.Since(facts.checked) > networkCheckEvery {
		var fresh upstreamFacts
		if err = ask(rpc.GetNetworkMethodName, &fresh.network); err == nil {
			f.checkNetwork(&facts, fresh)
		} else if facts.unfit != nil {
			facts.unfit = fmt.Errorf("the upstream server's network cannot be checked: %v", err) //nolint:errorlint // its code is not for the client's call
		}
	}
	if err == nil && facts.unfit == nil {
		// A server that is behind the network fails getHealth, and may still be far ahead of the store.
		if err = ask(rpc.GetHealthMethodName, &facts.health); errors.As(err, new(*jrpc2.Error)) {
			err = ask(rpc.GetLatestLedgerMethodName, new(struct{}))
		}
	}
	facts.ended, facts.failed = time.Now(), err != nil
	return facts
}

func (f *forwarder) checkNetwork(facts *upstreamFacts, fresh upstreamFacts) {
	if fresh.network.Passphrase == f.passphrase {
		facts.network, facts.checked, facts.unfit = fresh.network, time.Now(), nil
		return
	}
	wrong := fault.New(fault.ErrOtherNetwork, "the upstream serves the network %.100q, but the store holds %q", fresh.network.Passphrase, f.passphrase)
	if !facts.ended.IsZero() && !errors.Is(facts.unfit, fault.ErrOtherNetwork) {
		f.log.Error("no calls are forwarded", "error", wrong)
	}
	*facts = upstreamFacts{unfit: wrong}
}
