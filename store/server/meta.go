package server

import (
	"bytes"
	"encoding/base64"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

var metaType = rawxdr.TypeOf[xdr.LedgerCloseMeta]()

// OfferMeta tells the handler the LedgerCloseMeta of a ledger that the store is about to commit, or has just committed.
// The store keeps no meta, so getLatestLedger gives metadataXdr only for a ledger whose meta was offered.
// A follower calls it from [store.FollowOptions].Checked. Each offer replaces the last, unless that has been committed.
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
	h.ledgers.offer(header, meta)
}

// offeredMeta is the last meta that was offered, until a committed ledger matches it. A follower that is catching up
// commits few of its ledgers by themselves, so each offer reuses the buffers of the one before.
type offeredMeta struct{ header, raw []byte }

type servedMeta struct {
	base64 func() []byte // most ledgers are never asked for, and the last one often is
}

func (l *ledgers) offer(header, meta []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offered = offeredMeta{append(l.offered.header[:0], header...), append(l.offered.raw[:0], meta...)}
	l.matchMeta()
}

// matchMeta gives the newest ledger its meta, and drops what no request can ask for any more. It needs the lock.
func (l *ledgers) matchMeta() {
	newest := l.held[len(l.held)-1]
	if raw := l.offered.raw; bytes.Equal(l.offered.header, newest.HeaderRaw()) {
		newest.meta.CompareAndSwap(nil, &servedMeta{sync.OnceValue(func() []byte { return base64.StdEncoding.AppendEncode(nil, raw) })})
		l.offered = offeredMeta{}
	}
	for _, h := range l.held {
		if h != newest && h.readers == 0 {
			h.meta.Store(nil)
		}
	}
}
