package store

// The store keeps the buckets and headers of its last checkpoint until the next one. So Publish can run at any ledger,
// and a repair has a ledger to go back to. Pebble and the CHECKPOINT file each hold the record, so either may be lost.

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

func (h *head) isCheckpoint() bool { return archive.Checkpoint(h.Ledger()) == h.Ledger() }

// noteCheckpoint makes a ledger its own last checkpoint, if it is one. It leaves out the outputs that can be merged again.
func (e *engine) noteCheckpoint(h *head) error {
	if !h.isCheckpoint() {
		return nil
	}
	h.checkpoint = h.spare(0)
	return h.checkpoint.Manifest.Lists.Restart(e.buckets, h.Ledger(), func(_ xdr.Hash, needsShadows bool) bool { return needsShadows })
}

// saveCheckpoint adds the record of a ledger's last checkpoint to a batch, if that has changed.
func (e *engine) saveCheckpoint(batch *pebble.Batch, h *head) error {
	if err := e.noteCheckpoint(h); err != nil || h.checkpoint == e.savedCheckpoint {
		return err
	}
	if e.savedCheckpoint = h.checkpoint; h.checkpoint == nil {
		return batch.Delete(kv.Checkpoint.Key(nil), nil)
	}
	raw, err := h.checkpoint.Encode()
	if err != nil {
		return err
	}
	return batch.Set(kv.Checkpoint.Key(nil), raw, nil)
}

// loadCheckpoint gives a loaded ledger its last checkpoint, and finds out whether the file agrees.
func (e *engine) loadCheckpoint(h *head) (err error) {
	if h.checkpoint, err = checkpointIn(h.view); err != nil {
		return err
	}
	if e.savedCheckpoint = h.checkpoint; h.checkpoint == nil {
		err = e.noteCheckpoint(h) // format 1 has no record
	}
	if err != nil || e.options.ReadOnly {
		return err
	}
	e.filedCheckpoint, err = e.dir.ReadCheckpoint()
	if filed := e.filedCheckpoint; filed != nil && h.checkpoint != nil && filed.Manifest.Last.Hash == h.checkpoint.Manifest.Last.Hash {
		e.filedCheckpoint = h.checkpoint
	}
	return err
}

func checkpointIn(view *kv.View) (*storedir.Spare, error) {
	raw, err := view.Get(nil, kv.Checkpoint, nil)
	if raw == nil {
		return nil, err
	}
	return storedir.DecodeSpare(raw)
}

// filesOfCheckpoint lists the buckets of a checkpoint, which may be nil.
func filesOfCheckpoint(checkpoint *storedir.Spare) []bucketlist.Reference {
	if checkpoint == nil {
		return nil
	}
	files, _ := checkpoint.Manifest.Lists.References()
	for i := range files {
		files[i].Role += fmt.Sprintf(" of checkpoint %d", checkpoint.Manifest.Ledger())
	}
	return files
}

// namedFiles lists the buckets that a ledger's manifest and its last checkpoint name.
func (h *head) namedFiles() []bucketlist.Reference {
	files, _ := h.Lists.References()
	return append(files, filesOfCheckpoint(h.checkpoint)...)
}
