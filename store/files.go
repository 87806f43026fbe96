package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

// filesOf lists the bucket files of a ledger, with the outputs of the merges that have finished since.
func (e *engine) filesOf(h *head) []bucketlist.Reference {
	files, merges := h.Lists.References()
	for place, key := range merges {
		if output, done := e.buckets.Merged(key); done && output != (xdr.Hash{}) {
			files = append(files, bucketlist.Reference{Place: place, Hash: output})
		}
	}
	return files
}

// allFilesOf adds the files of the last checkpoint.
func (e *engine) allFilesOf(h *head) []bucketlist.Reference {
	return append(e.filesOf(h), filesOfCheckpoint(h.checkpoint)...)
}

// eachFile visits each distinct bucket. It goes on past damage, so that one error names all of it.
func (e *engine) eachFile(files []bucketlist.Reference, visit func(*buckets.Bucket) error) (damage error) {
	seen := map[xdr.Hash]bool{}
	for _, file := range files {
		if seen[file.Hash] {
			continue
		}
		seen[file.Hash] = true
		b, err := e.buckets.Get(file.Hash)
		if err == nil {
			err = visit(b)
		}
		if errors.Is(err, ErrCorrupt) {
			damage = errors.Join(damage, fmt.Errorf("%v: %w", file.Place, err))
		} else if err != nil {
			return err
		}
	}
	return damage
}

// sizeOf returns the uncompressed size of the given buckets. One that is unknown fails when it is read.
func (e *engine) sizeOf(hashes []xdr.Hash) (total int64) {
	for _, hash := range hashes {
		if b, err := e.buckets.Get(hash); err == nil {
			total += b.Size()
		}
	}
	return total
}

func (e *engine) sizeOfLists(lists *bucketlist.Pair) int64 {
	return e.sizeOf(append(lists[bucketlist.Live].Buckets(), lists[bucketlist.Hot].Buckets()...))
}

// hashesOf returns the distinct hashes, deepest level first, so that the longest work starts first.
func hashesOf(files []bucketlist.Reference) (hashes []xdr.Hash) {
	byDepth := slices.SortedStableFunc(slices.Values(files), func(a, b bucketlist.Reference) int { return b.Level - a.Level })
	for _, file := range byDepth {
		if !slices.Contains(hashes, file.Hash) {
			hashes = append(hashes, file.Hash)
		}
	}
	return hashes
}

// pinned runs work on the last committed ledger, whose view and files stay until it returns.
func (s *Store) pinned(ctx context.Context, work func(context.Context, *head) error) error {
	return s.during(ctx, func(ctx context.Context) error {
		s.mu.Lock()
		h := s.head
		h.view.Ref()
		s.pins[h]++
		s.mu.Unlock()
		defer func() {
			h.view.Unref()
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.pins[h]--; s.pins[h] == 0 {
				delete(s.pins, h)
			}
		}()
		return work(ctx, h)
	})
}

// sweep deletes the files that neither the durable manifest, its checkpoint, the group, a sealed ledger nor a pinned one needs.
// The caller holds the writer's lock, so no merge can start meanwhile.
func (s *Store) sweep() error {
	s.mu.Lock()
	heads := append(slices.Collect(maps.Keys(s.pins)), s.head)
	s.mu.Unlock()
	if s.group.last != nil {
		heads = append(heads, s.group.last)
	}
	var keep []xdr.Hash
	var keepMerges []buckets.MergeKey
	for _, h := range heads {
		_, merges := h.Lists.References()
		for _, file := range h.namedFiles() {
			keep = append(keep, file.Hash)
		}
		keepMerges = slices.AppendSeq(keepMerges, maps.Values(merges))
	}
	if s.sealed != nil {
		merges, err := s.sealed.mergeKeys()
		if err != nil {
			return err
		}
		keepMerges = append(keepMerges, merges...)
	}
	return s.db.Explain(s.buckets.Sweep(keep, keepMerges))
}
