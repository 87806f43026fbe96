package buckets

import (
	"bytes"
	"errors"

	"github.com/golang/snappy"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// heldSize is the largest bucket kept in memory until it is known to be new. Idle levels repeat one tiny bucket.
const heldSize = tailSize

// A draft is a bucket file being written under a temporary name. Each Write is one chunk, and all but the last are full.
type draft struct {
	layout
	dir  *Dir
	path string
	file *disk.Stream
	tail []byte // the last tailSize bytes; all of a held bucket

	snappy *snappy.Writer
	frames bytes.Buffer
}

func (d *Dir) newDraft(compressed bool) *draft {
	return &draft{dir: d, path: d.tempPath(), layout: layout{layoutHead: layoutHead{Compressed: compressed}}}
}

func (d *draft) Write(chunk []byte) (int, error) {
	d.chunks = append(d.chunks, chunkInfo{FileOffset: d.FileSize, CRC: checksum(chunk)})
	d.Size += int64(len(chunk))
	stored := chunk
	if d.Compressed {
		var err error
		if stored, err = d.compress(chunk); err != nil {
			return 0, err
		}
	}
	d.FileSize += int64(len(stored))
	d.tail = append(d.tail, stored[max(0, len(stored)-tailSize):]...)
	d.tail = d.tail[max(0, len(d.tail)-tailSize):]
	d.TailCRC = checksum(d.tail)
	if d.FileSize <= heldSize {
		return len(chunk), nil
	}
	return len(chunk), d.store(stored)
}

// compress makes each chunk a Snappy stream of its own, so that reading can start at any of them.
func (d *draft) compress(chunk []byte) ([]byte, error) {
	if d.snappy == nil {
		d.snappy = snappy.NewBufferedWriter(nil)
	}
	d.frames.Reset()
	d.snappy.Reset(&d.frames)
	_, err := d.snappy.Write(chunk)
	err = errors.Join(err, d.snappy.Flush())
	return d.frames.Bytes(), err
}

func (d *draft) store(p []byte) (err error) {
	if d.file == nil {
		if d.file, err = disk.Create(d.dir.fs, d.path); err != nil {
			return err
		}
	}
	_, err = d.file.Write(p)
	return err
}

// finish syncs and closes the file.
func (d *draft) finish() error {
	if d.file == nil {
		if err := d.store(d.tail); err != nil {
			return err
		}
	}
	file := d.file
	d.file = nil
	return file.Finish()
}

// discard removes what is left under the temporary name. If that fails, the next Sweep of a new Dir does it.
func (d *draft) discard() {
	if d.file != nil {
		_ = d.file.Close()
		_ = d.dir.fs.Remove(d.path)
	}
}
