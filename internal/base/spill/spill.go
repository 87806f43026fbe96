// Package spill sorts more records than memory holds.
package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// sliceSize is the memory that a record takes besides its bytes.
const sliceSize = 32

// A Sorter puts byte strings in order. What does not fit its memory goes to a temporary file that has no name, so no
// crash leaves it behind. It must be closed.
type Sorter struct {
	// Memory is the bytes that it holds before it writes them out as a sorted run.
	Memory int

	held [][]byte
	size int
	file *os.File
	runs []*run
	end  int64
}

// A run is a sorted part of the file, each record after its length.
type run struct {
	*bufio.Reader
	record []byte
}

// Add keeps a record.
func (s *Sorter) Add(record []byte) error {
	if s.held, s.size = append(s.held, record), s.size+len(record)+sliceSize; s.size < s.Memory {
		return nil
	}
	return describe(s.writeRun())
}

func describe(err error) error {
	if err != nil {
		return fmt.Errorf("sorting in %s, which $TMPDIR chooses: %w", os.TempDir(), err)
	}
	return nil
}

func (s *Sorter) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "ledgerstore-sort"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	slices.SortFunc(s.held, bytes.Compare)
	out, start := bufio.NewWriterSize(s.file, 256<<10), s.end
	for _, record := range s.held {
		n, _ := out.Write(append(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(record))), record...)) // Flush reports a failure
		s.end += int64(n)
	}
	s.runs = append(s.runs, &run{Reader: bufio.NewReaderSize(io.NewSectionReader(s.file, start, s.end-start), 16<<10)})
	s.held, s.size = nil, 0
	return out.Flush()
}

// Each visits the records in order, and they are the caller's. Call it once, after the last Add.
func (s *Sorter) Each(visit func(record []byte) error) error {
	if s.file == nil {
		slices.SortFunc(s.held, bytes.Compare)
		for _, record := range s.held {
			if err := visit(record); err != nil {
				return err
			}
		}
		return nil
	}
	var queue []*run // the run with the lowest record comes last
	advance := func(r *run) error {
		size, err := binary.ReadUvarint(r)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return describe(err)
		}
		r.record = make([]byte, size)
		_, err = io.ReadFull(r, r.record)
		place, _ := slices.BinarySearchFunc(queue, r, func(a, b *run) int { return bytes.Compare(b.record, a.record) })
		queue = slices.Insert(queue, place, r)
		return describe(err)
	}
	err := describe(s.writeRun())
	for _, r := range s.runs {
		err = cmp.Or(err, advance(r))
	}
	for err == nil && len(queue) > 0 {
		lowest := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		err = cmp.Or(visit(lowest.record), advance(lowest))
	}
	return err
}

// Close frees the file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted any more
	}
}
