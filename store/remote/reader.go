package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// download is one attempt's part of a file.
type download struct {
	body    io.ReadCloser
	start   int64  // the offset of body's first byte
	length  int64  // of body; zero or less if unknown
	version string // differs once the file is replaced; may be empty
}

// newDownload takes ownership of body. contentRange is empty for a whole file.
func newDownload(body io.ReadCloser, length int64, version, contentRange string) (download, error) {
	d := download{body: body, length: length, version: strings.TrimPrefix(version, "W/")}
	if contentRange != "" {
		if _, err := fmt.Sscanf(contentRange, "bytes %d-", &d.start); err != nil {
			_ = body.Close()
			return download{}, fmt.Errorf("the server sent the malformed Content-Range %q", contentRange)
		}
	}
	return d, nil
}

func rangeFrom(offset int64) string { return fmt.Sprintf("bytes=%d-", offset) }

// reader joins as many downloads as it takes to read a file.
type reader struct {
	ctx     context.Context
	tree    *Tree
	name    string
	retrier *retrier
	current download
	offset  int64
	size    int64
	err     error // once set, current is closed
}

// connect starts a download at r.offset.
func (r *reader) connect() error {
	return r.retrier.do(r.ctx, func() error {
		d, err := r.tree.backend.get(r.ctx, r.name, r.offset)
		if status, ok := errors.AsType[statusError](err); ok && status.status == http.StatusRequestedRangeNotSatisfiable {
			// The drop came after the last byte, or the file shrank. Reading again tells which.
			d, err = r.tree.backend.get(r.ctx, r.name, 0)
		}
		if err != nil {
			return err
		}
		if err := r.catchUp(d); err != nil {
			_ = d.body.Close()
			return err
		}
		r.current = d
		return nil
	})
}

// catchUp skips the bytes of d that the caller has had already.
func (r *reader) catchUp(d download) error {
	if r.offset > 0 && d.version != r.current.version {
		return record.ErrReplaced
	}
	if d.start < 0 || d.start > r.offset {
		return fmt.Errorf("the server sent offset %d when asked for %d", d.start, r.offset)
	}
	_, err := io.CopyN(io.Discard, d.body, r.offset-d.start)
	if errors.Is(err, io.EOF) {
		return record.ErrReplaced
	}
	return err
}

func (r *reader) Read(p []byte) (int, error) {
	for r.err == nil {
		n, err := r.current.body.Read(p)
		if n > 0 {
			r.offset += int64(n)
			r.retrier.failures = 0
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
	_ = r.current.body.Close()
	if cause == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return io.EOF
	}
	if err := r.retrier.failed(r.ctx, cause); err != nil {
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
	return r.current.body.Close()
}

// ReadAll reads r to its end. It fails with ErrTooLarge rather than hold more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%w: over %d bytes", ErrTooLarge, limit)
	}
	return data, err
}
