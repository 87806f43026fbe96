package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/history"
	"github.com/ledgerstore/ledgerstore/internal/protocol"
)

// A WritableArchive is an [Archive] that takes new files.
type WritableArchive interface {
	Archive
	// Has reports whether a file exists.
	Has(ctx context.Context, name string) (bool, error)
	// Put stores what write gives as a file, whole or not at all, durably on return. It may call write again to retry.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
}

// Publish writes the last committed ledger to an archive and returns its number, which must be a checkpoint's.
// It writes the buckets that the archive lacks, then the headers, and the state files last, so a reader never finds
// half a checkpoint. It writes no transactions. Ledgers may close meanwhile.
// An archive that has other buckets for this ledger gives ErrHashMismatch, and is left as it is.
func (s *Store) Publish(ctx context.Context, to WritableArchive) (ledger uint32, err error) {
	err = s.pinned(ctx, func(ctx context.Context, h *head) error {
		ledger = h.Ledger()
		if next := history.Checkpoint(ledger); next != ledger {
			return fmt.Errorf("ledger %d is not a checkpoint; run `ledgerstore follow --until %d`, then publish", ledger, next)
		}
		isNewest, err := checkDestination(ctx, to, h)
		if err != nil {
			return err
		}
		if err := checkHistory(ctx, to, h); err != nil {
			return err
		}
		state := history.State{Ledger: ledger, Passphrase: h.Passphrase}
		if state.Lists, err = h.Lists.ForPublishing(s.buckets); err != nil {
			return err
		}
		files, _ := state.Lists.References()
		if err := s.publishBuckets(ctx, to, hashesOf(files)); err != nil {
			return err
		}
		if err := to.Put(ctx, history.HeadersPath(ledger), func(w io.Writer) error { return history.WriteHeaders(w, h.headers) }); err != nil {
			return err
		}
		writeState := func(w io.Writer) error { return history.WriteState(w, state, h.Protocol() >= protocol.HotArchive) }
		if err := to.Put(ctx, history.StatePath(ledger), writeState); err != nil || !isNewest {
			return err
		}
		return to.Put(ctx, history.NewestStatePath, writeState)
	})
	return ledger, err
}

// checkDestination refuses another network's archive, and reports whether the ledger will be its newest.
func checkDestination(ctx context.Context, to Archive, h *head) (isNewest bool, err error) {
	newest, err := readFrom(ctx, to, history.NewestStatePath, history.ReadState)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, history.ErrNothingPublished):
		return true, nil
	case err == nil && newest.Passphrase != "" && h.Passphrase != "" && newest.Passphrase != h.Passphrase:
		return false, fmt.Errorf("the archive is of the network %q and the store of %q; publish somewhere else", newest.Passphrase, h.Passphrase)
	default:
		return newest.Ledger <= h.Ledger(), err
	}
}

// checkHistory refuses to overwrite another history's checkpoint. A network keeps its passphrase through a reset.
func checkHistory(ctx context.Context, to Archive, h *head) error {
	state, err := readFrom(ctx, to, history.StatePath(h.Ledger()), history.ReadState)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if listed := state.Lists.Hash(h.Protocol()); err == nil && listed != h.Last.Header.BucketListHash {
		return fault.New(ErrHashMismatch, "the archive holds another history: its ledger %d has bucket list hash %x, and the store's has %x; publish somewhere else",
			h.Ledger(), listed, h.Last.Header.BucketListHash)
	}
	return err
}

func (s *Store) publishBuckets(ctx context.Context, to WritableArchive, hashes []xdr.Hash) error {
	progress := s.startStep("publishing buckets", s.sizeOf(hashes))
	return inParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error {
		b, err := s.buckets.Get(hash)
		if err != nil {
			return err
		}
		defer progress.advance(b.Size())
		if held, err := to.Has(ctx, history.BucketPath(hash)); held || err != nil {
			return err
		}
		return to.Put(ctx, history.BucketPath(hash), func(w io.Writer) error {
			zipped := gzip.NewWriter(w)
			if err := writeChecked(ctx, zipped, b); err != nil {
				return err
			}
			return zipped.Close()
		})
	})
}
