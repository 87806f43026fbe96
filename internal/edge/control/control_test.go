package control

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ledgerstore/ledgerstore/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// exchange sends one command, which the handler runs, and returns once both sides are done.
func exchange(t *testing.T, args []string, here Surroundings, handle func(ctx context.Context, c *Caller, stopHolder func())) error {
	t.Helper()
	dir := t.TempDir()
	holding, stopHolder := context.WithCancel(t.Context())
	defer stopHolder()
	stop, err := Serve(holding, dir, "v1", func(ctx context.Context, c *Caller) Outcome {
		handle(ctx, c, stopHolder)
		return Outcome{}
	})
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	_, err = Send(t.Context(), dir, "v1", Request{Args: args}, here)
	return err
}

// A flakyArchive has no files, and fails the first attempt at each upload.
type flakyArchive struct {
	Archive
	stored bytes.Buffer
}

func (a *flakyArchive) String() string { return "flaky" }
func (a *flakyArchive) Close() error   { return nil }

func (a *flakyArchive) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (a *flakyArchive) Put(_ context.Context, _ string, write func(io.Writer) error) error {
	dropped := errors.New("connection dropped")
	r, w := io.Pipe()
	r.CloseWithError(dropped)
	if err := write(w); !errors.Is(err, dropped) {
		return err
	}
	return write(&a.stored)
}

func TestArchiveRetriesAndErrorsCrossTheSocket(t *testing.T) {
	archive, content := new(flakyArchive), bytes.Repeat([]byte{0, 1, 0xff}, chunkSize)
	here := Surroundings{OpenArchive: func(context.Context, string) (Archive, error) { return archive, nil }}
	err := exchange(t, []string{"--to=there"}, here, func(ctx context.Context, c *Caller, _ func()) {
		files, err := c.OpenArchive(ctx, "there")
		if err != nil {
			t.Error(err)
			return
		}
		if _, err := files.Open(ctx, "absent"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("an absent file gives %v", err)
		}
		if err := files.Put(ctx, "damaged", func(io.Writer) error { return store.ErrCorrupt }); !errors.Is(err, store.ErrCorrupt) {
			t.Errorf("damaged content gives %v", err)
		}
		if err := files.Put(ctx, "../outside", nil); err == nil {
			t.Error("a name outside the archive is taken")
		}
		err = files.Put(ctx, "file", func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	if err != nil || !bytes.Equal(archive.stored.Bytes(), content) {
		t.Errorf("stored %d of %d bytes: %v", archive.stored.Len(), len(content), err)
	}
}

func TestCallerWritesOnlyWhatItNamed(t *testing.T) {
	err := exchange(t, []string{"--out", "named"}, Surroundings{}, func(ctx context.Context, c *Caller, _ func()) {
		_, openErr := c.OpenArchive(ctx, "other")
		for _, err := range []error{openErr, c.WriteFile("other", nil)} {
			if err == nil || !strings.Contains(err.Error(), "does not name other") {
				t.Errorf("got %v", err)
			}
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestStoppedHolderLeavesNoHalfFile(t *testing.T) {
	var fileErr error
	here := Surroundings{WriteFile: func(_ string, write func(io.Writer) error) error {
		fileErr = write(io.Discard)
		return fileErr
	}}
	err := exchange(t, []string{"out"}, here, func(_ context.Context, c *Caller, stopHolder func()) {
		_ = c.WriteFile("out", func(w io.Writer) (err error) {
			for stopHolder(); err == nil; {
				_, err = w.Write(make([]byte, chunkSize))
			}
			return err
		})
	})
	if !errors.Is(err, ErrCutOff) || fileErr == nil {
		t.Errorf("the command gives %v, and its file %v", err, fileErr)
	}
}

func TestProgressNeverWaitsForTheCaller(t *testing.T) {
	const last = 10000
	var shown []Report
	reported := make(chan struct{})
	here := Surroundings{EndProgress: func() {}, Show: func(report Report) {
		<-reported
		shown = append(shown, report)
	}}
	err := exchange(t, nil, here, func(_ context.Context, c *Caller, _ func()) {
		for _, step := range []string{"first", "second"} {
			for done := range int64(last + 1) {
				c.Report(Report{Progress: store.Progress{Step: step, Done: done}})
			}
		}
		close(reported)
		c.EndProgress()
	})
	if n := len(shown); err != nil || n < 2 || n > 3 || shown[0].Step != "first" || shown[n-1].Progress != (store.Progress{Step: "second", Done: last}) {
		t.Errorf("shown %v: %v", shown, err)
	}
}
