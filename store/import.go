package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Checkpoint says which ledger to import, and from where.
type Checkpoint struct {
	Archive Archive
	// Ledger is one that the archive has a state file for. Zero means its newest.
	Ledger uint32
	// TrustedHash, unless zero, is the hash that the ledger's header must have. Without it the archive is trusted.
	TrustedHash xdr.Hash
	// Passphrase, unless empty, is the network that the archive must be of. Old archives do not name theirs,
	// and then it is taken on trust, with a warning.
	Passphrase string
}

// Import creates a store in dir from a checkpoint and opens it. It checks both bucket lists against the header, giving
// ErrHashMismatch if they differ, and restarts the checkpoint's pending merges. The store is durable on return.
//
// dir must be new or empty, or hold an interrupted import, whose verified buckets are then not fetched again.
// A store that is at this very ledger is just opened; anything else gives fs.ErrExist and is left as it is.
func Import(ctx context.Context, dir string, from Checkpoint, o *Options) (*Store, error) {
	ledger, err := from.read(ctx)
	if err != nil {
		return nil, err
	}
	site, err := lock(dir, o, storedir.Import)
	if err != nil {
		return nil, err
	}
	m := &ledger.Manifest
	if m.Passphrase == "" && from.Passphrase != "" {
		m.Passphrase = from.Passphrase
		site.options.Logger.Warn("the archive does not name its network, so the passphrase is taken on trust and not checked", "passphrase", from.Passphrase)
	}
	site.noteGuess(m.Ledger(), m.Protocol())
	s, err := site.importLedger(ctx, from.Archive, ledger)
	if m.Protocol() > protocol.Latest && errors.Is(err, rawxdr.ErrUnknownArm) {
		err = protocol.RefuseNewer(m.Ledger(), m.Protocol(), "its entries have XDR that is not known")
	}
	return site.handOver(s, err)
}

func (s *site) importLedger(ctx context.Context, files Archive, ledger *storedir.Spare) (*Store, error) {
	if s.dir.Unfinished == storedir.None {
		// The same call may have been killed just before it could report success.
		if held, err := s.salvage(); err == nil && held.last != nil && held.last.Manifest.Last.Hash == ledger.Manifest.Last.Hash {
			return s.load()
		}
	}
	b, err := s.newBuilder(storedir.Import)
	if err != nil {
		return nil, err
	}
	progress := s.startStep(ctx, "fetching buckets", 0)
	h, err := b.build(ctx, ledger, nil, history.Salvage{}, func(ctx context.Context, hash xdr.Hash) error {
		_, err := b.buckets.Add(ctx, archivedBucket(ctx, files, hash, progress))
		if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrHashMismatch) || errors.Is(err, fs.ErrNotExist) {
			err = fault.New(fault.ErrBadArchive, "%w", err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return b.start(h)
}

// read fetches the checkpoint's state file and headers, and checks one against the other.
func (c Checkpoint) read(ctx context.Context) (*storedir.Spare, error) {
	if c.Archive == nil {
		return nil, errors.New("the checkpoint has no archive")
	}
	state, err := c.readState(ctx)
	if err != nil {
		return nil, err
	}
	chain, err := archive.FindHeaders(state.Ledger, func(name string, ledger uint32) ([]rawxdr.Header, error) {
		return readFrom(ctx, c.Archive, name, func(r io.Reader) ([]rawxdr.Header, error) { return archive.ReadHeaders(r, ledger) })
	})
	if err != nil {
		return nil, fmt.Errorf("ledger %d: %w", state.Ledger, err)
	}
	ledger := &storedir.Spare{Headers: chain}
	m := &ledger.Manifest
	*m = storedir.Manifest{
		Passphrase: state.Passphrase, Last: chain[len(chain)-1], Lists: state.Lists,
	}
	if m.Protocol() < protocol.HotArchive {
		m.Lists[bucketlist.Hot] = bucketlist.List{} // no hash would vouch for it
	}
	if c.TrustedHash != (xdr.Hash{}) && c.TrustedHash != m.Last.Hash {
		if c.Ledger == 0 {
			return nil, fault.New(fault.ErrNewestUntrusted, "the archive's newest checkpoint, ledger %d, has hash %x, not the trusted %x", m.Ledger(), m.Last.Hash, c.TrustedHash)
		}
		return nil, fault.New(ErrHashMismatch, "the archive's ledger %d has hash %x, not the trusted %x; check that the hash is of that ledger, or use another archive",
			m.Ledger(), m.Last.Hash, c.TrustedHash)
	}
	if listed := m.Lists.Hash(m.Protocol()); listed != m.Last.Header.BucketListHash {
		if m.Protocol() > protocol.Latest {
			return nil, failedGuess(ctx, m.Last, ErrHashMismatch)
		}
		return nil, fault.New(ErrHashMismatch, "the archive's state file for ledger %d gives bucket list hash %x, but its header has %x; use another archive",
			m.Ledger(), listed, m.Last.Header.BucketListHash)
	}
	return ledger, nil
}

func (c Checkpoint) readState(ctx context.Context) (archive.State, error) {
	name := archive.NewestStatePath
	if c.Ledger != 0 {
		name = archive.StatePath(c.Ledger)
	}
	state, err := readFrom(ctx, c.Archive, name, archive.ReadState)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && c.Ledger != 0 && c.Ledger != archive.Checkpoint(c.Ledger):
		before := max(archive.Checkpoint(c.Ledger), 2*archive.CheckpointSize-1) - archive.CheckpointSize
		err = fmt.Errorf("%w; ledger %d is not a checkpoint, so import ledger %d and follow from there", err, c.Ledger, before)
	case absent:
		err = fmt.Errorf("%w; check that this is the root of a history archive and that it reaches that far", err)
	case err != nil:
	case c.Ledger != 0 && state.Ledger != c.Ledger:
		err = fmt.Errorf("the archive's %s is for ledger %d, not %d; use another archive", name, state.Ledger, c.Ledger)
	case c.Passphrase != "" && state.Passphrase != "" && state.Passphrase != c.Passphrase:
		err = fmt.Errorf("the archive is of the network %q, not %q", state.Passphrase, c.Passphrase)
	}
	return state, err
}
