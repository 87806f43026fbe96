package rebuild

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Checkpoint says which ledger to import, as a store.Checkpoint does.
type Checkpoint struct {
	Archive     archive.Files
	Ledger      uint32
	TrustedHash xdr.Hash
	Passphrase  string
}

// Import fills a directory with a ledger that Read has returned, or loads the store in it if that is at this very ledger.
func (c Checkpoint) Import(ctx context.Context, dir *version.Directory, ledger *storedir.Spare) (*version.Storage, *version.Version, error) {
	m := &ledger.Manifest
	if m.Passphrase == "" && c.Passphrase != "" {
		m.Passphrase = c.Passphrase
		dir.Logger.Warn("the archive does not name its network, so the passphrase is taken on trust and not checked", "passphrase", c.Passphrase)
	}
	dir.WarnOfGuess(m.Last)
	if dir.Unfinished == storedir.None {
		// The same call may have been killed just before it could report success.
		if held, err := readLastKnown(dir); err == nil && held.last != nil && held.last.Manifest.Last.Hash == m.Last.Hash {
			return loadConfirming(dir, m.Trust.Confirmed)
		}
	}
	s, v, err := plan{job: storedir.Import, ledger: ledger, fetch: c.fetch}.run(ctx, dir)
	if m.Protocol() > protocol.Latest && errors.Is(err, rawxdr.ErrUnknownArm) {
		err = protocol.RefuseNewer(m.Ledger(), m.Protocol(), "its entries have XDR that is not known")
	}
	return s, v, err
}

// loadConfirming loads a store, and notes that a trusted hash has confirmed a ledger, unless that is zero.
func loadConfirming(dir *version.Directory, ledger uint32) (*version.Storage, *version.Version, error) {
	s, v, err := dir.Load()
	if err != nil || ledger <= v.Trust.Confirmed {
		return s, v, err
	}
	v.Trust = v.Trust.Restarted().Confirming(ledger)
	if err := s.Save(nil, v, 0); err != nil {
		return nil, nil, s.Abandon(err)
	}
	return s, v, nil
}

// Read fetches the checkpoint's state file and headers, and checks one against the other.
func (c Checkpoint) Read(ctx context.Context) (*storedir.Spare, error) {
	if c.Archive == nil {
		return nil, errors.New("the checkpoint has no archive")
	}
	state, err := c.readState(ctx)
	if err != nil {
		return nil, err
	}
	chain, err := archive.FetchHeaders(ctx, c.Archive, state.Ledger)
	if err != nil {
		return nil, fmt.Errorf("ledger %d: %w", state.Ledger, err)
	}
	ledger := &storedir.Spare{Headers: chain, Manifest: storedir.Manifest{Passphrase: state.Passphrase, Last: chain[len(chain)-1], Lists: state.Lists}}
	m := &ledger.Manifest
	if m.Protocol() < protocol.HotArchive {
		m.Lists[bucketlist.Hot] = bucketlist.List{} // no hash would vouch for it
	}
	switch listed, untrusted := m.Lists.Hash(m.Protocol()), c.TrustedHash != (xdr.Hash{}) && c.TrustedHash != m.Last.Hash; {
	case untrusted && c.Ledger == 0:
		return nil, fault.New(fault.ErrNewestUntrusted, "the archive's newest checkpoint, ledger %d, has hash %x, not the trusted %x", m.Ledger(), m.Last.Hash, c.TrustedHash)
	case untrusted:
		return nil, fault.New(fault.ErrHashMismatch, "the archive's ledger %d has hash %x, not the trusted %x; check that the hash is of that ledger, or use another archive",
			m.Ledger(), m.Last.Hash, c.TrustedHash)
	case listed != m.Last.Header.BucketListHash:
		return nil, version.BlameGuess(ctx, m.Last, fault.New(fault.ErrHashMismatch,
			"the archive's state file for ledger %d gives bucket list hash %x, but its header has %x; use another archive", m.Ledger(), listed, m.Last.Header.BucketListHash))
	}
	if c.TrustedHash != (xdr.Hash{}) {
		m.Trust.Confirmed = m.Ledger()
	}
	return ledger, nil
}

func (c Checkpoint) readState(ctx context.Context) (archive.State, error) {
	name := archive.NewestStatePath
	if c.Ledger != 0 {
		name = archive.StatePath(c.Ledger)
	}
	state, err := archive.Fetch(ctx, c.Archive, name, archive.ReadState)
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
