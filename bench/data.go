package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	module = "github.com/ledgerstore/ledgerstore"
	// generation is part of each cached name. Raise it when the generated data changes.
	generation = 4
)

// build compiles the three programs alike.
func (b *bench) build() (err error) {
	if b.data, err = filepath.Abs(b.data); err != nil {
		return err
	}
	if err := os.MkdirAll(b.data, 0o755); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp(b.data, "scratch-"); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", b.scratch, module+"/cmd/ledgerstore", module+"/bench/worker", module+"/bench/timed")
	cmd.Env = append(os.Environ(), b.buildEnv...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, output)
	}
	program, err := os.ReadFile(filepath.Join(b.scratch, "ledgerstore"))
	b.engine = fmt.Sprintf("%.4x", sha256.Sum256(program))
	return err
}

// home holds all that is kept for a state of that size.
func (b *bench) home(s scale) string {
	return filepath.Join(b.data, fmt.Sprintf("v%d-seed%d-%d", generation, b.seed, s.entries))
}

// cached returns the directory of that name, which the side makes if it is not there yet.
func (b *bench) cached(s scale, name string, maker func() *side) string {
	dir := filepath.Join(b.home(s), name)
	if _, err := os.Stat(dir); err == nil || b.err != nil {
		return dir
	}
	if m := maker(); b.err == nil {
		began := time.Now()
		var made result
		if made, b.err = b.execute(m); b.err == nil {
			b.err = b.keepWork(dir)
			log.Printf("made %s in %.1f s %s", dir, time.Since(began).Seconds(), made.Note)
		}
	}
	return dir
}

// keepWork moves the working directory to dir, in place of what is there.
func (b *bench) keepWork(dir string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(dir), 0o755), os.RemoveAll(dir), os.Rename(b.work(), dir))
}

// cachedStore is cached for what depends on the engine's code.
func (b *bench) cachedStore(s scale, name string, maker func() *side) string {
	return b.cached(s, b.storeName(s, name), maker)
}

// storeName ties a name to this build, and deletes the stores that other builds left.
func (b *bench) storeName(s scale, name string) string {
	stores, _ := filepath.Glob(filepath.Join(b.home(s), "*MiB-*"))
	for _, store := range stores {
		if !strings.HasSuffix(store, b.engine) {
			b.err = errors.Join(b.err, os.RemoveAll(store))
		}
	}
	return fmt.Sprintf("%s-%dMiB-%s", name, s.memoryMiB, b.engine)
}

func (b *bench) archive(s scale) string {
	return b.cached(s, "archive", func() *side { return b.worker(s, "make-archive", "") })
}

func (b *bench) buckets(s scale) string {
	return b.cached(s, "buckets", func() *side { return b.worker(s, "make-buckets", "") })
}

// imported is a store as the import command leaves it, with every level's merge still to run.
func (b *bench) imported(s scale) string {
	return b.cachedStore(s, "imported", func() *side { return b.importing(s) })
}

// settled is that store once those merges have finished.
func (b *bench) settled(s scale) string {
	return b.cachedStore(s, "settled", func() *side { return b.worker(s, "settle", "").on(b.imported(s)) })
}

func (b *bench) bare(s scale) string {
	return b.cachedStore(s, "bare", func() *side { return b.worker(s, "make-bare", b.imported(s)) })
}

func (b *bench) traffic(s scale) string {
	return b.cached(s, fmt.Sprintf("traffic-%dx%d", s.ledgers, s.transactions), func() *side {
		node := filepath.Join(b.scratch, "node")
		b.err = errors.Join(os.RemoveAll(node), clone(b.settled(s), node), b.err)
		return b.worker(s, "make-traffic", node)
	})
}

// clone copies a directory, linking the files that are never changed.
func clone(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := filepath.Join(to, strings.TrimPrefix(path, from))
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o755)
		case strings.HasSuffix(path, ".sst") || strings.HasPrefix(entry.Name(), "bucket-"):
			return os.Link(path, target)
		}
		content, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(target, content, 0o644))
	})
}
