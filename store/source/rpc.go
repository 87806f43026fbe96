package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/creachadair/jrpc2"
	protocol "github.com/stellar/go-stellar-sdk/protocols/rpc"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

const (
	maxPageAnswer  = 256 << 20
	maxShortAnswer = 64 << 10
)

// rpcServer is a stellar-rpc server. The SDK's client is not used: its requests
// outlive their context, and it reads answers of any size.
type rpcServer struct{ *opened }

// Answers are decoded only as far as they are used, since servers differ in the types of other fields.
type (
	networkAnswer struct{ Passphrase string }
	healthAnswer  struct{ OldestLedger, LatestLedger uint32 }
)

func openRPC(ctx context.Context, s *opened) (kind, error) {
	network, err := call[networkAnswer](ctx, s.client, protocol.GetNetworkMethodName)
	for retrier := s.client.Retrier("call", transfer.Self); mayPass(err); {
		if err := retrier.Failed(ctx, transfer.Transient(err)); err != nil {
			return nil, err
		}
		network, err = call[networkAnswer](ctx, s.client, protocol.GetNetworkMethodName)
	}
	if _, speaksRPC := errors.AsType[*jrpc2.Error](err); speaksRPC {
		return nil, err
	}
	if err == nil && network.Passphrase == "" {
		err = errors.New("getNetwork names no network")
	}
	if err != nil {
		return nil, fault.New(errOtherKind, "not an RPC server: %w", err)
	}
	if err := s.checkNetwork(s.tree.String(), network.Passphrase); err != nil {
		return nil, err
	}
	return &rpcServer{s}, nil
}

// mayPass reports whether err is a server's internal error, its time-out or a gateway's rate limit.
func mayPass(err error) bool {
	const tooSlow, overLimit = -32001, -32005
	refusal, ok := errors.AsType[*jrpc2.Error](err)
	return ok && (refusal.Code == jrpc2.InternalError || refusal.Code == tooSlow || refusal.Code == overLimit)
}

func encodeCall(method string, params *protocol.GetLedgersRequest) []byte {
	request, _ := json.Marshal(struct { // its fields always encode
		Version string                      `json:"jsonrpc"`
		ID      int                         `json:"id"`
		Method  string                      `json:"method"`
		Params  *protocol.GetLedgersRequest `json:"params,omitempty"`
	}{jrpc2.Version, 1, method, params})
	return request
}

// call makes one JSON-RPC call that has a short answer. The server's own error comes back as a *jrpc2.Error.
func call[Result any](ctx context.Context, client *transfer.Client, method string) (*Result, error) {
	data, err := client.Post(ctx, encodeCall(method, nil), maxShortAnswer)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Result *Result
		Error  *jrpc2.Error
	}
	switch err := json.Unmarshal(data, &answer); {
	case err != nil, answer.Result == nil && answer.Error == nil:
		return nil, fmt.Errorf("%s at %s: %w: it starts %.40q", method, client, errNotJSON, client.Redact(string(data)))
	case answer.Error != nil:
		return nil, refusedCall(client, method, answer.Error)
	}
	return answer.Result, nil
}

// refusedCall makes a server's own error fit to be shown.
func refusedCall(client *transfer.Client, method string, refusal *jrpc2.Error) error {
	refusal.Message = fmt.Sprintf("%.300q", client.Redact(refusal.Message))
	return fmt.Errorf("%s at %s: %w", method, client, refusal)
}
