package source

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/creachadair/jrpc2"
	protocol "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/history"
	"github.com/ledgerstore/ledgerstore/internal/remote"
)

const (
	firstPageLimit = 10
	maxPageLimit   = 200      // stellar-rpc's default ceiling
	pageBytes      = 16 << 20 // the meta that a page should hold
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
	network, err := call[networkAnswer](ctx, tree, protocol.GetNetworkMethodName, nil, maxShortAnswer)
	if _, speaksRPC := errors.AsType[*jrpc2.Error](err); speaksRPC {
		return nil, err
	}
	if err == nil && network.Passphrase == "" {
		err = errors.New("getNetwork names no network")
	}
	if err != nil {
		return nil, otherKind{fmt.Errorf("not an RPC server: %w", err)}
	}
	if err := o.checkNetwork(tree, network.Passphrase); err != nil {
		return nil, err
	}
	return &rpcServer{tree, o}, nil
}

// call makes one JSON-RPC call. The server's own error comes back as a *jrpc2.Error.
func call[Result any](ctx context.Context, tree *remote.Tree, method string, params *protocol.GetLedgersRequest, limit int64) (*Result, error) {
	request, err := json.Marshal(struct {
		Version string                      `json:"jsonrpc"`
		ID      int                         `json:"id"`
		Method  string                      `json:"method"`
		Params  *protocol.GetLedgersRequest `json:"params,omitempty"`
	}{jrpc2.Version, 1, method, params})
	if err != nil {
		return nil, err
	}
	data, err := tree.Post(ctx, request, limit)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Result *Result
		Error  *jrpc2.Error
	}
	switch err := json.Unmarshal(data, &answer); {
	case err != nil, answer.Result == nil && answer.Error == nil:
		return nil, fmt.Errorf("%s at %s: the answer is not JSON-RPC: it starts %.40q", method, tree, data)
	case answer.Error != nil:
		answer.Error.Message = fmt.Sprintf("%.300q", answer.Error.Message)
		return nil, fmt.Errorf("%s at %s: %w", method, tree, answer.Error)
	}
	return answer.Result, nil
}

func (s *rpcServer) Close() error { return s.tree.Close() }

func (s *rpcServer) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return ledgers(ctx, func(ctx context.Context, emit func(xdr.LedgerCloseMetaView) error) error {
		p := &pager{rpcServer: s, outage: outage{Options: s.options}, next: max(from, firstLedger), limit: firstPageLimit, maxLimit: maxPageLimit}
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

// pager walks through getLedgers. It pages by start ledger, which unlike a cursor means the same to every server.
type pager struct {
	*rpcServer
	outage          outage
	next            uint32
	limit, maxLimit uint
	denials         int       // times in a row that the server withheld a ledger that it claims to hold
	warnAt          time.Time // when to say again that the server is behind the store
}

// await returns the next page, however long that takes.
func (p *pager) await(ctx context.Context) ([]xdr.LedgerCloseMetaView, error) {
	for {
		request := &protocol.GetLedgersRequest{StartLedger: p.next, Pagination: &protocol.LedgerPaginationOptions{Limit: p.limit}}
		page, err := call[ledgersAnswer](ctx, p.tree, protocol.GetLedgersMethodName, request, maxPageAnswer)
		switch {
		case err != nil:
			err = p.failed(ctx, err)
		case len(page.Ledgers) == 0, page.OldestLedger > p.next && page.Ledgers[0].Sequence > p.next:
			err = p.outOfRange(ctx, page.OldestLedger, page.LatestLedger, fmt.Errorf("%s sent an empty page for ledger %d", p.tree, p.next))
		default:
			p.outage.over()
			p.denials = 0
			return p.unpack(page.Ledgers)
		}
		if err != nil {
			return nil, err
		}
	}
}

// failed returns nil once it is time to ask again, or the error that ends the source.
func (p *pager) failed(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*jrpc2.Error](err)
	switch {
	case refused && refusal.Code == jrpc2.MethodNotFound:
		return fmt.Errorf("%w; follow a stellar-rpc server that offers getLedgers", err)
	case refused && (refusal.Code == jrpc2.InvalidRequest || refusal.Code == jrpc2.InvalidParams):
		if strings.Contains(refusal.Message, "limit must not exceed") && p.limit > 1 {
			p.limit /= 2
			p.maxLimit = p.limit
			return nil
		}
		health, healthErr := call[healthAnswer](ctx, p.tree, protocol.GetHealthMethodName, nil, maxShortAnswer)
		if healthErr != nil {
			return p.outage.endure(ctx, fmt.Errorf("%w; %w", err, healthErr))
		}
		return p.outOfRange(ctx, health.OldestLedger, health.LatestLedger, err)
	case errors.Is(err, remote.ErrTooLarge) && p.limit == 1:
		return fmt.Errorf("ledger %d: %w", p.next, err)
	}
	// A page can be too much for the server's deadline as well as for our memory.
	p.limit = max(p.limit/4, 1)
	if errors.Is(err, remote.ErrTooLarge) {
		return nil
	}
	// Proxies answer anything while a server is away, so all else counts as an outage.
	return p.outage.endure(ctx, err)
}

// outOfRange is failed for a server that holds oldest to latest and withheld the next ledger.
func (p *pager) outOfRange(ctx context.Context, oldest, latest uint32, cause error) error {
	switch {
	case p.next < oldest:
		// The server's window slides, so its oldest checkpoint would be gone before an import ended.
		newest := max(latest, history.CheckpointSize-1) - (history.CheckpointSize - 1)
		return &GoneError{p.tree.String(), p.next, oldest, history.Checkpoint(max(oldest-1, newest))}
	case p.next > latest:
		p.outage.over()
		p.denials = 0
		if p.next-latest > 1 && !time.Now().Before(p.warnAt) {
			p.options.Logger.Warn(behindWarning, "latest", latest, "needed", p.next)
			p.warnAt = time.Now().Add(p.options.Patience)
		}
		return remote.Sleep(ctx, p.options.Poll)
	}
	if p.denials++; p.denials == 1 {
		return nil // the ledger closed between the two calls
	}
	return p.outage.endure(ctx, cause)
}

// unpack checks a page, moves past it and sizes the next.
func (p *pager) unpack(page []servedLedger) ([]xdr.LedgerCloseMetaView, error) {
	metas := make([]xdr.LedgerCloseMetaView, len(page))
	var size int
	for i, info := range page {
		meta, err := base64.StdEncoding.DecodeString(info.MetadataXDR)
		if err != nil {
			return nil, fmt.Errorf("%s: the meta of ledger %d is malformed: %w", p.tree, p.next, err)
		}
		if err := checkSequence(meta, p.next); err != nil {
			return nil, fmt.Errorf("%s: %w", p.tree, err)
		}
		metas[i] = meta
		size += len(meta)
		p.next++
	}
	fitting := uint(pageBytes / (size / len(page)))
	p.limit = max(min(fitting, 2*p.limit, p.maxLimit), 1)
	return metas, nil
}
