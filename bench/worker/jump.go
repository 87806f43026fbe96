package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// makeLaterArchive closes at least j.ledgers ledgers in memory, up to a checkpoint, and adds that to a copy of the archive.
func (j *job) makeLaterArchive() error {
	files, err := remote.Open(j.ctx, j.out, remote.Options{})
	if err = errors.Join(err, os.CopyFS(j.out, os.DirFS(j.in))); err != nil {
		return err
	}
	s, err := store.Import(j.ctx, "/store", store.Checkpoint{Archive: files}, &store.Options{FS: vfs.NewMem(), Memory: j.memory})
	if err != nil {
		return err
	}
	for picker := j.state.Picker(); err == nil && s.Sequence() < archive.Checkpoint(workload.Checkpoint+uint32(j.ledgers)); {
		_, err = picker.CloseLedger(j.ctx, s, s.Sequence()+1, j.transactions)
	}
	if err == nil {
		_, err = s.Publish(j.ctx, files)
	}
	return errors.Join(err, s.Close())
}

// A countingArchive adds up the sizes of the files that are opened.
type countingArchive struct {
	*remote.Tree
	bytes *atomic.Int64
}

func (a countingArchive) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	a.bytes.Add(a.Size(ctx, name))
	return a.Tree.Open(ctx, name)
}

// reachLater brings the store in j.out to the newest checkpoint in j.in, and notes how much it has fetched.
func (j *job) reachLater(how string, reach func(store.Checkpoint) error) error {
	files, err := remote.Open(j.ctx, j.in, remote.Options{})
	if err != nil {
		return err
	}
	var fetched atomic.Int64
	err = reach(store.Checkpoint{Archive: countingArchive{files, &fetched}})
	j.Note = fmt.Sprintf("%s fetched %.1f MB", how, float64(fetched.Load())/1e6)
	return err
}

func (j *job) jump() error {
	return j.reachLater("the jump", func(to store.Checkpoint) error {
		return withStore(j.out, j.options(), func(s *store.Store) error { return s.Jump(j.ctx, to, store.JumpOptions{}) })
	})
}

func (j *job) importLater() error {
	return j.reachLater("the import", func(from store.Checkpoint) error {
		s, err := store.Import(j.ctx, j.out, from, j.options())
		if err != nil {
			return err
		}
		return s.Close()
	})
}
