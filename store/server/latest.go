package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"runtime/debug"

	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// getLatestLedger has the fields of the SDK's type, which cannot leave out metadataXdr.
func (m *rpcMethods) getLatestLedger(ctx context.Context) (pieces, error) {
	header, err := rawxdr.ParseHeader(m.ledger.HeaderRaw())
	if err = cmp.Or(err, m.handler.writer.CheckReadable(m.ledger.Sequence())); err != nil {
		return nil, err
	}
	start := fmt.Sprintf(`{"id":"%x","protocolVersion":%d,"sequence":%d,"closeTime":"%d","headerXdr":%q`,
		header.Hash[:], header.Protocol(), header.Ledger(), header.Header.ScpValue.CloseTime, encodeBase64(header.Bare()))
	meta, err := m.handler.writer.Storage().ReadMeta(header.Hash)
	size := base64.StdEncoding.EncodedLen(len(meta))
	if meta == nil || size > m.allowance.limits.answer {
		return pieces{[]byte(start + "}")}, err
	}
	if err := m.allowance.spend(ctx, size); err != nil {
		return nil, err
	}
	return pieces{base64.StdEncoding.AppendEncode(nil, meta)}.between(start+`,"metadataXdr":"`, `"}`), nil
}

// OfferMeta gives getLatestLedger the meta of the ledger that a node is about to commit, or has just committed. The store
// keeps a copy through a restart. Any other meta is ignored, and a follower need not call it.
func (h *Handler) OfferMeta(meta xdr.LedgerCloseMetaView) {
	_ = h.writer.KeepMeta(meta)
}

// versionInfo describes this program. No stellar-core is behind it, so that version stays empty.
func versionInfo(version string) rpc.GetVersionInfoResponse {
	info := rpc.GetVersionInfoResponse{Version: version}
	if build, ok := debug.ReadBuildInfo(); ok {
		info.Version = cmp.Or(version, build.Main.Version)
		for _, setting := range build.Settings {
			switch setting.Key {
			case "vcs.revision":
				info.CommitHash = setting.Value
			case "vcs.time":
				info.BuildTimestamp = setting.Value
			}
		}
	}
	return info
}
