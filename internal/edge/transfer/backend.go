package transfer

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// WriteBufferSize is the size of the buffer that a Put gives to its writer.
const WriteBufferSize = 256 << 10

// A Backend makes single attempts on one kind of storage. Names are valid for fs.ValidPath.
type Backend interface {
	// Get opens a file at offset, or before it if the server cannot skip.
	Get(ctx context.Context, name string, offset int64) (Download, error)
	Stat(ctx context.Context, name string) error
	List(ctx context.Context, dir string, limit int) ([]string, error)
	Put(ctx context.Context, name string, write func(io.Writer) error) error
}

// Download is one attempt's part of a file.
type Download struct {
	Body    io.ReadCloser
	Start   int64  // the offset of Body's first byte
	Length  int64  // of Body; zero or less if unknown
	Version string // differs once the file is replaced; may be empty
}

// NewDownload takes ownership of body. contentRange is empty for a whole file.
func NewDownload(body io.ReadCloser, length int64, version, contentRange string) (Download, error) {
	d := Download{Body: body, Length: length, Version: strings.TrimPrefix(version, "W/")}
	if contentRange != "" {
		if _, err := fmt.Sscanf(contentRange, "bytes %d-", &d.Start); err != nil {
			_ = body.Close()
			return Download{}, fmt.Errorf("the server sent the malformed Content-Range %q", contentRange)
		}
	}
	return d, nil
}

// RangeFrom returns the Range header that asks for the rest of a file.
func RangeFrom(offset int64) string { return fmt.Sprintf("bytes=%d-", offset) }

// FirstSorted sorts names and keeps at most limit of them.
func FirstSorted(names []string, limit int) []string {
	slices.Sort(names)
	return names[:min(limit, len(names))]
}
