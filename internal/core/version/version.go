// Package version holds a committed ledger, and the storage that it lives in: how it is saved, loaded and verified.
//
// A store comes to life in three steps. A [Directory] is the locked folder, a [Storage] adds Pebble and the bucket
// files, and a [Version] is one ledger in that storage.
package version

import (
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Version is one committed ledger. Once readers can see it, it never changes.
//
// It has one reference count, which is that of its View. While that is above zero, Pebble keeps the ledger's entries and
// the writer keeps its bucket files. Snapshots, open and sealed ledgers, backups and publishing each hold a reference.
type Version struct {
	*storedir.Manifest // as it stands in Pebble
	View               *kv.View
	// HeaderChain has the headers of the current checkpoint, up to this ledger.
	HeaderChain []rawxdr.Header
	// Running is the manifest's lists with their merges.
	Running bucketlist.Running
	// ScanGaps speed up the next ledger's scans.
	ScanGaps overlay.Gaps
	// Checkpoint is the last one, which may be this ledger, or nil. It leads to the earlier ones that are kept.
	Checkpoint *storedir.Spare
}

// New returns a version that has no view yet, and whose merges have not started.
func New(m *storedir.Manifest, headers []rawxdr.Header, checkpoint *storedir.Spare) *Version {
	return &Version{Manifest: m, HeaderChain: headers, Checkpoint: checkpoint, Running: bucketlist.Running{Pair: m.Lists}}
}

// Ref adds a reference, unless the last one is gone.
func (v *Version) Ref() bool { return v.View.Ref() }

// Unref drops a reference.
func (v *Version) Unref() { v.View.Unref() }

// Successor returns a copy of the same ledger, with a manifest of its own for the caller to change.
func (v *Version) Successor() *Version {
	next := *v
	next.Manifest, next.View = new(*v.Manifest), nil
	return &next
}

// Spare returns all that a rebuild of the ledger needs besides the buckets.
func (v *Version) Spare(serial uint64) *storedir.Spare {
	return &storedir.Spare{Serial: serial, Manifest: *v.Manifest, Headers: v.HeaderChain}
}

// Past returns the ledgers that can be read through this one.
func (v *Version) Past() history.History { return v.PastIn(v.View) }

// IsCheckpoint reports whether an archive would hold this ledger.
func (v *Version) IsCheckpoint() bool { return archive.Checkpoint(v.Ledger()) == v.Ledger() }

// HeadersWith returns the checkpoint's headers once the next ledger has committed.
func (v *Version) HeadersWith(next rawxdr.Header) []rawxdr.Header {
	if next.Ledger()%archive.CheckpointSize == 0 {
		return []rawxdr.Header{next}
	}
	// Appending in place is safe: readers of this version look no further than its length.
	return append(v.HeaderChain, next)
}

// NamedFiles lists the buckets that the manifest and the kept checkpoints name.
func (v *Version) NamedFiles() []bucketlist.Reference {
	files, _ := v.Lists.References()
	return append(files, CheckpointFiles(v.Checkpoint)...)
}

// CheckpointFiles lists the buckets of a checkpoint, which may be nil, and of the earlier ones.
func CheckpointFiles(newest *storedir.Spare) (all []bucketlist.Reference) {
	for checkpoint := range newest.All {
		files, _ := checkpoint.Manifest.Lists.References()
		ofCheckpoint := fmt.Sprint(" of checkpoint ", checkpoint.Manifest.Ledger())
		for _, file := range files {
			file.Role += ofCheckpoint
			all = append(all, file)
		}
	}
	return all
}

// SettledCheckpoint returns the newest kept checkpoint that does not rest on a source's word, or nil.
func (v *Version) SettledCheckpoint() *storedir.Spare {
	return v.Checkpoint.UpTo(v.Trust.Settled(v.Ledger()))
}

// HashesOf returns the distinct hashes, deepest level first, so that the longest work starts first.
func HashesOf(files []bucketlist.Reference) (hashes []xdr.Hash) {
	byDepth := slices.SortedStableFunc(slices.Values(files), func(a, b bucketlist.Reference) int { return b.Level - a.Level })
	seen := map[xdr.Hash]bool{}
	for _, file := range byDepth {
		if !seen[file.Hash] {
			hashes, seen[file.Hash] = append(hashes, file.Hash), true
		}
	}
	return hashes
}

// SpaceOf returns where Pebble has a list's entries.
func SpaceOf(kind bucketlist.Kind) kv.Space {
	if kind == bucketlist.Hot {
		return kv.Archived
	}
	return kv.Live
}
