package store

import (
	"context"
	"io"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/core/rebuild"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// An Archive is a Stellar history archive. It must be safe for concurrent use. If it has the method Size, as a
// remote.Tree does, an import or a jump checks for room on the disk before it downloads.
type Archive interface {
	// Open reads a file, given its slash-separated path in the archive. An absent file gives fs.ErrNotExist.
	// If the reader has the method Size() int64, progress reports have a total.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// A Checkpoint says which ledger to import or jump to, and from where.
type Checkpoint struct {
	Archive Archive
	// Ledger is one that the archive has a state file for. Zero means its newest.
	Ledger uint32
	// TrustedHash, unless zero, is the hash that the ledger's header must have. It confirms the ledger.
	TrustedHash xdr.Hash
	// Passphrase, unless empty, is the network that the archive must be of. Old archives do not name theirs,
	// and then it is taken on trust, with a warning.
	Passphrase string
}

func (c Checkpoint) inner() rebuild.Checkpoint {
	return rebuild.Checkpoint{Archive: c.Archive, Ledger: c.Ledger, TrustedHash: c.TrustedHash, Passphrase: c.Passphrase}
}

// Import creates a store in dir from a checkpoint and opens it. It checks both bucket lists against the header, giving
// ErrHashMismatch if they differ, and restarts the checkpoint's pending merges. The store is durable on return.
//
// dir must be new or empty, or hold an interrupted import, whose verified buckets are then not fetched again.
// A store that is at this very ledger is just opened; anything else gives fs.ErrExist and is left as it is.
func Import(ctx context.Context, dir string, from Checkpoint, o *Options) (*Store, error) {
	checkpoint := from.inner()
	ledger, err := checkpoint.Read(ctx)
	if err != nil {
		return nil, err
	}
	return start(dir, o, storedir.Import, func(d *version.Directory) (*version.Storage, *version.Version, error) {
		return checkpoint.Import(ctx, d, ledger)
	})
}

// A Network describes the first ledger of a new network.
type Network struct {
	Passphrase string
	// Protocol is that of ledger 1.
	Protocol uint32
	// Entries are the first state, and are stamped as last modified in ledger 1. From protocol 20, each archival, size
	// and fee setting that is not among them gets a working default.
	Entries []xdr.LedgerEntry
	// Indexes are those that the store starts with. A node that crosses offers needs [IndexOffers].
	Indexes []Index
}

// Genesis creates a store in dir at ledger 1 of a new network, and opens it. The header has stellar-core's first fee,
// reserve and coins. The store is durable on return. A directory that is neither new nor empty gives fs.ErrExist.
func Genesis(ctx context.Context, dir string, network Network, o *Options) (*Store, error) {
	var indexes index.Records
	for _, name := range network.Indexes {
		kind, err := index.Parse(string(name))
		if err != nil {
			return nil, err
		}
		indexes = indexes.With(kind, nil)
	}
	first, err := writer.NewGenesis(network.Passphrase, network.Protocol, network.Entries, indexes)
	if err != nil {
		return nil, err
	}
	s, err := start(dir, o, storedir.Genesis, first.Empty)
	if err != nil {
		return nil, err
	}
	if err = first.Close(ctx, s.writer()); err == nil {
		err = s.retain(o)
	}
	if err == nil {
		err = s.writer().Storage().Finish()
	}
	return s.closeIf(err)
}
