package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/creachadair/jrpc2"
	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
	"github.com/ledgerstore/ledgerstore/store"
)

const maxRPCKeys = 200

// rpcMethods are stellar-rpc's methods, for one request or batch.
type rpcMethods struct {
	handler   *Handler
	ledger    *heldLedger
	allowance *allowance

	upstream upstreamFacts // zero if there is none
	behind   bool          // the upstream has a newer ledger, and takes this caller's calls
}

func (m *rpcMethods) call(ctx context.Context, r *jrpc2.Request) (pieces, error) {
	if m.behind && (r.Method() == rpc.GetLedgerEntriesMethodName || r.Method() == rpc.GetLatestLedgerMethodName) {
		return nil, jrpc2.MethodNotFound.Err() // forwarded, or a transaction would be built on an old sequence number
	}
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
		return encode(rpc.GetNetworkResponse{Passphrase: m.ledger.Passphrase(), ProtocolVersion: int(m.protocol()), FriendbotURL: m.upstream.network.FriendbotURL})
	case rpc.GetLatestLedgerMethodName:
		return m.getLatestLedger(ctx)
	case rpc.GetVersionInfoMethodName:
		info := m.handler.version
		info.ProtocolVersion = m.protocol()
		return encode(info)
	default:
		return nil, (&jrpc2.Error{Code: jrpc2.MethodNotFound, Message: jrpc2.MethodNotFound.String()}).WithData(r.Method())
	}
}

// protocol is that of the ledger from which reads are answered.
func (m *rpcMethods) protocol() uint32 {
	if newer, _ := m.upstream.network.ProtocolVersion.Int64(); m.behind {
		return max(uint32(newer), m.ledger.Protocol())
	}
	return m.ledger.Protocol()
}

// getHealth fails whenever /readyz does. Clients take from it the first ledger to ask for events and transactions, so the
// window is that of the upstream, which answers those.
func (m *rpcMethods) getHealth() (pieces, error) {
	if now := m.handler.monitor.health(); !now.Ready {
		return nil, errors.New(now.Reason)
	}
	oldest, _ := m.handler.ledgers.span()
	if oldest.Sequence() > m.ledger.Sequence() {
		oldest = m.ledger.Snapshot
	}
	out, theirs := rpc.GetHealthResponse{
		Status: "healthy", LedgerRetentionWindow: recentLedgers,
		LatestLedger: m.ledger.Sequence(), LatestLedgerCloseTime: closeTime(m.ledger.Snapshot),
		OldestLedger: oldest.Sequence(), OldestLedgerCloseTime: closeTime(oldest),
	}, m.upstream.health
	if theirs.OldestLedger != 0 {
		out.OldestLedger, out.LedgerRetentionWindow = theirs.OldestLedger, theirs.LedgerRetentionWindow
		out.OldestLedgerCloseTime, _ = theirs.OldestLedgerCloseTime.Int64() // older servers give none
	}
	if m.behind && theirs.LatestLedger > out.LatestLedger {
		out.LatestLedger = theirs.LatestLedger
		out.LatestLedgerCloseTime, _ = theirs.LatestLedgerCloseTime.Int64()
	}
	return encode(struct {
		rpc.GetHealthResponse
		ConfirmedLedger uint32 `json:"confirmedLedger,omitempty"`
	}{out, m.handler.store.Confirmation().Ledger})
}

func closeTime(ledger *store.Snapshot) int64 { return int64(ledger.Header().Header.ScpValue.CloseTime) }

func (m *rpcMethods) getLedgerEntries(ctx context.Context, params rpc.GetLedgerEntriesRequest) (pieces, error) {
	keys, err := rpcKeys(params)
	if err != nil {
		return nil, err
	}
	render := renderBase64
	if params.Format == rpc.FormatJSON {
		render = renderJSON
	}
	var entries pieces
	for _, key := range keys {
		item, err := m.ledger.LookupRaw(key)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		state, liveUntil := coreState(key, item)
		if state == coreNotFound {
			continue
		}
		out, err := render(key, entryType.At(item.Entry))
		if err != nil {
			return nil, err
		}
		out.LastModifiedLedger, out.LiveUntilLedgerSeq = rawxdr.LastModified(item.Entry), liveUntil
		if err := addEntry(ctx, &entries, m.allowance, out); err != nil {
			return nil, err
		}
	}
	return entries.between(`{"entries":[`, fmt.Sprintf(`],"latestLedger":%d}`, m.ledger.Sequence())), nil
}

// rpcKeys refuses with stellar-rpc's codes. That leaves no keys and duplicates to its core, so they are internal errors.
func rpcKeys(params rpc.GetLedgerEntriesRequest) (keys []xdr.LedgerKeyView, err error) {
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
		if typeOf(key) == xdr.LedgerEntryTypeTtl {
			return nil, jrpc2.Errorf(jrpc2.InvalidParams, "ledger ttl entries cannot be queried directly")
		}
		seen.add(key)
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

var entryType = rawxdr.TypeOf[xdr.LedgerEntry]()

func renderBase64(key xdr.LedgerKeyView, entry rawxdr.Value) (rpc.LedgerEntryResult, error) {
	data, dataErr := entry.Field("Data").Raw()
	ext, extErr := entry.Field("Ext").Raw()
	out := rpc.LedgerEntryResult{KeyXDR: encodeBase64(key), DataXDR: encodeBase64(data), ExtensionXDR: encodeBase64(ext)}
	return out, cmp.Or(dataErr, extErr)
}

func renderJSON(key xdr.LedgerKeyView, entry rawxdr.Value) (out rpc.LedgerEntryResult, err error) {
	var errs [3]error
	out.KeyJSON, errs[0] = xdrjson.AppendKey(nil, key)
	out.DataJSON, errs[1] = xdrjson.Append(nil, entry.Field("Data"))
	out.ExtensionJSON, errs[2] = xdrjson.Append(nil, entry.Field("Ext"))
	return out, cmp.Or(errs[:]...)
}

func encodeBase64(raw []byte) string { return base64.StdEncoding.EncodeToString(raw) }
