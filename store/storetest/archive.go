package storetest

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"sync"
	"testing/fstest"
)

// An Archive is a history archive in memory, to publish to and to import from. The zero value is empty and ready to use.
// It is safe for concurrent use.
type Archive struct {
	files sync.Map // from a name to its bytes, which never change
	// beforePut, unless it is nil, hears of each file that is about to be stored.
	beforePut func(name string)
}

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
	if err := write(&content); err != nil {
		return err
	}
	if a.beforePut != nil {
		a.beforePut(name)
	}
	a.Set(name, content.Bytes())
	return nil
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

func (a *Archive) clone() *Archive {
	copied := new(Archive)
	for name, content := range a.files.Range {
		copied.files.Store(name, content)
	}
	return copied
}
