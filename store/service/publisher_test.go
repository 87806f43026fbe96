package service_test

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
	"github.com/ledgerstore/ledgerstore/store/service"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A slowArchive takes no file until it is opened.
type slowArchive struct {
	storetest.Archive
	opened chan struct{}
}

func (a *slowArchive) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	select {
	case <-a.opened:
		return a.Archive.Put(ctx, name, write)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *slowArchive) checkpoints(t *testing.T) (found []uint32) {
	for ledger := uint32(63); ledger < 400; ledger += 64 {
		if has, _ := a.Has(t.Context(), archive.StatePath(ledger)); has {
			storetest.Import(t, store.Checkpoint{Archive: a, Ledger: ledger}).MustVerify()
			found = append(found, ledger)
		}
	}
	return found
}

func writeUntil(node *storetest.Node, last uint32) {
	for node.Sequence() < last {
		node.Write(storetest.Account(int(node.Sequence()), 1))
	}
}

func TestCheckpointsWaitForASlowArchiveAcrossRestarts(t *testing.T) {
	t.Parallel()
	node, slow := storetest.Genesis(t, 25), &slowArchive{opened: make(chan struct{})}
	running, err := service.Start(node.Store, service.Options{PublishTo: slow})
	storetest.Check(t, err)
	writeUntil(node, 200)
	storetest.Check(t, running.Close())
	node.Crash()
	writeUntil(node, 270) // the queue holds without a service too

	close(slow.opened)
	_, err = node.Publish(t.Context(), slow) // which must not block the earlier ones
	storetest.Check(t, err)
	running, err = service.Start(node.Store, service.Options{PublishTo: slow})
	storetest.Check(t, err)
	storetest.Check(t, running.Shutdown(t.Context()))
	if found := slow.checkpoints(t); !slices.Equal(found, []uint32{63, 127, 191, 255}) {
		t.Errorf("the archive has %v", found)
	}
}

// A skipCounter adds up the checkpoints that a log reports as skipped.
type skipCounter struct {
	slog.Handler
	skipped atomic.Uint64
}

func (c *skipCounter) Handle(_ context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if attr.Key == "skipped" {
			c.skipped.Add(attr.Value.Uint64())
		}
	}
	return nil
}

func TestAFullQueueDropsItsOldestCheckpointsAndSaysSo(t *testing.T) {
	t.Parallel()
	node, slow := storetest.Genesis(t, 25), &slowArchive{opened: make(chan struct{})}
	log := &skipCounter{Handler: slog.NewTextHandler(io.Discard, nil)}
	running, err := service.Start(node.Store, service.Options{PublishTo: slow, PublishQueue: 1, Server: server.Options{Logger: slog.New(log)}})
	storetest.Check(t, err)
	if writeUntil(node, 260); log.skipped.Load() < 2 {
		t.Errorf("while the archive is stuck, the log counts %d skipped checkpoints", log.skipped.Load())
	}
	close(slow.opened)
	storetest.Check(t, running.Shutdown(t.Context()))

	// The limit holds without a service, and the next one counts what was dropped.
	writeUntil(node, 390)
	running, err = service.Start(node.Store, service.Options{PublishTo: slow, Server: server.Options{Logger: slog.New(log)}})
	storetest.Check(t, err)
	storetest.Check(t, running.Shutdown(t.Context()))
	if found := slow.checkpoints(t); slices.Contains(found, 319) || !slices.Contains(found, 383) || len(found)+int(log.skipped.Load()) != 6 {
		t.Errorf("the archive has %v, and the log counts %d skipped", found, log.skipped.Load())
	}
}
