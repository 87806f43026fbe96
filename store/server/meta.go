package server

import (
	"bytes"
	"encoding/base64"
	"slices"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// maxOffered covers the ledger being served and those that a follower has read ahead of its commits.
const maxOffered = 6

var metaType = rawxdr.TypeOf[xdr.LedgerCloseMeta]()

// OfferMeta tells the handler the LedgerCloseMeta of a ledger that the store is about to commit, or has just committed.
// The store keeps no meta, so getLatestLedger gives metadataXdr only for a ledger whose meta was offered.
//
// The bytes are copied. They are served only if their header is exactly the committed one, but the rest is taken on
// trust. Meta that is malformed, out of date or too large for an answer is ignored.
func (h *Handler) OfferMeta(meta xdr.LedgerCloseMetaView) {
	_, body := metaType.At(meta).Arm()
	entry := body.Field("LedgerHeader")
	header, err := entry.Raw()
	sequence, _ := entry.Field("Header", "LedgerSeq").Uint() // fails only if Raw does
	_, newest := h.ledgers.span()
	if err != nil || uint32(sequence) < newest.Sequence() || base64.StdEncoding.EncodedLen(len(meta)) > h.limits.answer {
		return
	}
	raw := bytes.Clone(meta)
	h.ledgers.offer(&offeredMeta{
		header: bytes.Clone(header),
		base64: sync.OnceValue(func() []byte { return base64.StdEncoding.AppendEncode(nil, raw) }),
	})
}

type offeredMeta struct {
	header []byte
	base64 func() []byte // most ledgers are never asked for, and the last one often is
}

func (l *ledgers) offer(meta *offeredMeta) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offered = append(l.offered, meta)
	if len(l.offered) > maxOffered {
		l.offered = slices.Delete(l.offered, 0, 1)
	}
	l.matchMeta()
}

// matchMeta gives the newest ledger its meta, and drops what no request can ask for any more. It needs the lock.
func (l *ledgers) matchMeta() {
	newest := l.held[len(l.held)-1]
	header := newest.HeaderRaw()
	if i := slices.IndexFunc(l.offered, func(m *offeredMeta) bool { return bytes.Equal(m.header, header) }); i >= 0 {
		newest.meta.CompareAndSwap(nil, l.offered[i])
		l.offered = slices.Delete(l.offered, 0, i+1)
	}
	for _, h := range l.held {
		if h != newest && h.readers == 0 {
			h.meta.Store(nil)
		}
	}
}
