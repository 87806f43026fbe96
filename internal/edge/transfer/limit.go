package transfer

import (
	"fmt"
	"io"
)

// Limit returns a reader that fails with ErrTooLarge once r has given more than limit bytes.
func Limit(r io.Reader, limit int64) io.Reader { return &limited{r: r, limit: limit} }

type limited struct {
	r           io.Reader
	read, limit int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, fmt.Errorf("%w: over %d bytes", ErrTooLarge, l.limit)
	}
	return n, err
}

// ReadAll reads r to its end. It fails with ErrTooLarge rather than hold more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) { return io.ReadAll(Limit(r, limit)) }
