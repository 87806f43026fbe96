package upkeep

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A scripted store runs a test's function for Backup and Publish. Its Compact does nothing.
type scripted struct {
	Store
	work func(context.Context, store.WritableArchive) error
}

func (s scripted) Backup(ctx context.Context, _ string) (uint32, error) { return 7, s.work(ctx, nil) }

func (s scripted) Publish(ctx context.Context, to store.WritableArchive) (uint32, error) {
	return 7, s.work(ctx, to)
}

func (scripted) Compact(context.Context, store.CompactOptions) (stats store.CompactStats, _ error) {
	return stats, nil
}

func hold(t *testing.T, work func(context.Context, store.WritableArchive) error) (c Client, stop func()) {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	listener, err := socket.Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = socket.Serve(ctx, listener, Routes(scripted{work: work}, http.NotFoundHandler()), log) })
	t.Cleanup(serving.Wait)
	return Client{Holder: socket.NewClient(dir), Log: log}, stop
}

// A flakyArchive has no files, and fails the first attempt at each upload.
type flakyArchive struct {
	store.WritableArchive
	stored bytes.Buffer
	last   error
}

func (a *flakyArchive) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
}

func (a *flakyArchive) Put(_ context.Context, _ string, write func(io.Writer) error) error {
	dropped := errors.New("connection dropped")
	r, w := io.Pipe()
	r.CloseWithError(dropped)
	if a.last = write(w); errors.Is(a.last, dropped) {
		a.last = write(&a.stored)
	}
	return a.last
}

func TestArchiveRetriesAndErrorsCrossTheSocket(t *testing.T) {
	archive, content := new(flakyArchive), bytes.Repeat([]byte{0, 1, 0xff}, 1<<20)
	c, _ := hold(t, func(ctx context.Context, files store.WritableArchive) error {
		if _, err := files.Open(ctx, "absent"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("an absent file gives %v", err)
		}
		if err := files.Put(ctx, "../outside", nil); err == nil || !strings.Contains(err.Error(), "outside the archive") {
			t.Errorf("a name outside the archive gives %v", err)
		}
		err := files.Put(ctx, "file", func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		})
		if err != nil {
			t.Error(err)
		}
		return files.Put(ctx, "damaged", func(io.Writer) error { return fault.New(fault.ErrBucketDamaged, "torn") })
	})
	_, err := c.Publish(t.Context(), archive)
	if !errors.Is(err, store.ErrCorrupt) || !errors.Is(err, fault.ErrBucketDamaged) || errors.Is(err, fault.ErrPebbleDamaged) || err.Error() != "torn" {
		t.Errorf("damaged content gives %v", err)
	}
	if !bytes.Equal(archive.stored.Bytes(), content) {
		t.Errorf("stored %d of %d bytes", archive.stored.Len(), len(content))
	}
}

func TestStoppedHolderLeavesNoHalfFile(t *testing.T) {
	stops := make(chan func(), 2)
	c, stop := hold(t, func(ctx context.Context, files store.WritableArchive) error {
		return files.Put(ctx, "file", func(w io.Writer) (err error) {
			for (<-stops)(); err == nil; {
				_, err = w.Write(make([]byte, 1<<10))
			}
			return err
		})
	})
	stops <- func() {} // the first attempt is dropped
	stops <- stop
	archive := new(flakyArchive)
	if _, err := c.Publish(t.Context(), archive); !errors.Is(err, socket.ErrCutOff) || archive.last == nil {
		t.Errorf("the call gives %v, and its file %v", err, archive.last)
	}
}

func TestASuspendedCallerKeepsNoTurn(t *testing.T) {
	const last = 10000
	step, suspended, resume := strings.Repeat("long", 1<<18), make(chan struct{}), make(chan struct{})
	c, _ := hold(t, func(ctx context.Context, _ store.WritableArchive) error {
		progress.Start(ctx, "first", 0)
		<-suspended
		progress.Start(ctx, step, 0) // more than the socket's buffers take
		for meter, i := progress.Start(ctx, "last", 0), 0; i < last; i++ {
			meter.Advance(1)
		}
		return nil
	})
	var calling sync.WaitGroup
	calling.Go(func() {
		var shown progress.Report
		ledger, err := c.Backup(progress.With(t.Context(), func(now progress.Report) {
			if shown = now; now.Step == "first" {
				close(suspended)
				<-resume
			}
		}), "copy")
		if ledger != 7 || err != nil || shown.Done != last {
			t.Errorf("got ledger %d and %v, with %d done", ledger, err, shown.Done)
		}
	})
	<-suspended
	if _, err := c.Compact(t.Context(), store.CompactOptions{}); err != nil {
		t.Error(err)
	}
	close(resume)
	calling.Wait()
}

func TestABugEndsOnlyItsOwnCall(t *testing.T) {
	c, _ := hold(t, func(context.Context, store.WritableArchive) error { panic("bug") })
	if _, err := c.Backup(t.Context(), "copy"); err == nil || !strings.Contains(err.Error(), "met a bug") {
		t.Errorf("got %v", err)
	}
	if _, err := c.Compact(t.Context(), store.CompactOptions{}); err != nil {
		t.Error(err)
	}
}
