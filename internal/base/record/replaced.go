package record

import (
	"errors"
	"io"
)

// ErrReplaced marks a download that cannot continue, because the server now has another version of the file.
var ErrReplaced = errors.New("the file changed while it was being read")

// maxReadings keeps a file that never stops changing from being read for ever.
const maxReadings = 8

// Restarting calls read, and calls it again if it fails with ErrReplaced.
func Restarting(read func() error) (err error) {
	for range maxReadings {
		if err = read(); !errors.Is(err, ErrReplaced) {
			break
		}
	}
	return err
}

// Content is Decompress for a file that may be replaced while it is read. It then reads the file that reopen gives, and
// skips the content that it has returned already. The same content may have been compressed to other bytes, so only
// the caller can tell, by a hash, that the two parts belong together. Closing the result closes the file.
func Content(file io.ReadCloser, reopen func() (io.ReadCloser, error)) io.ReadCloser {
	return &content{file: file, reopen: reopen, readings: 1}
}

type content struct {
	reopen   func() (io.ReadCloser, error)
	file     io.ReadCloser
	plain    io.ReadCloser // nil until file is first read
	offset   int64
	readings int
}

func (c *content) Read(p []byte) (int, error) {
	for {
		n, err := c.read(p)
		if !errors.Is(err, ErrReplaced) || c.readings == maxReadings {
			c.offset += int64(n)
			return n, err
		}
		file, err := c.reopen()
		if err != nil {
			return 0, err
		}
		_ = c.Close()
		c.file, c.plain = file, nil
		c.readings++
	}
}

func (c *content) read(p []byte) (n int, err error) {
	if c.plain == nil {
		if c.plain, err = Decompress(c.file); err != nil {
			return 0, err
		}
		if _, err := io.CopyN(io.Discard, c.plain, c.offset); err != nil {
			return 0, err
		}
	}
	return c.plain.Read(p)
}

func (c *content) Close() error {
	if c.plain == nil {
		return c.file.Close()
	}
	return errors.Join(c.plain.Close(), c.file.Close())
}
