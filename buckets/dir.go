package buckets

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// A Dir is a directory of bucket files, with a catalog in Pebble of their checksums and of finished merges.
// A file is synced, and so is its name, before the catalog lists it; a file that the catalog lacks is never trusted.
//
// A file of more than 16 MiB is compressed with Snappy. A Dir is safe for concurrent use.
type Dir struct {
	fs        vfs.FS
	path      string
	catalog   *kv.DB
	tempNames atomic.Uint64
	deletions sync.WaitGroup

	// Drafts and held buckets share the memory.
	memoryLeft      atomic.Int64
	memoryPerBucket int64
	holdsOutputs    bool // whether small merge outputs stay in memory; see HoldOutputs

	mu        sync.RWMutex
	buckets   map[xdr.Hash]*Bucket
	merged    map[MergeKey]mergeResult
	claimed   map[xdr.Hash]bool // buckets that are being written, which the catalog may not list yet
	unclaimed sync.Cond
	leftovers []string // files of an earlier process, for the first Sweep
}

type mergeResult struct {
	output   xdr.Hash
	recorded bool // whether the catalog has it
}

// OpenDir opens an existing directory and changes nothing. The catalog is the keys of db that start with 'b' or 'f'.
// The caller keeps db open for as long as it uses the Dir.
func OpenDir(fs vfs.FS, path string, db *pebble.DB) (*Dir, error) {
	d := &Dir{
		fs: fs, path: path, catalog: kv.Borrow("the bucket catalog", db, disk.LatchOf(fs)), memoryPerBucket: chunkSize / 4,
		buckets: map[xdr.Hash]*Bucket{}, merged: map[MergeKey]mergeResult{}, claimed: map[xdr.Hash]bool{},
	}
	d.unclaimed.L = &d.mu
	// A little memory saves making a file for a small output that turns out to be there already.
	d.memoryLeft.Store(chunkSize)
	if err := d.loadCatalog(); err != nil {
		return nil, err
	}
	return d, d.findLeftovers()
}

// Wait returns once the files that Sweep and Compress have deleted are gone from the disk. A Dir has no Close.
func (d *Dir) Wait() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.deletions.Wait()
}

// Get returns the bucket with the given hash without touching its file. An unknown hash gives ErrCorrupt.
func (d *Dir) Get(hash xdr.Hash) (*Bucket, error) {
	if hash == (xdr.Hash{}) {
		return &Bucket{}, nil
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	if b := d.buckets[hash]; b != nil {
		return b, nil
	}
	return nil, &damageError{path: d.join(new(layout).fileName(hash)), hash: hash, reason: "the catalog does not list it"}
}

// Add stores a source as a file, replacing any of that hash, and is durable on return.
// It stores nothing if the records are out of order (ErrCorrupt) or do not have the source's hash (ErrHashMismatch).
func (d *Dir) Add(ctx context.Context, source Source) (*Bucket, error) {
	records, err := source.Open()
	if err != nil {
		return nil, err
	}
	defer records.Close()
	draft := d.newDraft(sizeOf(source) > compressFrom)
	defer draft.discard()
	draft.metadata = records.Metadata()
	hash, err := Write(ctx, draft, records)
	if err != nil {
		return nil, err
	}
	if hash != source.Hash() {
		return nil, wrongHash(source.Hash(), hash)
	}
	return d.installFile(hash, draft)
}

// Merge merges two sources into a file and records the result, durably on return unless DeferSync is set. A merge that
// is recorded, by this process or an earlier one, is not run again: its output is returned.
//
// It records nothing if a source's records are out of order (ErrCorrupt) or do not have its hash (ErrHashMismatch).
// Shadows act as in [Merge], and are part of the merge's key.
func (d *Dir) Merge(ctx context.Context, older, newer Source, o MergeOptions, shadows ...Source) (*Bucket, error) {
	key := o.Key(older, newer, shadows...)
	if output, done := d.Merged(key); done {
		b, err := d.Get(output)
		if err == nil {
			err = o.admit(b.Metadata())
		}
		return b, err
	}
	var inputs []Iterator
	for _, source := range append([]Source{older, newer}, shadows...) {
		records, err := openChecked(source)
		if err != nil {
			return nil, err
		}
		defer records.Close()
		inputs = append(inputs, records)
	}
	olderRecords, newerRecords, shadowRecords := inputs[0], inputs[1], shadowsInForce(inputs[1], inputs[2:])

	draft := d.newDraft(sizeOf(older)+sizeOf(newer) > compressFrom)
	defer draft.discard()
	var err error
	if draft.metadata, err = mergeMetadata(olderRecords.Metadata(), newerRecords.Metadata(), shadowRecords, o); err != nil {
		return nil, err
	}
	hash, err := Merge(ctx, draft, olderRecords, newerRecords, o, shadowRecords...)
	if err == nil {
		err = finishChecks(ctx, shadowRecords)
	}
	if err != nil {
		return nil, err
	}
	return d.installOutput(hash, draft, key, &pebble.WriteOptions{Sync: !o.DeferSync})
}

// sizeOf returns a source's size if it is a bucket, and otherwise zero.
func sizeOf(source Source) int64 {
	if b, isBucket := source.(*Bucket); isBucket {
		return b.Size()
	}
	return 0
}

// Merged returns the hash of a recorded merge's output.
func (d *Dir) Merged(key MergeKey) (output xdr.Hash, done bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	result, done := d.merged[key]
	return result.output, done
}

// Compress rewrites a bucket's file in Snappy's framed format, durably on return. Its hash and offsets stay the same.
func (d *Dir) Compress(ctx context.Context, b *Bucket) error {
	if b.dir != d || b.Compressed() {
		return nil
	}
	file, err := b.openFile()
	if err != nil {
		return err
	}
	defer file.Close()
	draft := d.newDraft(true)
	defer draft.discard()
	draft.metadata = file.metadata
	if err := file.copyTo(ctx, draft); err != nil {
		return err
	}
	_, err = d.installFile(b.hash, draft)
	return err
}

func (d *Dir) join(name string) string { return d.fs.PathJoin(d.path, name) }

func (d *Dir) tempPath() string {
	return d.join(tempPrefix + strconv.FormatUint(d.tempNames.Add(1), 10))
}
