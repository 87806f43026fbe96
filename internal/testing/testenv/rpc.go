package testenv

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/creachadair/jrpc2"
	"github.com/creachadair/jrpc2/handler"
	"github.com/creachadair/jrpc2/jhttp"
	protocol "github.com/stellar/go-stellar-sdk/protocols/rpc"
)

// RPC is a stand-in for stellar-rpc with getNetwork, getHealth and getLedgers (by start
// ledger, without headers). It checks requests with the SDK's rules, as the real one does.
type RPC struct {
	URL      string
	Down     atomic.Bool   // answer 503 to everything
	MaxLimit atomic.Uint32 // the largest page allowed: 200 at the start
	Calls    atomic.Int64  // requests so far
	Refusals atomic.Int64  // getLedgers requests refused so far
	Overruns atomic.Int64  // those of them that asked for a ledger past the tip

	mu      sync.Mutex
	ledgers []protocol.LedgerInfo
}

// StartRPC serves consecutive raw metas.
func StartRPC(t testing.TB, passphrase string, metas [][]byte) *RPC {
	t.Helper()
	s := &RPC{}
	s.MaxLimit.Store(200)
	s.Append(t, metas)
	bridge := jhttp.NewBridge(handler.Map{
		protocol.GetHealthMethodName:  handler.New(s.getHealth),
		protocol.GetLedgersMethodName: handler.New(s.getLedgers),
		protocol.GetNetworkMethodName: handler.New(func(context.Context) protocol.GetNetworkResponse {
			return protocol.GetNetworkResponse{Passphrase: passphrase}
		}),
	}, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Calls.Add(1); s.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		bridge.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.Close()
		_ = bridge.Close()
	})
	s.URL = server.URL
	return s
}

// Append closes more ledgers.
func (s *RPC) Append(t testing.TB, metas [][]byte) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, meta := range metas {
		s.ledgers = append(s.ledgers, protocol.LedgerInfo{Sequence: sequence(t, meta), LedgerMetadata: base64.StdEncoding.EncodeToString(meta)})
	}
}

// Replace drops all the ledgers, as if the server's window had moved on, and serves others.
func (s *RPC) Replace(t testing.TB, metas [][]byte) {
	t.Helper()
	var later RPC
	later.Append(t, metas)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledgers = later.ledgers
}

func (s *RPC) held() ([]protocol.LedgerInfo, protocol.LedgerSeqRange, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ledgers) == 0 {
		return nil, protocol.LedgerSeqRange{}, jrpc2.Errorf(jrpc2.InternalError, "no ledgers yet")
	}
	return s.ledgers, protocol.LedgerSeqRange{FirstLedger: s.ledgers[0].Sequence, LastLedger: s.ledgers[len(s.ledgers)-1].Sequence}, nil
}

func (s *RPC) getHealth(context.Context) (protocol.GetHealthResponse, error) {
	_, held, err := s.held()
	return protocol.GetHealthResponse{Status: "healthy", OldestLedger: held.FirstLedger, LatestLedger: held.LastLedger}, err
}

func (s *RPC) getLedgers(_ context.Context, request protocol.GetLedgersRequest) (*protocol.GetLedgersResponse, error) {
	ledgers, held, err := s.held()
	if err != nil {
		return nil, err
	}
	if err := request.Validate(uint(s.MaxLimit.Load()), held); err != nil {
		s.Refusals.Add(1)
		if request.StartLedger > held.LastLedger {
			s.Overruns.Add(1)
		}
		return nil, jrpc2.Errorf(jrpc2.InvalidRequest, "%v", err)
	}
	if request.StartLedger == 0 {
		return nil, jrpc2.Errorf(jrpc2.InvalidParams, "this stand-in has no cursors")
	}
	limit := 50
	if request.Pagination != nil && request.Pagination.Limit > 0 {
		limit = int(request.Pagination.Limit)
	}
	ledgers = ledgers[request.StartLedger-held.FirstLedger:]
	return &protocol.GetLedgersResponse{Ledgers: ledgers[:min(limit, len(ledgers))], OldestLedger: held.FirstLedger, LatestLedger: held.LastLedger}, nil
}
