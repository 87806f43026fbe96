package storedir

// The store lists the hashes of the checkpoints that it has passed. A ledger's hash covers all before it, so an archive
// whose newest ledger is in the list belongs to the store's own chain, however far behind it is.

import (
	"bytes"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

const chainFile = "CHAIN"

// NoteCheckpoint durably adds a checkpoint, which may be nil, and the one before it to the list, unless they end it.
func (d *Dir) NoteCheckpoint(checkpoint *Spare) error {
	// What an unfinished job builds may yet give way to another chain.
	if checkpoint == nil || len(checkpoint.Headers) == 0 || d.Unfinished != None || checkpoint.Manifest.Last.Hash == d.noted {
		return nil
	}
	err := d.edit(chainFile, func(file vfs.File) error {
		return appendHashes(file, checkpoint.Headers[0].Header.PreviousLedgerHash, checkpoint.Manifest.Last.Hash)
	})
	if err == nil && d.noted == (xdr.Hash{}) {
		err = disk.SyncDir(d.fs, d.Path)
	}
	d.noted = checkpoint.Manifest.Last.Hash
	return err
}

// appendHashes leaves out the hashes up to the one that the file ends with.
func appendHashes(file vfs.File, hashes ...xdr.Hash) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var last xdr.Hash
	size, end := int64(len(last)), info.Size()
	if end -= end % size; end > 0 {
		if _, err := file.ReadAt(last[:], end-size); err != nil {
			return err
		}
	}
	for _, hash := range hashes[slices.Index(hashes, last)+1:] {
		if _, err := file.WriteAt(hash[:], end); err != nil {
			return err
		}
		end += size
	}
	return file.SyncData()
}

// HasPassed reports whether the list has a ledger's hash. Damage can only make it forget one.
func (d *Dir) HasPassed(ledger xdr.Hash) (bool, error) {
	list, err := d.read(chainFile, math.MaxInt32)
	return bytes.Contains(list, ledger[:]), err
}

// CopyChain durably gives another directory the list.
func (d *Dir) CopyChain(to *Dir) error {
	list, err := d.read(chainFile, math.MaxInt32)
	if err != nil {
		return err
	}
	return disk.WriteFile(to.fs, to.join(chainFile), list)
}
