package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

// A WritableArchive is an [Archive] that takes new files.
type WritableArchive interface {
	Archive
	// Has reports whether a file exists.
	Has(ctx context.Context, name string) (bool, error)
	// Put stores what write gives as a file, whole or not at all, durably on return. It may call write again to retry.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
}

// Publish writes the store's last checkpoint to an archive and returns its number. The store may be at any later ledger.
// It writes the buckets that the archive lacks, then the headers, and the state files last, so a reader never finds
// half a checkpoint. It writes no transactions. Ledgers may close meanwhile.
// An archive holds the outputs of the merges from before protocol 12, so Publish runs those that are not at hand.
//
// The archive must be empty or hold this very chain. Its headers show that if its newest ledger is a checkpoint that the
// store has passed, or if they reach the one to publish. Any other archive gives ErrHashMismatch, and is left as it is.
func (s *Store) Publish(ctx context.Context, to WritableArchive) (ledger uint32, err error) {
	err = s.pinned(ctx, func(ctx context.Context, last *head) error {
		if last.checkpoint == nil {
			return fault.New(fault.ErrNoCheckpoint, "ledger %d is not a checkpoint, and the store has kept none; the next one is ledger %d",
				last.Ledger(), archive.Checkpoint(last.Ledger()+1))
		}
		h := newHead(&last.checkpoint.Manifest, last.checkpoint.Headers, nil)
		ledger = h.Ledger()
		newest, err := newestOf(ctx, to, h)
		if err != nil {
			return err
		}
		if err := cmp.Or(checkState(ctx, to, h), s.checkChain(ctx, to, h, newest)); err != nil {
			return err
		}
		state := archive.State{Ledger: ledger, Passphrase: h.Passphrase}
		p := publication{store: s, head: h, pinned: last, unstored: map[xdr.Hash]mergeWriter{}}
		if state.Lists, err = p.lists(ctx); err != nil {
			return err
		}
		files, _ := state.Lists.References()
		if err := p.putBuckets(ctx, to, hashesOf(files)); err != nil {
			return err
		}
		if err := to.Put(ctx, archive.HeadersPath(ledger), func(w io.Writer) error { return archive.WriteHeaders(w, h.headers) }); err != nil {
			return err
		}
		writeState := func(w io.Writer) error { return archive.WriteState(w, state, h.Protocol() >= protocol.HotArchive) }
		if err := to.Put(ctx, archive.StatePath(ledger), writeState); err != nil || newest > ledger {
			return err
		}
		return to.Put(ctx, archive.NewestStatePath, writeState)
	})
	return ledger, err
}

// newestOf returns an archive's newest checkpoint, or zero. It refuses another network's archive.
func newestOf(ctx context.Context, to Archive, h *head) (uint32, error) {
	newest, err := readFrom(ctx, to, archive.NewestStatePath, archive.ReadState)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, archive.ErrNothingPublished):
		return 0, nil
	case err == nil && newest.Passphrase != "" && h.Passphrase != "" && newest.Passphrase != h.Passphrase:
		return 0, fmt.Errorf("the archive is of the network %q and the store of %q; publish somewhere else", newest.Passphrase, h.Passphrase)
	default:
		return newest.Ledger, err
	}
}

// checkState refuses to replace the state file of another chain's checkpoint, whose headers may be missing.
func checkState(ctx context.Context, to Archive, h *head) error {
	state, err := readFrom(ctx, to, archive.StatePath(h.Ledger()), archive.ReadState)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if listed := state.Lists.Hash(h.Protocol()); err == nil && listed != h.Last.Header.BucketListHash {
		return fault.New(ErrHashMismatch, "the archive holds another history: its ledger %d has bucket list hash %x, and the store's has %x; publish somewhere else",
			h.Ledger(), listed, h.Last.Header.BucketListHash)
	}
	return err
}

// checkChain refuses an archive unless a ledger's hash ties it to the checkpoint. A passphrase cannot, since a network
// keeps its own through a reset.
func (s *Store) checkChain(ctx context.Context, to Archive, h *head, newest uint32) error {
	ledger, tied := h.Ledger(), newest == 0
	ours := hashesIn(h.headers)
	// These are the newest headers, those that publishing would replace, and those that would follow them.
	for _, last := range slices.Compact([]uint32{min(newest, ledger), ledger, min(newest, ledger+archive.CheckpointSize)}) {
		if last == 0 {
			continue
		}
		headers, err := readHeaders(ctx, to, last)
		if err != nil {
			return err
		}
		for number, theirs := range hashesIn(headers) {
			if hash, known := ours[number]; known && hash != theirs {
				return fault.New(ErrHashMismatch, "the archive holds another history: its ledger %d has hash %x, and the store's has %x; publish somewhere else", number, theirs, hash)
			} else if known && number >= min(newest, ledger) && (last == newest || newest > ledger) {
				tied = true
			}
		}
		if !tied && last == newest && headers != nil {
			if tied, err = s.dir.HasPassed(headers[len(headers)-1].Hash); err != nil {
				return err
			}
		}
	}
	if !tied {
		return fault.New(ErrHashMismatch, "the archive may hold another history: no header ties its newest ledger, %d, to the store's ledger %d; publish somewhere else, or from a store that was imported from this archive",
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

// readHeaders returns the headers of a ledger's checkpoint up to its own, or nil if the archive lacks that one.
func readHeaders(ctx context.Context, from Archive, ledger uint32) ([]rawxdr.Header, error) {
	headers, err := archive.FindHeaders(ledger, func(name string, ledger uint32) ([]rawxdr.Header, error) {
		return readFrom(ctx, from, name, func(r io.Reader) ([]rawxdr.Header, error) { return archive.ReadHeaders(r, ledger) })
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, archive.ErrNoHeader) {
		return nil, nil
	}
	return headers, err
}

// A publication is a ledger's buckets on their way to an archive.
type publication struct {
	store  *Store
	head   *head // the checkpoint
	pinned *head // the last committed ledger, whose merges' outputs stay on disk meanwhile
	// unstored are the outputs of merges that are not on disk.
	unstored map[xdr.Hash]mergeWriter
}

type mergeWriter func(context.Context, io.Writer) (xdr.Hash, error)

func (p publication) lists(ctx context.Context) (bucketlist.Pair, error) {
	s := p.store
	_, kept := p.pinned.Lists.References()
	return p.head.Lists.ForPublishing(s.buckets, p.head.Ledger(), func(place bucketlist.Place, key buckets.MergeKey) (xdr.Hash, error) {
		if output, done := s.buckets.Merged(key); done && kept[place] == key {
			return output, nil
		}
		s.startStep(ctx, "finishing merges", 0)
		// The merge runs once for the file's name, and again for its content.
		write := p.merger(key, bucketlist.MergeOptions(place.Level, p.head.Protocol()))
		output, err := write(ctx, io.Discard)
		if err != nil {
			return output, fmt.Errorf("%v: %w", place, err)
		}
		p.unstored[output] = write
		return output, nil
	})
}

func (p publication) merger(key buckets.MergeKey, o buckets.MergeOptions) mergeWriter {
	return func(ctx context.Context, w io.Writer) (xdr.Hash, error) {
		var inputs []buckets.Iterator
		for _, hash := range append([]xdr.Hash{key.Curr, key.Snap}, key.Shadows.Hashes()...) {
			b, err := p.store.buckets.Get(hash)
			if err != nil {
				return xdr.Hash{}, err
			}
			records, err := b.Open()
			if err != nil {
				return xdr.Hash{}, err
			}
			defer records.Close()
			inputs = append(inputs, records)
		}
		return buckets.MergeShadowed(ctx, w, inputs[0], inputs[1], inputs[2:], o)
	}
}

func (p publication) putBuckets(ctx context.Context, to WritableArchive, hashes []xdr.Hash) error {
	progress := p.store.startStep(ctx, "publishing buckets", p.store.sizeOf(hashes))
	return inParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error {
		defer progress.advance(p.store.sizeOf([]xdr.Hash{hash}))
		if held, err := to.Has(ctx, archive.BucketPath(hash)); held || err != nil {
			return err
		}
		return to.Put(ctx, archive.BucketPath(hash), func(w io.Writer) error {
			zipped := gzip.NewWriter(w)
			if err := p.writeBucket(ctx, zipped, hash); err != nil {
				return err
			}
			return zipped.Close()
		})
	})
}

func (p publication) writeBucket(ctx context.Context, w io.Writer, hash xdr.Hash) error {
	if write := p.unstored[hash]; write != nil {
		_, err := write(ctx, w)
		return err
	}
	b, err := p.store.buckets.Get(hash)
	if err != nil {
		return err
	}
	return writeChecked(ctx, w, b)
}
