package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// LastMeta returns the LedgerCloseMeta of the last committed ledger, given that ledger's hash. The bytes are the caller's.
// They are nil unless the ledger came through Apply, Follow or KeepMeta, and may be nil for any earlier ledger. The meta
// outlasts a killed process. Only Close syncs it, so after a power cut it may be nil until the next ledger.
func (s *Store) LastMeta(ledgerHash xdr.Hash) (meta xdr.LedgerCloseMetaView, err error) {
	err = s.during(context.Background(), func(context.Context) error {
		meta, err = s.dir.ReadMeta(ledgerHash)
		return err
	})
	return meta, err
}

// KeepMeta lets a node give LastMeta the meta of the ledger that it is about to commit, or has just committed. It
// copies the bytes, and takes all but the header on trust. Malformed meta, and that of any other ledger, is an error.
func (s *Store) KeepMeta(meta xdr.LedgerCloseMetaView) error {
	return s.pinned(context.Background(), func(_ context.Context, h *head) error {
		if s.options.ReadOnly {
			return errReadOnly
		}
		_, body := metaType.At(meta).Arm()
		entry, err := body.Field("LedgerHeader").Raw()
		header, malformed := rawxdr.ParseHeader(entry)
		if err = cmp.Or(err, malformed); err != nil {
			return fmt.Errorf("the meta's header: %w", err)
		}
		if header.Hash != h.Last.Hash && header.Header.PreviousLedgerHash != h.Last.Hash {
			return fmt.Errorf("the meta of ledger %d is neither that of the store's ledger %d nor that of the next", header.Ledger(), h.Ledger())
		}
		kept, err := s.dir.ReadMeta(header.Hash)
		if err = cmp.Or(err, header.Check(), metaType.Check(meta)); err != nil || kept != nil && header.Hash == h.Last.Hash {
			return err
		}
		return s.dir.WriteMeta(h.Last.Hash, header.Hash, bytes.Clone(meta))
	})
}
