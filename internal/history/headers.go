package history

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/record"
	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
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

// ReadHeaders returns a header file's entries up to and including the given ledger, checked as a chain.
func ReadHeaders(r io.Reader, ledger uint32) (chain []xdrcodec.Header, err error) {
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
		var entry xdrcodec.Header
		if err == nil {
			entry, err = xdrcodec.ParseHeader(raw[record.MarkSize:])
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
	return nil, fmt.Errorf("it has no header for ledger %d", ledger)
}

// WriteHeaders writes a gzipped header file.
func WriteHeaders(w io.Writer, chain []xdrcodec.Header) error {
	zipped := gzip.NewWriter(w)
	for _, entry := range chain {
		if _, err := zipped.Write(record.Append(nil, entry.Raw())); err != nil {
			return err
		}
	}
	return zipped.Close()
}
