package disk

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const syncEvery = 16 << 20

// A Stream writes a new file. It syncs a large one in the background as it grows, so that the disk works while the
// writer does and little is left for the last sync.
type Stream struct {
	file     vfs.File
	unsynced int
	syncing  chan error // nil unless a background sync's result is yet to be taken
}

// Create starts a Stream, which Finish or Close ends.
func Create(fsys vfs.FS, path string) (*Stream, error) {
	file, err := fsys.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return &Stream{file: file}, nil
}

// Write may overwrite p.
func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if s.unsynced += n; err != nil || s.unsynced < syncEvery || s.syncing != nil && len(s.syncing) == 0 {
		return n, err
	}
	if err := s.wait(); err != nil {
		return n, err
	}
	result := make(chan error, 1)
	s.unsynced, s.syncing = 0, result
	go func() { result <- s.file.SyncData() }()
	return n, nil
}

func (s *Stream) wait() (err error) {
	if s.syncing != nil {
		err, s.syncing = <-s.syncing, nil
	}
	return err
}

// Finish makes the content durable, though not the name, and closes the file.
func (s *Stream) Finish() error { return cmp.Or(s.wait(), s.file.Sync(), s.file.Close()) }

// Close gives the file up.
func (s *Stream) Close() error { return cmp.Or(s.wait(), s.file.Close()) }
