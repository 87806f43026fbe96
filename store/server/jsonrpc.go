package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/creachadair/jrpc2"

	"github.com/ledgerstore/ledgerstore/internal/base/secret"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

const (
	maxBatch = 100
	// codeTooSlow is stellar-rpc's code for a request that ran out of time.
	codeTooSlow jrpc2.Code = -32001
)

var errBatchSize = jrpc2.Errorf(jrpc2.InvalidRequest, "a batch must have from 1 to %d requests", maxBatch)

// answerRPC is the route of JSON-RPC 2.0. It calls the methods itself, because jrpc2's HTTP bridge hides a request's
// context from them, and with it the deadline, the ledger and the size limit that a batch must share.
// Other methods go to the upstream, if there is one.
//
// Under /ledger/N it answers as if that ledger were the newest. It then forwards nothing, since an upstream server would
// answer from the present.
func (h *Handler) answerRPC(ctx context.Context, in request) reply {
	moment, upstream := query.Moment{}, h.upstream
	if in.URL.Path != "/" {
		sequence, err := query.ParseCount(0)(in.PathValue("ledger"))
		if err != nil {
			return refuseInText(http.StatusNotFound, fmt.Errorf("the path must end in a ledger: %w", err))
		}
		moment.Ledger, upstream = &sequence, nil
	}
	calls, err := parseCalls(in.body)
	if err != nil {
		return jsonReply(http.StatusOK, rpcResponse("", nil, err))
	}
	if upstream.serves(in.origin()) {
		upstream.refresh(ctx)
	}
	outcomes := h.callMethods(ctx, calls, in, moment, upstream)
	var responses pieces
	for i, call := range calls {
		result, err := outcomes[i].result, outcomes[i].err
		if upstream != nil && jrpc2.ErrorCode(err) == jrpc2.MethodNotFound {
			in.freeWorker()
			result, err = upstream.forward(in.whole, call, in)
		}
		if call.ID != "" || call.Error != nil { // a notification wants no answer
			responses.addItem(rpcResponse(call.ID, result, err)...)
		}
	}
	switch {
	case len(responses) == 0:
		return textReply(http.StatusNoContent, "")
	case isBatch(in.body):
		return jsonReply(http.StatusOK, responses.between("[", "]"))
	default:
		return jsonReply(http.StatusOK, responses)
	}
}

type outcome struct {
	result pieces
	err    error
}

// callMethods answers all the calls from one ledger.
func (h *Handler) callMethods(ctx context.Context, calls []*jrpc2.ParsedRequest, in request, moment query.Moment, upstream *forwarder) []outcome {
	ledger, release, err := h.acquire(moment, false)
	if h.watch(err); err != nil {
		return slices.Repeat([]outcome{{err: err}}, len(calls))
	}
	defer release()
	methods, outcomes := rpcMethods{handler: h, ledger: ledger, allowance: in.allowance}, make([]outcome, len(calls))
	if upstream != nil {
		// Nobody has confirmed the upstream's answers.
		mayForward := upstream.serves(in.origin()) && !h.writer.Storage().ConfirmedOnly
		methods.upstream, methods.behind = upstream.known(), mayForward && upstream.isPast(ledger.Sequence())
	}
	for i, call := range calls {
		if out := &outcomes[i]; call.Error != nil {
			out.err = call.Error
		} else {
			out.result, out.err = methods.call(ctx, call.ToRequest())
			h.watch(out.err)
		}
	}
	return outcomes
}

func isBatch(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) }

// parseCalls counts a batch's items first. A body can hold 170,000, and parsing them takes a hundred times their size.
func parseCalls(body []byte) ([]*jrpc2.ParsedRequest, error) {
	if isBatch(body) {
		items := json.NewDecoder(bytes.NewReader(body))
		_, err := items.Token()
		for count := 0; err == nil && items.More(); count++ {
			if count == maxBatch {
				return nil, errBatchSize
			}
			err = items.Decode(new(json.RawMessage)) // ParseRequests reports bad JSON
		}
	}
	calls, err := jrpc2.ParseRequests(body)
	if err == nil && len(calls) == 0 {
		err = errBatchSize
	}
	return calls, err
}

// rpcResponse has the error if there is one, and otherwise the result.
func rpcResponse(id string, result pieces, err error) pieces {
	start := `{"jsonrpc":"2.0","id":` + cmp.Or(id, "null")
	if err == nil {
		return result.between(start+`,"result":`, "}")
	}
	failure, isRPC := errors.AsType[*jrpc2.Error](err)
	switch {
	case errors.Is(err, errTooSlow):
		failure = &jrpc2.Error{Code: codeTooSlow, Message: err.Error()}
	case errors.Is(err, errLedgerGone):
		failure = &jrpc2.Error{Code: jrpc2.InvalidRequest, Message: err.Error()}
	case !isRPC:
		failure = &jrpc2.Error{Code: jrpc2.InternalError, Message: err.Error()}
	}
	text, _ := json.Marshal(failure) // its data is JSON already
	return pieces{[]byte(start + `,"error":` + secret.Hide(string(text)) + "}")}
}

// refuseInRPC cannot name the request's id, which it has not parsed. The HTTP status tells the client instead.
func refuseInRPC(status int, err error) reply {
	if errors.Is(err, errTooSlow) {
		return jsonReply(status, rpcResponse("", nil, err))
	}
	return refuseInText(status, err)
}
