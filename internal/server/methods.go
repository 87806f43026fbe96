package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"

	"github.com/creachadair/jrpc2"
	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
	"github.com/ledgerstore/ledgerstore/internal/xdrjson"
	"github.com/ledgerstore/ledgerstore/store"
)

const maxRPCKeys = 200

// rpcMethods are stellar-rpc's methods, for one request or batch.
type rpcMethods struct {
	server *Server
	ledger *store.Snapshot
	room   budget
}

func (m *rpcMethods) call(ctx context.Context, r *jrpc2.Request) (any, error) {
	switch r.Method() {
	case rpc.GetLedgerEntriesMethodName:
		var params rpc.GetLedgerEntriesRequest
		if err := r.UnmarshalParams(&params); err != nil {
			return nil, err
		}
		return m.getLedgerEntries(ctx, params)
	case rpc.GetHealthMethodName:
		return m.getHealth()
	case rpc.GetNetworkMethodName:
		return rpc.GetNetworkResponse{Passphrase: m.ledger.Passphrase(), ProtocolVersion: int(m.ledger.Protocol())}, nil
	default:
		return nil, (&jrpc2.Error{Code: jrpc2.MethodNotFound, Message: jrpc2.MethodNotFound.String()}).WithData(r.Method())
	}
}

// getHealth says whether the store works. An old ledger is no fault, since serving one is a use of its own.
func (m *rpcMethods) getHealth() (rpc.GetHealthResponse, error) {
	if seen := m.server.unsound.Load(); seen != nil {
		return rpc.GetHealthResponse{}, *seen
	}
	probe, err := m.server.store.Snapshot()
	if err != nil {
		return rpc.GetHealthResponse{}, err
	}
	probe.Close()
	oldest, _ := m.server.ledgers.span()
	if oldest.Sequence() > m.ledger.Sequence() {
		oldest = m.ledger
	}
	return rpc.GetHealthResponse{
		Status: "healthy", LedgerRetentionWindow: recentLedgers,
		LatestLedger: m.ledger.Sequence(), LatestLedgerCloseTime: closeTime(m.ledger),
		OldestLedger: oldest.Sequence(), OldestLedgerCloseTime: closeTime(oldest),
	}, nil
}

func closeTime(ledger *store.Snapshot) int64 { return int64(ledger.Header().Header.ScpValue.CloseTime) }

func (m *rpcMethods) getLedgerEntries(ctx context.Context, params rpc.GetLedgerEntriesRequest) (rpc.GetLedgerEntriesResponse, error) {
	response := rpc.GetLedgerEntriesResponse{Entries: []rpc.LedgerEntryResult{}, LatestLedger: m.ledger.Sequence()}
	keys, err := rpcKeys(params)
	if err != nil {
		return response, err
	}
	render := renderBase64
	if params.Format == rpc.FormatJSON {
		render = renderJSON
	}
	for _, key := range keys {
		var out rpc.LedgerEntryResult
		item, err := m.ledger.Lookup(key)
		if state, liveUntil := coreState(key, item); state != coreNotFound {
			out, err = render(key, item.Entry)
			out.LastModifiedLedger, out.LiveUntilLedgerSeq = uint32(item.Entry.LastModifiedLedgerSeq), liveUntil
			response.Entries = append(response.Entries, out)
		}
		size := len(out.KeyXDR) + len(out.DataXDR) + len(out.KeyJSON) + len(out.DataJSON)
		if err = cmp.Or(err, m.room.spend(ctx, size)); err != nil {
			return response, err
		}
	}
	return response, nil
}

// rpcKeys refuses with stellar-rpc's codes. That leaves no keys and duplicates to its core, so they are internal errors.
func rpcKeys(params rpc.GetLedgerEntriesRequest) (keys []xdr.LedgerKey, err error) {
	if err := rpc.IsValidFormat(params.Format); err != nil {
		return nil, jrpc2.Errorf(jrpc2.InvalidParams, "%v", err)
	}
	if len(params.Keys) > maxRPCKeys {
		return nil, jrpc2.Errorf(jrpc2.InvalidParams, "key count (%d) exceeds maximum supported (%d)", len(params.Keys), maxRPCKeys)
	}
	seen := keySet{}
	for i, text := range params.Keys {
		key, err := decodeKeyAt(i, text)
		if err != nil {
			return nil, jrpc2.Errorf(jrpc2.InvalidParams, "%v", err)
		}
		if key.Type == xdr.LedgerEntryTypeTtl {
			return nil, jrpc2.Errorf(jrpc2.InvalidParams, "ledger ttl entries cannot be queried directly")
		}
		seen.add(encodeKey(key))
		keys = append(keys, key)
	}
	switch {
	case len(keys) == 0:
		return nil, errors.New("no keys specified in request")
	case len(seen) < len(keys):
		return nil, errors.New("duplicate keys; give each key once")
	default:
		return keys, nil
	}
}

func renderBase64(key xdr.LedgerKey, entry xdr.LedgerEntry) (out rpc.LedgerEntryResult, err error) {
	var errs [3]error
	out.KeyXDR, errs[0] = encodeBase64(&key)
	out.DataXDR, errs[1] = encodeBase64(&entry.Data)
	out.ExtensionXDR, errs[2] = encodeBase64(&entry.Ext)
	return out, errors.Join(errs[:]...)
}

func renderJSON(key xdr.LedgerKey, entry xdr.LedgerEntry) (out rpc.LedgerEntryResult, err error) {
	var errs [3]error
	out.KeyJSON, errs[0] = xdrjson.Key(key)
	out.DataJSON, errs[1] = xdrjson.EntryData(entry.Data)
	out.ExtensionJSON, errs[2] = xdrjson.EntryExt(entry.Ext)
	return out, errors.Join(errs[:]...)
}

func encodeBase64(value xdr.EncoderTo) (string, error) {
	raw, err := xdrcodec.Append(nil, value)
	return base64.StdEncoding.EncodeToString(raw), err
}
