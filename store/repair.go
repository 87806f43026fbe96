package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// RepairStats say what [Repair] has done.
type RepairStats struct {
	Ledger uint32
	// Fetched are the buckets that came from the archive.
	Fetched []xdr.Hash
	// MergesRerun is the number of merges whose output was lost.
	MergesRerun int
	// Rebuilt reports whether Pebble was made anew from the buckets. That drops a ledger that was sealed but not committed.
	Rebuilt bool
}

// Repair mends the store in dir, which must not be open, and is durable on return. It fetches damaged buckets from
// archive, which may be nil, runs again the merges whose output is lost, and rebuilds Pebble if that is damaged.
// What it cannot mend gives ErrCorrupt, and nothing is deleted then. If it is interrupted, run it again.
func Repair(ctx context.Context, dir string, archive Archive, o *Options) (RepairStats, error) {
	if o != nil && o.ReadOnly {
		return RepairStats{}, errReadOnly
	}
	site, err := lock(dir, o, storedir.None)
	if err != nil {
		return RepairStats{}, err
	}
	r := &repairer{site: site, sound: map[xdr.Hash]soundFile{}}
	s, err := site.handOver(r.run(ctx, archive))
	if err != nil {
		return r.stats, err
	}
	err = s.finishMerges(ctx)
	return r.stats, cmp.Or(err, s.Close())
}

// A repairer mends the store at a site.
type repairer struct {
	*site
	stats RepairStats
	sound map[xdr.Hash]soundFile // found without Pebble's help, which may be what is damaged
}

type soundFile struct {
	streamedBucket
	compressed bool
}

func (r *repairer) run(ctx context.Context, archive Archive) (*Store, error) {
	if r.dir.Unfinished != storedir.Repair {
		if err := r.checkFinished(); err != nil {
			return nil, err
		}
	}
	ledger, err := r.salvage()
	if errors.Is(err, ErrCorrupt) {
		return nil, fault.New(fault.ErrUnmendable, "cannot repair %s: the record of its last ledger is lost with Pebble, and the store was not closed cleanly, so there is no spare; "+
			"nothing was deleted", r.dir.Path)
	}
	if err != nil {
		return nil, err
	}
	r.stats.Ledger = ledger.Manifest.Ledger()
	if err := r.mendBuckets(ctx, &ledger.Manifest, archive); err != nil {
		return nil, err
	}
	if r.dir.Unfinished == storedir.None {
		if s, err := r.keepPebble(ctx); !errors.Is(err, ErrCorrupt) {
			return s, err
		}
	}
	return r.rebuildPebble(ctx, ledger)
}

// salvage finds the last committed ledger without changing anything, even if Pebble is damaged.
func (s *site) salvage() (*storedir.Spare, error) {
	if spare, err := s.dir.ReadSpare(); spare != nil || err != nil {
		return spare, err
	}
	db, err := s.openPebble(disk.NewLatch(), kv.Config{ReadOnly: true, Salvage: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	m, err := loadManifest(db)
	if err != nil {
		return nil, err
	}
	// Only publishing uses the earlier headers, so their loss must not stop a repair.
	headers, err := loadHeaders(db, m.Last)
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return nil, err
	}
	return &storedir.Spare{Manifest: *m, Headers: headers}, nil
}

// mendBuckets makes sure that there is a sound file for each bucket that no merge can make again. It tries the archive
// for a merge's output too, since one that needed shadows cannot be made again once they are gone.
func (r *repairer) mendBuckets(ctx context.Context, m *storedir.Manifest, archive Archive) (lost error) {
	if err := r.dir.Prepare(false); err != nil {
		return err
	}
	progress := r.startStep("hashing buckets", 0)
	files, _ := m.Lists.References()
	missing := map[bucketlist.Reference]error{}
	for _, file := range files {
		found, err := r.findSound(ctx, file.Hash, progress)
		if err != nil {
			return err
		}
		if found {
			continue
		}
		cause := errors.New("no archive was given")
		if archive != nil {
			cause = r.fetch(ctx, archivedBucket(ctx, archive, file.Hash, progress))
		}
		if cause == nil {
			r.stats.Fetched = append(r.stats.Fetched, file.Hash)
			_, err = r.findSound(ctx, file.Hash, progress)
		} else if err = context.Cause(ctx); errors.Is(cause, ErrFailed) {
			err = cause
		} else {
			missing[file] = cause
		}
		if err != nil {
			return err
		}
	}
	for _, file := range files {
		if cause := missing[file]; cause != nil {
			lost = errors.Join(lost, r.explainLoss(m, file, cause))
		}
	}
	if lost == nil {
		return nil
	}
	return fault.New(fault.ErrUnmendable, "cannot repair %s; nothing was deleted:\n%w", r.dir.Path, lost)
}

// explainLoss describes a file that is not to be had. It returns nil if a merge can make it again.
func (r *repairer) explainLoss(m *storedir.Manifest, file bucketlist.Reference, cause error) error {
	loss := fmt.Errorf("%v: %s is missing or damaged, and %w", file.Place, r.bucketPath(file.Hash), cause)
	if !file.IsOutput() {
		return loss
	}
	needsShadows, err := m.Lists.NeedsShadows(r.protocolOf, m.Ledger(), file.Place)
	if err != nil || !needsShadows {
		return err
	}
	return fmt.Errorf("%w; its merge is from before protocol 12 and cannot run again, because its shadows are gone", loss)
}

// protocolOf reads a sound file's protocol. A file that is lost is reported by itself, so any answer will do for it.
func (r *repairer) protocolOf(hash xdr.Hash) (uint32, error) {
	file, found := r.sound[hash]
	if !found && hash != (xdr.Hash{}) {
		return protocol.NoShadows, nil
	}
	if !found {
		return 0, nil
	}
	records, err := file.Open()
	if err != nil {
		return 0, err
	}
	defer records.Close()
	return uint32(records.Metadata().LedgerVersion), nil
}

func (r *repairer) bucketPath(hash xdr.Hash) string {
	return r.options.FS.PathJoin(r.dir.Buckets(), "bucket-"+hash.HexString()+".xdr")
}

// findSound looks for a file, plain or compressed, whose content has the given hash.
func (r *repairer) findSound(ctx context.Context, hash xdr.Hash, progress *meter) (bool, error) {
	if _, found := r.sound[hash]; found {
		return true, nil
	}
	for _, suffix := range []string{"", ".sz"} {
		path := r.bucketPath(hash) + suffix
		open := func() (io.ReadCloser, error) { return r.options.FS.Open(path) }
		file := streamedBucket{hash: hash, name: path, open: open, progress: progress}
		err := writeChecked(ctx, io.Discard, file)
		if err == nil {
			r.sound[hash] = soundFile{file, suffix != ""}
			return true, nil
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrHashMismatch) {
			return false, err
		}
	}
	return false, nil
}

func (r *repairer) fetch(ctx context.Context, b streamedBucket) error {
	return disk.Replace(disk.NewLatch().Reporting(r.options.FS), r.bucketPath(b.hash), func(w io.Writer) error { return writeChecked(ctx, w, b) })
}

// adopt has the catalog list a sound file. An output without one is left out, to be merged again.
func (r *repairer) adopt(ctx context.Context, e *engine, hash xdr.Hash) error {
	file, found := r.sound[hash]
	if !found {
		return nil
	}
	return e.copyBucket(ctx, file, file.compressed)
}

// keepPebble brings the catalog and the futures in line with the sound files. It gives ErrCorrupt if that is not enough.
func (r *repairer) keepPebble(ctx context.Context) (*Store, error) {
	e, err := r.attach(kv.Config{})
	if err != nil {
		return nil, err
	}
	h, err := r.mendCatalog(ctx, e)
	if err != nil {
		return nil, e.abandon(err)
	}
	return e.start(h)
}

func (r *repairer) mendCatalog(ctx context.Context, e *engine) (*head, error) {
	h, err := e.loadHead()
	if err != nil {
		return nil, err
	}
	if err := e.db.CheckTables(ctx); err != nil {
		return nil, err
	}
	var lost []xdr.Hash
	for _, hash := range hashesOf(e.filesOf(h)) {
		b, err := e.buckets.Get(hash)
		if err == nil {
			err = b.Verify(ctx)
		}
		if _, found := r.sound[hash]; errors.Is(err, ErrCorrupt) {
			if err = r.adopt(ctx, e, hash); !found {
				lost = append(lost, hash)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if err := e.verifyPebble(ctx, h, new(VerifyStats)); err != nil {
		return nil, err
	}
	r.stats.MergesRerun = len(lost)
	return e.forgetOutputs(h, lost)
}

// forgetOutputs leaves no durable record of the lost outputs, so that their merges run again.
func (e *engine) forgetOutputs(h *head, lost []xdr.Hash) (_ *head, err error) {
	if len(lost) > 0 {
		m := *h.Manifest
		if err := m.Lists.Restart(e.buckets, m.Ledger(), func(output xdr.Hash, _ bool) bool { return !slices.Contains(lost, output) }); err != nil {
			return nil, err
		}
		if h, err = e.amend(h, m); err != nil {
			return nil, err
		}
	}
	files, merges := h.Lists.References()
	var keepMerges []buckets.MergeKey
	for _, key := range merges {
		if output, _ := e.buckets.Merged(key); !slices.Contains(lost, output) {
			keepMerges = append(keepMerges, key)
		}
	}
	// This forgets a sealed ledger's output too, which is quick to merge again.
	return h, e.buckets.Sweep(hashesOf(files), keepMerges)
}

func (r *repairer) rebuildPebble(ctx context.Context, ledger *storedir.Spare) (*Store, error) {
	// The spare stays, as the only record of the ledger, until the new manifest is durable.
	if err := r.dir.WriteSpare(ledger); err != nil {
		return nil, err
	}
	if err := r.dir.Begin(storedir.Repair); err != nil {
		return nil, err
	}
	b, err := r.newBuilder(storedir.Repair)
	if err != nil {
		return nil, err
	}
	h, err := b.build(ctx, ledger, func(ctx context.Context, hash xdr.Hash) error { return r.adopt(ctx, b.engine, hash) })
	if err != nil {
		return nil, err
	}
	b.hasSpare, r.stats.Rebuilt = true, true
	return b.start(h)
}
