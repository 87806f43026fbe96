package buckets

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// tailSize is how much of a file's end has a checksum of its own. Opening a store reads only that much of each bucket,
// which is usually enough to notice that the file was swapped for another of the same size.
const tailSize = 4 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// A layout is the catalog's record of one bucket file: its sizes, and the place and checksum of each chunk.
// It never changes once the file is written.
type layout struct {
	layoutHead
	chunks   []chunkInfo
	metadata xdr.BucketMetadata
}

type layoutHead struct {
	Compressed bool
	Size       int64 // uncompressed
	FileSize   int64
	TailCRC    uint32 // of the file's last tailSize bytes
}

type chunkInfo struct {
	FileOffset int64
	CRC        uint32 // of the uncompressed bytes
}

func (l *layout) fileName(hash xdr.Hash) string {
	name := "bucket-" + hash.HexString() + ".xdr"
	if l.Compressed {
		name += ".sz"
	}
	return name
}

// extent returns where a chunk lies in the file, and its uncompressed size.
func (l *layout) extent(chunk int) (offset, stored, size int64) {
	offset, end := l.chunks[chunk].FileOffset, l.FileSize
	if chunk+1 < len(l.chunks) {
		end = l.chunks[chunk+1].FileOffset
	}
	return offset, end - offset, min(chunkSize, l.Size-int64(chunk)*chunkSize)
}

func (l *layout) encode() ([]byte, error) {
	raw, err := binary.Append(nil, binary.BigEndian, l.layoutHead)
	if err == nil {
		raw, err = binary.Append(raw, binary.BigEndian, l.chunks)
	}
	if err != nil {
		return nil, err
	}
	return rawxdr.Append(raw, &l.metadata)
}

func decodeLayout(raw []byte) (*layout, error) {
	var l layout
	n, err := binary.Decode(raw, binary.BigEndian, &l.layoutHead)
	if err != nil {
		return nil, err
	}
	raw = raw[n:]
	count := (l.Size + chunkSize - 1) / chunkSize
	if count <= 0 || count > int64(len(raw)) {
		return nil, errors.New("its size does not fit its chunk table")
	}
	l.chunks = make([]chunkInfo, count)
	if n, err = binary.Decode(raw, binary.BigEndian, l.chunks); err != nil {
		return nil, err
	}
	for i := range l.chunks {
		if offset, stored, size := l.extent(i); offset < 0 || stored <= 0 || !l.Compressed && stored != size {
			return nil, errors.New("its chunk table is inconsistent")
		}
	}
	return &l, rawxdr.Decode(raw[n:], &l.metadata)
}
