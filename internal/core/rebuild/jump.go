package rebuild

// A jump moves an open store to a later checkpoint. It fetches the buckets that the store lacks, and walks the new state
// beside Pebble's. What differs is written to tables, with its history and its terms, and Pebble takes those in together
// with the new manifest. Until then readers and a crash see the old ledger.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Jump is on its way from one version to a later one. Its user keeps every other change away from the storage.
type Jump struct {
	// To has no view, and its merges have not started.
	To *version.Version

	archive Checkpoint
	storage *version.Storage
	from    *version.Version
}

// PlanJump reads the checkpoint, and refuses one that is not a later ledger of a version's own chain. It changes nothing.
func (c Checkpoint) PlanJump(ctx context.Context, s *version.Storage, from *version.Version) (*Jump, error) {
	if c.Passphrase != "" && from.Passphrase != "" && c.Passphrase != from.Passphrase {
		return nil, fmt.Errorf("the store is of the network %q, not %q", from.Passphrase, c.Passphrase)
	}
	c.Passphrase = cmp.Or(from.Passphrase, c.Passphrase)
	later, err := c.Read(ctx)
	if err != nil {
		return nil, err
	}
	m := &later.Manifest
	switch isLater, closedLater := m.Ledger() > from.Ledger(), m.Last.CloseTimeMs() > from.Last.CloseTimeMs(); {
	case !isLater && closedLater, isLater && (m.Protocol() < from.Protocol() || m.Last.CloseTimeMs() < from.Last.CloseTimeMs()):
		return nil, otherHistory("its ledger %d and the store's ledger %d did not close in that order", m.Ledger(), from.Ledger())
	case !isLater:
		return nil, fmt.Errorf("cannot jump to ledger %d, which is not later than the store's ledger %d", m.Ledger(), from.Ledger())
	}
	if err := c.checkSameChain(ctx, s, from); err != nil {
		return nil, err
	}
	m.Passphrase, m.Records, m.Indexes, m.Unpublished = from.Passphrase, from.Records, from.Indexes, from.Unpublished
	m.Trust = from.Trust.JumpingTo(m.Ledger(), from.Ledger(), from.Passphrase).Confirming(m.Trust.Confirmed)
	return &Jump{To: version.New(m, later.Headers, nil), archive: c, storage: s, from: from}, nil
}

func otherHistory(format string, args ...any) error {
	return fault.New(fault.ErrReset, "the archive holds another history than the store, as after a test network's reset: %s; nothing was changed", fmt.Sprintf(format, args...))
}

// checkSameChain compares the store's last ledger, or else its last checkpoint, with the archive's. A passphrase cannot
// tell, since a network keeps its own through a reset.
func (c Checkpoint) checkSameChain(ctx context.Context, s *version.Storage, from *version.Version) error {
	known := []rawxdr.Header{from.Last}
	for checkpoint := range from.Checkpoint.All {
		known = append(known, checkpoint.Manifest.Last)
	}
	var differs error
	for _, ours := range known {
		headers, err := archive.FetchHeaders(ctx, c.Archive, ours.Ledger())
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, archive.ErrNoHeader) {
			continue
		} else if err != nil {
			return err
		}
		switch theirs := headers[len(headers)-1].Hash; {
		case theirs != ours.Hash:
			if differs = fmt.Errorf("its ledger %d has hash %x, and the store's has %x", ours.Ledger(), theirs, ours.Hash); ours.Ledger() <= from.Trust.Settled(from.Ledger()) {
				return otherHistory("%v", differs)
			}
		case differs != nil:
			return fault.New(fault.ErrDisowned, "the archive agrees with the store up to ledger %d, but %v, which is unconfirmed; nothing was changed", ours.Ledger(), differs)
		default:
			return nil
		}
	}
	if differs != nil {
		return otherHistory("%v", differs)
	}
	s.Logger.Warn("the archive has no header of the store's ledger, so only its network is checked", "ledger", from.Ledger())
	return nil
}

// Fetch gets the buckets that the store lacks.
func (j *Jump) Fetch(ctx context.Context) error {
	return plan{job: storedir.None, fetch: j.archive.fetch}.gather(ctx, j.storage, j.To)
}

// Changes visits what differs between the two ledgers: the live list's keys in order, and then the hot archive's.
func (j *Jump) Changes(ctx context.Context, visit func(overlay.Change) error) error {
	walk := j.storage.NewWalk(ctx, "listing the changes", &j.To.Lists)
	for _, kind := range bucketlist.Kinds {
		err := j.from.Beside(ctx, walk, kind, func(key, before, after []byte) error {
			if bytes.Equal(before, after) {
				return nil
			}
			return visit(overlay.Change{Space: version.SpaceOf(kind), Key: key, Before: before, After: after})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Switch durably makes To the store's last ledger, together with some writes outside its state and its history. After an
// error that has not failed the storage, nothing has changed.
func (j *Jump) Switch(ctx context.Context, others *kv.Writes) error {
	return j.storage.DB.InBulk(func(bulk *kv.Bulk) error {
		err := j.storage.DB.WithSorter(func(sorter *kv.DB) error {
			w := &jumpWriter{Jump: j, bulk: bulk, sorter: sorter}
			if err := w.writeEntries(ctx); err != nil {
				return err
			}
			return w.writeTerms(ctx)
		})
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		j.To.Checkpoint = j.from.SettledCheckpoint() // the later ones can never be confirmed
		return j.storage.SaveBulk(bulk, others, j.To)
	})
}

// A jumpWriter fills the bulk of a jump.
type jumpWriter struct {
	*Jump
	bulk *kv.Bulk
	// sorter has the terms that come and go. It also has all code and settings, which the state's size is made from.
	sorter   *kv.DB
	unsorted kv.Writes
}

// In the sorter, a term that goes has this value.
var goes = []byte{1}

func (w *jumpWriter) writeEntries(ctx context.Context) (err error) {
	var bridge *history.Bridge
	if w.from.History != nil {
		bridge = w.from.Past().BridgeTo(w.To.Ledger(), w.bulk.Write)
		w.To.History = bridge.State
	}
	walk := w.storage.NewWalk(ctx, "comparing entries", &w.To.Lists)
	for _, kind := range []bucketlist.Kind{bucketlist.Hot, bucketlist.Live} { // the order of history's keys
		space := version.SpaceOf(kind)
		err := w.from.Beside(ctx, walk, kind, func(key, before, after []byte) (err error) {
			differs := !bytes.Equal(before, after)
			if differs && after != nil {
				err = rawxdr.CheckEntry(after)
			}
			if differs && bridge != nil {
				err = cmp.Or(err, bridge.Add(space.Key(key), before))
			}
			if differs {
				err = cmp.Or(err, w.bulk.Write(space, key, after))
			}
			if err == nil {
				err = w.sort(space, key, before, after, differs)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if err = w.sorter.Apply(&w.unsorted); err == nil && bridge != nil {
		err = bridge.Finish(w.from.Last, w.To.Last)
	}
	if err != nil {
		return err
	}
	sorted := w.sorter.NewView()
	defer sorted.Unref()
	w.To.Sizes, err = walk.Sizes(sorted)
	return err
}

// sort gives the sorter its part of one key.
func (w *jumpWriter) sort(space kv.Space, key, before, after []byte, differs bool) (err error) {
	const batchSize = 1 << 20
	if t := ledgerkey.Type(key); space == kv.Live && after != nil && (t == xdr.LedgerEntryTypeContractCode || t == xdr.LedgerEntryTypeConfigSetting) {
		w.unsorted.Set(kv.Live, key, after)
	}
	if differs {
		err = w.To.Indexes.Kept().Diff(space, key, before, after, func(term []byte, comes bool) error {
			if comes {
				w.unsorted.Set(kv.Index, term, nil)
			} else {
				w.unsorted.Set(kv.Index, term, goes)
			}
			return nil
		})
	}
	if err != nil || w.unsorted.Size() < batchSize {
		return err
	}
	return w.sorter.Apply(&w.unsorted)
}

func (w *jumpWriter) writeTerms(ctx context.Context) error {
	if err := w.sortBestOffers(); err != nil {
		return err
	}
	sorted := w.sorter.NewView()
	defer sorted.Unref()
	return sorted.Each(kv.Index.Key(nil), func(term, value []byte) error {
		if bytes.Equal(value, goes) {
			value = nil
		} else if value == nil {
			value = []byte{}
		}
		return cmp.Or(context.Cause(ctx), w.bulk.Write(kv.Index, term[1:], value))
	})
}

// sortBestOffers adds the pointer of each order book whose best offer changes.
func (w *jumpWriter) sortBestOffers() (err error) {
	sorted := w.sorter.NewView()
	defer sorted.Unref()
	errEnough := errors.New("no more terms are wanted")
	var pointers kv.Writes
	failure := index.FindBestOffers(w.from.View, func(yield func([]byte, bool) bool) {
		err = sorted.Each(index.OfferTerms(), func(term, value []byte) error {
			if !yield(bytes.Clone(term), len(value) == 0) {
				return errEnough
			}
			return nil
		})
	}, &pointers)
	if err = cmp.Or(failure, err); err != nil {
		return err
	}
	for pointer, exists := range pointers.Net(kv.Index.Key(nil)) {
		if !exists {
			pointers.Set(kv.Index, pointer[1:], goes)
		}
	}
	return w.sorter.Apply(&pointers)
}
