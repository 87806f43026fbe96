package publish

// This file keeps a checkpoint out of another chain's archive.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// newestOf returns an archive's newest checkpoint, or zero. It refuses another network's archive.
func newestOf(ctx context.Context, to Archive, v *version.Version) (uint32, error) {
	newest, err := archive.Fetch(ctx, to, archive.NewestStatePath, archive.ReadState)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, archive.ErrNothingPublished):
		return 0, nil
	case err == nil && newest.Passphrase != "" && v.Passphrase != "" && newest.Passphrase != v.Passphrase:
		return 0, fmt.Errorf("the archive is of the network %q and the store of %q; publish somewhere else", newest.Passphrase, v.Passphrase)
	default:
		return newest.Ledger, err
	}
}

// checkState refuses to replace the state file of another chain's checkpoint, whose headers may be missing.
func checkState(ctx context.Context, to Archive, v *version.Version) error {
	state, err := archive.Fetch(ctx, to, archive.StatePath(v.Ledger()), archive.ReadState)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if listed := state.Lists.Hash(v.Protocol()); err == nil && listed != v.Last.Header.BucketListHash {
		return fault.New(fault.ErrHashMismatch, "the archive holds another history: its ledger %d has bucket list hash %x, and the store's has %x; publish somewhere else",
			v.Ledger(), listed, v.Last.Header.BucketListHash)
	}
	return err
}

// checkChain refuses an archive unless a ledger's hash ties it to the checkpoint. A passphrase cannot, since a network
// keeps its own through a reset.
func checkChain(ctx context.Context, dir *version.Directory, to Archive, v *version.Version, newest uint32) error {
	ledger, tied := v.Ledger(), newest == 0
	ours := hashesIn(v.HeaderChain)
	// These are the newest headers, those that publishing would replace, and those that would follow them.
	for _, last := range slices.Compact([]uint32{min(newest, ledger), ledger, min(newest, ledger+archive.CheckpointSize)}) {
		if last == 0 {
			continue
		}
		headers, err := archive.FetchHeaders(ctx, to, last)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, archive.ErrNoHeader) {
			continue
		} else if err != nil {
			return err
		}
		for number, theirs := range hashesIn(headers) {
			if hash, known := ours[number]; known && hash != theirs {
				return fault.New(fault.ErrHashMismatch, "the archive holds another history: its ledger %d has hash %x, and the store's has %x; publish somewhere else", number, theirs, hash)
			} else if known && number >= min(newest, ledger) && (last == newest || newest > ledger) {
				tied = true
			}
		}
		if !tied && last == newest {
			if tied, err = dir.HasPassed(headers[len(headers)-1].Hash); err != nil {
				return err
			}
		}
	}
	if !tied {
		return fault.New(fault.ErrHashMismatch, "the archive may hold another history: no header ties its newest ledger, %d, to the store's ledger %d; publish somewhere else, or from a store that was imported from this archive",
			newest, ledger)
	}
	return nil
}

// hashesIn returns the hashes that a series of headers gives, by ledger. That includes the ledger before the first.
func hashesIn(headers []rawxdr.Header) map[uint32]xdr.Hash {
	hashes := map[uint32]xdr.Hash{}
	for _, header := range headers {
		hashes[header.Ledger()-1], hashes[header.Ledger()] = header.Header.PreviousLedgerHash, header.Hash
	}
	return hashes
}
