package archive

import (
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

// AdvanceSkipList turns the previous ledger's skip list into the header's own, as stellar-core does. A hash enters
// every 50th ledger, and moves on one slot at ledgers that are a whole number of that slot's period past the sum of the
// shorter periods.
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

var errNoHeader = errors.New("it has no header")

// FindHeaders returns a ledger's header, after those before it in its 64-ledger checkpoint that the archive has. An
// archive does not say how long its own checkpoints are, so both lengths are tried. read is ReadHeaders on a named file.
func FindHeaders(ledger uint32, read func(name string, ledger uint32) ([]rawxdr.Header, error)) ([]rawxdr.Header, error) {
	chain, err := read(HeadersPath(ledger), ledger)
	if local := headersPath(ledger | (localCheckpointSize - 1)); err != nil && local != HeadersPath(ledger) {
		var localErr error
		if chain, localErr = read(local, ledger); localErr == nil || errors.Is(err, errNoHeader) && !errors.Is(localErr, fs.ErrNotExist) {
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

// ReadHeaders returns a header file's entries up to and including the given ledger, checked as a chain.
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
	return nil, fmt.Errorf("%w for ledger %d", errNoHeader, ledger)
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
