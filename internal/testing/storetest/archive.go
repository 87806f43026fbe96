package storetest

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"sync"
	"testing/fstest"
)

// An FS is a store.Archive in a file system.
type FS struct{ Files fs.FS }

// Open implements store.Archive.
func (a FS) Open(_ context.Context, name string) (io.ReadCloser, error) { return a.Files.Open(name) }

// An Archive is a store.WritableArchive in memory. The zero value is empty.
type Archive struct{ files sync.Map }

// Open implements store.Archive.
func (a *Archive) Open(_ context.Context, name string) (io.ReadCloser, error) {
	content, found := a.files.Load(name)
	if !found {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(content.([]byte))), nil
}

// Has implements store.WritableArchive.
func (a *Archive) Has(_ context.Context, name string) (bool, error) {
	_, found := a.files.Load(name)
	return found, nil
}

// Put implements store.WritableArchive.
func (a *Archive) Put(_ context.Context, name string, write func(io.Writer) error) error {
	var content bytes.Buffer
	err := write(&content)
	if err == nil {
		a.Set(name, content.Bytes())
	}
	return err
}

// Set stores a file, and keeps its bytes.
func (a *Archive) Set(name string, content []byte) { a.files.Store(name, content) }

// Files returns a copy of the archive, which the caller may change.
func (a *Archive) Files() fstest.MapFS {
	files := fstest.MapFS{}
	for name, content := range a.files.Range {
		files[name.(string)] = &fstest.MapFile{Data: bytes.Clone(content.([]byte))}
	}
	return files
}
