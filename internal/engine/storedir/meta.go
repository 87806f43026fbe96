package storedir

// The last ledger's meta is written to two files in turn, ahead of its commit, so a killed process leaves that of
// whichever ledger the store opens at. It is too large to sync with each ledger, and nothing else depends on it.

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

var metaFiles = [...]string{"META", "META.1"}

// A file starts with the ledger's hash, the meta's length, and a checksum of that hash and the meta.
const metaLengthAt, metaSumAt, metaStart = 32, 36, 40

func metaSum(ledger xdr.Hash, meta []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(ledger[:], table), table, meta)
}

// WriteMeta stores a ledger's meta, and spares that of the committed ledger. It may overwrite the bytes that it is given.
func (d *Dir) WriteMeta(committed, ledger xdr.Hash, meta []byte) error {
	d.metaLock.Lock()
	defer d.metaLock.Unlock()
	slot := 0
	if taken, err := d.read(metaFiles[0], metaLengthAt); err != nil {
		return err
	} else if slices.Equal(taken, committed[:]) {
		slot = 1
	}
	return d.edit(metaFiles[slot], func(file vfs.File) (err error) {
		d.metaUnsynced[slot] = true
		start := binary.BigEndian.AppendUint32(slices.Clone(ledger[:]), uint32(len(meta)))
		if _, err = file.Write(binary.BigEndian.AppendUint32(start, metaSum(ledger, meta))); err == nil {
			_, err = file.Write(meta)
		}
		return err
	})
}

// SyncMeta makes what WriteMeta has stored durable. No WriteMeta may be running.
func (d *Dir) SyncMeta() error {
	for slot, name := range metaFiles {
		if !d.metaUnsynced[slot] {
			continue
		}
		if err := cmp.Or(d.edit(name, vfs.File.SyncData), disk.SyncDir(d.fs, d.Path)); err != nil {
			return err
		}
	}
	return nil
}

// ReadMeta returns the meta of the ledger with a hash, or nil if neither file has it whole. WriteMeta may run meanwhile.
func (d *Dir) ReadMeta(ledger xdr.Hash) ([]byte, error) {
	for _, name := range metaFiles {
		meta, err := d.readMeta(name, ledger)
		if meta != nil || err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return meta, err
		}
	}
	return nil, nil
}

func (d *Dir) readMeta(name string, ledger xdr.Hash) ([]byte, error) {
	file, err := d.fs.Open(d.join(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var start [metaStart]byte
	if _, err := io.ReadFull(file, start[:]); err != nil || xdr.Hash(start[:metaLengthAt]) != ledger {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(start[metaLengthAt:]))
	if info, err := file.Stat(); err != nil || length > info.Size() {
		return nil, err
	}
	meta := make([]byte, length)
	if _, err := io.ReadFull(file, meta); err != nil || metaSum(ledger, meta) != binary.BigEndian.Uint32(start[metaSumAt:]) {
		return nil, err
	}
	return meta, nil
}
