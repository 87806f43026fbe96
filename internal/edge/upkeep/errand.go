package upkeep

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"sync"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

// largestRead is far above the state files and headers that publishing reads.
const largestRead = 4 << 20

// An errand is one call on the archive of a caller that publishes. The holder sends it as an event, and the caller
// posts its replies to /publish/ID.
type errand struct {
	ID   string `json:"id"`
	Verb verb   `json:"verb"`
	Name string `json:"name"`
}

type verb string

const verbHas, verbOpen, verbPut verb = "has", "open", "put"

// A reply is an errand's outcome. Before that, a put asks for the file's content once for each attempt at storing it.
type reply struct {
	WantsContent bool            `json:"wantsContent,omitempty"`
	Has          bool            `json:"has,omitempty"`
	Content      []byte          `json:"content,omitempty"`
	Failure      *socket.Failure `json:"failure,omitempty"`
}

// run is the caller's side. It fails only if the holder has not got the outcome.
func (e *errand) run(ctx context.Context, c Client, archive store.WritableArchive) error {
	var outcome reply
	var err error
	switch {
	case !fs.ValidPath(e.Name): // the caller may be root, so the holder must not choose where it writes
		err = fmt.Errorf("%s is outside the archive", e.Name)
	case e.Verb == verbHas:
		outcome.Has, err = archive.Has(ctx, e.Name)
	case e.Verb == verbOpen:
		outcome.Content, err = readFile(ctx, archive, e.Name)
	default:
		err = archive.Put(ctx, e.Name, func(w io.Writer) error { return e.answer(ctx, c, reply{WantsContent: true}, w) })
	}
	outcome.Failure = socket.FailureOf(err)
	return e.answer(ctx, c, outcome, io.Discard)
}

func readFile(ctx context.Context, archive store.Archive, name string) ([]byte, error) {
	file, err := archive.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, largestRead+1))
	if len(content) > largestRead {
		return nil, fmt.Errorf("%s is larger than %d bytes", name, largestRead)
	}
	return content, err
}

// answer posts a reply, and copies the content that it asks for.
func (e *errand) answer(ctx context.Context, c Client, r reply, content io.Writer) error {
	for data, err := range socket.Call(ctx, c.Holder, "/publish/"+e.ID, r) {
		if err == nil {
			_, err = content.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// errands are those whose outcome the holder waits for. They map an ID to its *awaited.
type errands struct{ sync.Map }

type awaited struct {
	outcome chan reply
	mu      sync.Mutex            // held while write runs
	write   func(io.Writer) error // nil unless the errand is a put that is still wanted
}

// take takes a reply. An outcome that comes too late is dropped, since its call is ending with another error.
func (all *errands) take(_ context.Context, r *http.Request, got reply, out *socket.FrameWriter) error {
	a := new(awaited)
	if found, isAwaited := all.Load(r.PathValue("errand")); isAwaited {
		a = found.(*awaited)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case got.WantsContent && a.write == nil:
		return errors.New("the process that holds the store no longer wants the file")
	case got.WantsContent:
		return a.write(dataWriter{out})
	}
	select {
	case a.outcome <- got:
	default:
	}
	return nil
}

type dataWriter struct{ out *socket.FrameWriter }

func (w dataWriter) Write(p []byte) (int, error) { return len(p), w.out.Write(nil, p) }

// A callersArchive is the holder's view of the archive that a caller has open.
type callersArchive struct {
	errands *errands
	out     *socket.FrameWriter
}

func (c callersArchive) send(ctx context.Context, v verb, name string, write func(io.Writer) error) (reply, error) {
	id, a := rand.Text(), &awaited{outcome: make(chan reply, 1), write: write}
	c.errands.Store(id, a)
	defer func() {
		c.errands.Delete(id)
		a.mu.Lock() // write reads files that the call holds, so it must not outlast it
		defer a.mu.Unlock()
		a.write = nil
	}()
	if err := (event{Errand: &errand{id, v, name}}).send(c.out); err != nil {
		return reply{}, err
	}
	select {
	case outcome := <-a.outcome:
		return outcome, outcome.Failure.Err()
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

func (c callersArchive) Has(ctx context.Context, name string) (bool, error) {
	outcome, err := c.send(ctx, verbHas, name, nil)
	return outcome.Has, err
}

func (c callersArchive) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	outcome, err := c.send(ctx, verbOpen, name, nil)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(outcome.Content)), nil
}

func (c callersArchive) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	_, err := c.send(ctx, verbPut, name, write)
	return err
}
