package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// maxStreamAhead is enough to keep the store busy, since a stream has no round trips to hide.
const maxStreamAhead = 4 << 20

// stream is a series of record-marked metas, in the file that the location names or on standard input.
type stream struct{ *opened }

func (s *stream) name() string {
	if s.tree == nil {
		return "standard input"
	}
	return s.tree.String()
}

// openStream accepts a URL whose content starts as a stream or a single ledger does.
func openStream(ctx context.Context, source *opened) (kind, error) {
	s := &stream{source}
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
		return nil, fault.New(errOtherKind, "not a stream file: %w", err)
	}
	return s, nil
}

// read calls use with the stream's decompressed content.
func (s *stream) read(ctx context.Context, use func(io.Reader) error) error {
	input := s.Stdin
	if s.tree != nil {
		file, err := s.tree.Open(ctx, transfer.Self)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	content, err := record.Decompress(input)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func (s *stream) fill(ctx context.Context, from uint32, out *feed) error {
	// A file that is replaced is read from its start again. The store skips the ledgers that it has.
	err := record.Restarting(func() error {
		return s.read(ctx, func(content io.Reader) error { return s.scan(content, from, out) })
	})
	if err != nil {
		return fmt.Errorf("%s: %w", s.name(), err)
	}
	return nil
}

func (s *stream) scan(content io.Reader, from uint32, out *feed) error {
	records, err := asRecords(content)
	if err != nil {
		return err
	}
	scanner := record.NewScanner(records, record.MaxMetaSize)
	defer scanner.Release()
	scanner.CheckStart = func(start []byte) error { return checkStart(start, ledgerOf(start)) }
	for first := true; ; first = false {
		next, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		meta := next[record.MarkSize:]
		if first {
			if err := s.checkFirst(meta, from); err != nil {
				return err
			}
		}
		if err := out.put(meta); err != nil {
			return err
		}
	}
}

// checkFirst looks at a stream's first ledger. Where the stream and the store meet, the store compares hashes, which is
// better evidence. Otherwise another network's stream would pass for a gap, or for one that has nothing new.
func (s *stream) checkFirst(meta []byte, from uint32) error {
	header, err := headerOf(meta)
	if err != nil || header.Ledger() == from {
		return nil // the store reports a header that cannot be read
	}
	first := header.Ledger()
	switch err := s.checkNetwork("the stream", networkOf(header)); {
	case err != nil && first < from:
		s.Logger.Warn("the stream is of another network", "error", err)
	case err != nil:
		return err
	case from > 0 && first > max(from, firstLedger):
		gone := &GoneError{s.name(), from, first, archive.Checkpoint(first - 1)}
		return fault.New(gone, "gap before ledger %d: the store is at ledger %d and needs ledger %d next", first, from-1, from)
	}
	return nil
}
