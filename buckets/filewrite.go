package buckets

import (
	"bytes"
	"context"
	"errors"

	"github.com/golang/snappy"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// compressFrom is the size from which a bucket is stored with Snappy. Smaller ones are soon merged again, and take
// little of the disk.
const compressFrom = 16 << 20

// A draft is a bucket being written, whose hash is not known yet. It stays in memory while the Dir has any left,
// and then goes to a file with a temporary name. Each Write is one chunk, and all but the last are full.
type draft struct {
	layout
	dir  *Dir
	path string
	held []byte       // the content, until there is a file
	file *disk.Stream // nil while the draft is in memory, and after finish
	tail []byte       // the last tailSize bytes

	snappy *snappy.Writer
	frames bytes.Buffer
}

func (d *Dir) newDraft(compressed bool) *draft {
	return &draft{dir: d, path: d.tempPath(), layout: layout{layoutHead: layoutHead{Compressed: compressed}}}
}

func (d *draft) Write(chunk []byte) (int, error) {
	if !d.Compressed && d.Size >= compressFrom {
		if err := d.startAgainCompressed(); err != nil {
			return 0, err
		}
	}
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
	// A bucket in memory is always plain, since a commit writes it out as it reads.
	if d.inMemory() && !d.Compressed && d.FileSize <= d.dir.memoryPerBucket && d.dir.takeMemory(len(stored)) {
		d.held = append(d.held, stored...)
		return len(chunk), nil
	}
	if err := d.moveToFile(); err != nil {
		return 0, err
	}
	_, err := d.file.Write(stored)
	return len(chunk), err
}

// startAgainCompressed rewrites a draft that has turned out to be large.
func (d *draft) startAgainCompressed() (err error) {
	plain := *d
	defer plain.discard()
	*d = *d.dir.newDraft(true)
	d.metadata = plain.metadata
	written := &bucketFile{layout: &plain.layout, path: plain.path}
	if written.handle, err = d.dir.fs.Open(plain.path); err != nil {
		return err
	}
	defer written.Close()
	return written.copyTo(context.Background(), d)
}

func (d *draft) inMemory() bool { return d.file == nil }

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

func (d *draft) moveToFile() (err error) {
	if !d.inMemory() {
		return nil
	}
	if d.file, err = disk.Create(d.dir.fs, d.path); err != nil || d.held == nil {
		return err
	}
	_, err = d.file.Write(d.held)
	d.release()
	return err
}

func (d *draft) release() {
	d.dir.memoryLeft.Add(int64(len(d.held)))
	d.held = nil
}

// finish syncs and closes the file.
func (d *draft) finish() error {
	if err := d.moveToFile(); err != nil {
		return err
	}
	file := d.file
	d.file = nil
	return file.Finish()
}

// discard removes what is left under the temporary name. If that fails, the next Sweep of a new Dir does it.
func (d *draft) discard() {
	d.release()
	if d.file != nil {
		_ = d.file.Close()
		_ = d.dir.fs.Remove(d.path)
	}
}
