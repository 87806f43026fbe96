package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// A stream is opened, read and decompressed on a goroutine of its own, since none of those
// can be interrupted on stdin or a FIFO. Bytes cross over a chunk at a time, not a ledger at a time.
const (
	chunkSize   = 256 << 10
	chunksAhead = 16
)

// stream is a series of record-marked metas.
type stream struct {
	name    string
	open    func(context.Context) (io.ReadCloser, error)
	close   func() error
	options Options
}

func stdinStream(o Options) (Source, error) {
	if o.Stdin == nil {
		return nil, errors.New("there is no standard input to read ledgers from")
	}
	return &stream{
		name:    "standard input",
		open:    func(context.Context) (io.ReadCloser, error) { return io.NopCloser(o.Stdin), nil },
		close:   func() error { return nil },
		options: o,
	}, nil
}

func fileStream(tree *remote.Tree, o Options) *stream {
	return &stream{
		name:    tree.String(),
		open:    func(ctx context.Context) (io.ReadCloser, error) { return tree.Open(ctx, remote.Self) },
		close:   tree.Close,
		options: o,
	}
}

// openStream accepts a URL whose content starts as a stream or a single ledger does.
func openStream(ctx context.Context, tree *remote.Tree, o Options) (Source, error) {
	s := fileStream(tree, o)
	err := s.read(ctx, func(content io.Reader) error {
		buffered := bufio.NewReader(content)
		if _, err := buffered.Peek(1); err != nil {
			return err
		}
		form, err := formOf(buffered)
		if err == nil && form == unknownForm {
			err = errors.New("it does not start with a record mark")
		}
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, otherKind{fmt.Errorf("not a stream file: %w", err)}
	}
	return s, nil
}

// read calls use with the stream's decompressed content.
func (s *stream) read(ctx context.Context, use func(io.Reader) error) error {
	file, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := record.Decompress(file)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func (s *stream) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return ledgers(ctx, func(ctx context.Context, emit func(xdr.LedgerCloseMetaView) error) error {
		// A file that is replaced is read from its start again. The store skips the ledgers that it has.
		return record.Restarting(func() error { return s.scan(ctx, from, emit) })
	})
}

func (s *stream) scan(ctx context.Context, from uint32, emit func(xdr.LedgerCloseMetaView) error) error {
	records, err := asRecords(s.readAhead(ctx))
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	scanner := record.NewScanner(records, record.MaxMetaSize)
	for first := true; ; first = false {
		next, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		meta := next[record.MarkSize:]
		if first {
			if err := s.checkNetwork(meta, from); err != nil {
				return err
			}
		}
		if err := emit(meta); err != nil {
			return err
		}
	}
}

// checkNetwork looks at a stream's first ledger. Where the two meet the store compares hashes, which is
// better evidence. Otherwise another network's stream would pass for a gap, or for one that has nothing new.
func (s *stream) checkNetwork(meta []byte, from uint32) error {
	header, err := headerOf(meta)
	if err != nil || header.Ledger() == from {
		return nil // the store reports a header that cannot be read
	}
	err = s.options.checkNetwork(s.name, networkOf(header))
	if err != nil && header.Ledger() < from {
		s.options.Logger.Warn("the stream is of another network", "error", err)
		return nil
	}
	return err
}

func (s *stream) Close() error { return s.close() }

func (s *stream) readAhead(ctx context.Context) io.Reader {
	chunks := startFeed(ctx, chunksAhead, func(emit func([]byte) error) error {
		return s.read(ctx, func(content io.Reader) error {
			// A buffer is free again once the queue, and the consumer's hand, have turned over.
			var buffers [chunksAhead + 2][]byte
			for i := 0; ; i = (i + 1) % len(buffers) {
				if buffers[i] == nil {
					buffers[i] = make([]byte, chunkSize)
				}
				n, readErr := content.Read(buffers[i])
				if err := emit(buffers[i][:n]); err != nil {
					return err
				}
				if readErr != nil {
					return readErr
				}
			}
		})
	})
	return &chunkReader{chunks: chunks}
}

type chunkReader struct {
	chunks *feed[[]byte]
	rest   []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		chunk, err := r.chunks.next()
		if err != nil {
			return 0, err
		}
		r.rest = chunk
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
