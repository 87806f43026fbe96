package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

const maxHeaderSize = 4 << 10

// AdvanceSkipList updates a header's skip list, which it has copied from the ledger before, as stellar-core does.
//
// The skip list holds four old bucket list hashes. Every 50th ledger puts its own hash in slot 0. At ledger 50 plus each
// multiple of 5,000, the old slot 0 moves to slot 1. Slot 2 is filled in the same way at ledger 5,050 plus each multiple
// of 50,000, and slot 3 at ledger 55,050 plus each multiple of 500,000.
func AdvanceSkipList(header *xdr.LedgerHeader) {
	carried, rest := header.BucketListHash, int64(header.LedgerSeq)
	for slot, period := range [...]int64{50, 5_000, 50_000, 500_000} {
		if rest <= 0 || rest%period != 0 {
			return
		}
		header.SkipList[slot], carried = carried, header.SkipList[slot]
		rest -= period
	}
}

// ErrNoHeader means that a header file ends before the ledger that is wanted.
var ErrNoHeader = errors.New("it has no header")

// FetchHeaders returns the headers of a ledger's checkpoint, oldest first, up to that ledger's own. Earlier ones may be
// missing.
//
// A local network's archive has a file for every 8 ledgers instead of every 64. Nothing in an archive says which kind it
// is, so both are tried.
func FetchHeaders(ctx context.Context, files Files, ledger uint32) ([]rawxdr.Header, error) {
	read := func(name string, last uint32) ([]rawxdr.Header, error) {
		return Fetch(ctx, files, name, func(r io.Reader) ([]rawxdr.Header, error) { return ReadHeaders(r, last) })
	}
	chain, err := read(HeadersPath(ledger), ledger)
	if local := headersPath(ledger | (localCheckpointSize - 1)); err != nil && local != HeadersPath(ledger) {
		var localErr error
		if chain, localErr = read(local, ledger); localErr == nil || errors.Is(err, ErrNoHeader) && !errors.Is(localErr, fs.ErrNotExist) {
			err = localErr
		}
	}
	if err != nil {
		return nil, err
	}
	// Only publishing uses the earlier headers, so an import does without those that it cannot get.
	for first := chain[0].Ledger(); first%localCheckpointSize == 0 && first%CheckpointSize != 0; first = chain[0].Ledger() {
		earlier, err := read(headersPath(first-1), first-1)
		if err != nil || earlier[len(earlier)-1].Hash != chain[0].Header.PreviousLedgerHash {
			break
		}
		chain = append(earlier, chain...)
	}
	return chain, nil
}

// ReadHeaders returns a header file's entries up to and including the given ledger. It checks each header's hash, and
// that each follows the one before.
func ReadHeaders(r io.Reader, ledger uint32) (chain []rawxdr.Header, err error) {
	plain, err := record.Decompress(r)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	scanner := record.NewScanner(plain, maxHeaderSize)
	defer scanner.Release()
	for range CheckpointSize {
		raw, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		var entry rawxdr.Header
		if err == nil {
			entry, err = protocol.ParseHeader(raw[record.MarkSize:])
		}
		if err == nil {
			err = entry.Check()
		}
		if err != nil {
			return nil, err
		}
		if n := len(chain); n > 0 && entry.Header.PreviousLedgerHash != chain[n-1].Hash {
			return nil, fault.New(fault.ErrHashMismatch, "the header of ledger %d does not follow the one before it", entry.Header.LedgerSeq)
		}
		if chain = append(chain, entry); uint32(entry.Header.LedgerSeq) == ledger {
			return chain, nil
		}
	}
	return nil, fmt.Errorf("%w for ledger %d", ErrNoHeader, ledger)
}

// WriteHeaders writes a gzipped header file.
func WriteHeaders(w io.Writer, chain []rawxdr.Header) error {
	zipped := gzip.NewWriter(w)
	for _, entry := range chain {
		if _, err := zipped.Write(record.Append(nil, entry.Raw())); err != nil {
			return err
		}
	}
	return zipped.Close()
}
