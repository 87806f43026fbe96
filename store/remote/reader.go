package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// reader joins as many downloads as it takes to read a file.
type reader struct {
	ctx     context.Context
	tree    *Tree
	name    string
	retrier *transfer.Retrier
	current transfer.Download
	offset  int64
	size    int64
	err     error // once set, current is closed
}

// connect starts a download at r.offset.
func (r *reader) connect() error {
	return r.retrier.Do(r.ctx, func() error {
		d, err := r.tree.backend.Get(r.ctx, r.name, r.offset)
		if transfer.Status(err) == http.StatusRequestedRangeNotSatisfiable {
			// The drop came after the last byte, or the file shrank. Reading again tells which.
			d, err = r.tree.backend.Get(r.ctx, r.name, 0)
		}
		if err != nil {
			return err
		}
		if err := r.catchUp(d); err != nil {
			_ = d.Body.Close()
			return err
		}
		r.current = d
		return nil
	})
}

// catchUp skips the bytes of d that the caller has had already.
func (r *reader) catchUp(d transfer.Download) error {
	if r.offset > 0 && d.Version != r.current.Version {
		return record.ErrReplaced
	}
	if d.Start < 0 || d.Start > r.offset {
		return fmt.Errorf("the server sent offset %d when asked for %d", d.Start, r.offset)
	}
	_, err := io.CopyN(io.Discard, d.Body, r.offset-d.Start)
	if errors.Is(err, io.EOF) {
		return record.ErrReplaced
	}
	return err
}

func (r *reader) Read(p []byte) (int, error) {
	for r.err == nil {
		n, err := r.current.Body.Read(p)
		if n > 0 {
			r.offset += int64(n)
			r.retrier.Reset()
		}
		if err != nil {
			r.err = r.resume(err)
		}
		if n > 0 || err == nil {
			return n, nil
		}
	}
	return 0, r.err
}

// resume replaces a download that ended with cause, or returns the error that ends the file.
func (r *reader) resume(cause error) error {
	_ = r.current.Body.Close()
	if cause == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return io.EOF
	}
	if err := r.retrier.Failed(r.ctx, cause); err != nil {
		return err
	}
	return r.connect()
}

// Size returns the length of the whole file, or zero if it is unknown.
func (r *reader) Size() int64 { return r.size }

func (r *reader) Close() error {
	if r.err != nil {
		return nil
	}
	r.err = fs.ErrClosed
	return r.current.Body.Close()
}
