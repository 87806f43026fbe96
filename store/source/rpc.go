package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/creachadair/jrpc2"
	protocol "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store/remote"
)

const (
	maxPageAnswer  = 256 << 20
	maxShortAnswer = 64 << 10
)

// rpcServer is a stellar-rpc server. The SDK's client is not used: its requests
// outlive their context, and it reads answers of any size.
type rpcServer struct {
	tree    *remote.Tree
	options Options
}

// Answers are decoded only as far as they are used, since servers differ in the types of other fields.
type (
	networkAnswer struct{ Passphrase string }
	healthAnswer  struct{ OldestLedger, LatestLedger uint32 }
	ledgersAnswer struct {
		Ledgers                    []servedLedger
		OldestLedger, LatestLedger uint32
	}
	servedLedger struct {
		Sequence    uint32
		MetadataXDR string
	}
)

func openRPC(ctx context.Context, tree *remote.Tree, o Options) (Source, error) {
	network, err := call[networkAnswer](ctx, tree, protocol.GetNetworkMethodName, nil)
	if _, speaksRPC := errors.AsType[*jrpc2.Error](err); speaksRPC {
		return nil, err
	}
	if err == nil && network.Passphrase == "" {
		err = errors.New("getNetwork names no network")
	}
	if err != nil {
		return nil, otherKind{fmt.Errorf("not an RPC server: %w", err)}
	}
	if err := o.checkNetwork(tree.String(), network.Passphrase); err != nil {
		return nil, err
	}
	return &rpcServer{tree, o}, nil
}

// call makes one JSON-RPC call. The server's own error comes back as a *jrpc2.Error.
func call[Result any](ctx context.Context, tree *remote.Tree, method string, params *protocol.GetLedgersRequest) (*Result, error) {
	request, err := json.Marshal(struct {
		Version string                      `json:"jsonrpc"`
		ID      int                         `json:"id"`
		Method  string                      `json:"method"`
		Params  *protocol.GetLedgersRequest `json:"params,omitempty"`
	}{jrpc2.Version, 1, method, params})
	if err != nil {
		return nil, err
	}
	post, limit := tree.Post, int64(maxShortAnswer)
	if method == protocol.GetLedgersMethodName {
		post, limit = tree.TryPost, maxPageAnswer // the pager decides what to ask for next
	}
	data, err := post(ctx, request, limit)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Result *Result
		Error  *jrpc2.Error
	}
	switch err := json.Unmarshal(data, &answer); {
	case err != nil, answer.Result == nil && answer.Error == nil:
		return nil, fmt.Errorf("%s at %s: the answer is not JSON-RPC: it starts %.40q", method, tree, tree.Redact(string(data[:min(len(data), maxShortAnswer)])))
	case answer.Error != nil:
		answer.Error.Message = fmt.Sprintf("%.300q", tree.Redact(answer.Error.Message))
		return nil, fmt.Errorf("%s at %s: %w", method, tree, answer.Error)
	}
	return answer.Result, nil
}

func (s *rpcServer) Close() error { return s.tree.Close() }

func (s *rpcServer) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return ledgers(ctx, func(ctx context.Context, emit func(xdr.LedgerCloseMetaView) error) error {
		p := newPager(s, max(from, firstLedger))
		pages := startFeed(ctx, 0, func(emit func([]xdr.LedgerCloseMetaView) error) error {
			for {
				page, err := p.await(ctx)
				if err != nil {
					return err
				}
				if err := emit(page); err != nil {
					return err
				}
			}
		})
		for {
			page, err := pages.next()
			if err != nil {
				return err
			}
			for _, meta := range page {
				if err := emit(meta); err != nil {
					return err
				}
			}
		}
	})
}
