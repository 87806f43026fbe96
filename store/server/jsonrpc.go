package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/creachadair/jrpc2"
)

const (
	maxBatch = 100
	// codeTooSlow is stellar-rpc's code for a request that ran out of time.
	codeTooSlow jrpc2.Code = -32001
)

type rpcResponse struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  any             `json:"result,omitempty"`
	Error   *jrpc2.Error    `json:"error,omitempty"`
}

func newRPCResponse(id string, result any, err error) rpcResponse {
	response := rpcResponse{Version: "2.0", ID: json.RawMessage(cmp.Or(id, "null"))}
	switch {
	case err == nil:
		response.Result = result
	case errors.Is(err, errTooSlow):
		response.Error = &jrpc2.Error{Code: codeTooSlow, Message: err.Error()}
	case !errors.As(err, &response.Error):
		response.Error = &jrpc2.Error{Code: jrpc2.InternalError, Message: err.Error()}
	}
	return response
}

// rpc is the route of JSON-RPC 2.0. It calls the methods itself, because jrpc2's HTTP bridge hides a request's context
// from them, and with it the deadline, the ledger and the size limit that a batch must share.
func (s *Server) rpc(ctx context.Context, in request) reply {
	requests, err := jrpc2.ParseRequests(in.body)
	if err == nil && (len(requests) == 0 || len(requests) > maxBatch) {
		err = jrpc2.Errorf(jrpc2.InvalidRequest, "a batch must have from 1 to %d requests", maxBatch)
	}
	var ledger *heldLedger
	if err == nil {
		ledger, err = s.ledgers.acquire(nil, false)
	}
	if err != nil {
		return jsonReply(http.StatusOK, newRPCResponse("", nil, err))
	}
	defer s.ledgers.release(ledger)

	methods := rpcMethods{server: s, ledger: ledger.Snapshot, room: budget(s.limits.answer)}
	var responses []rpcResponse
	for _, r := range requests {
		if r.Error != nil {
			responses = append(responses, newRPCResponse(r.ID, nil, r.Error))
		} else if r.ID != "" { // a notification wants no answer, and no method has an effect
			result, err := methods.call(ctx, r.ToRequest())
			s.watch(err)
			responses = append(responses, newRPCResponse(r.ID, result, err))
		}
	}
	switch {
	case len(responses) == 0:
		return textReply(http.StatusNoContent, "")
	case bytes.HasPrefix(bytes.TrimSpace(in.body), []byte("[")):
		return jsonReply(http.StatusOK, responses)
	default:
		return jsonReply(http.StatusOK, responses[0])
	}
}
