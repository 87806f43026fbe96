package history

import (
	"crypto/sha256"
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

// HashHeader returns a header with its hash.
func HashHeader(header xdr.LedgerHeader) (xdr.LedgerHeaderHistoryEntry, error) {
	raw, err := xdrcodec.Append(nil, &header)
	if err != nil {
		return xdr.LedgerHeaderHistoryEntry{}, err
	}
	// Decoding checks the bounds that encoding does not, and parts the result from the caller's slices.
	entry := xdr.LedgerHeaderHistoryEntry{Hash: sha256.Sum256(raw)}
	return entry, xdrcodec.Decode(raw, &entry.Header)
}

// CheckHeader gives ErrHashMismatch unless the entry's hash is that of its header.
func CheckHeader(entry xdr.LedgerHeaderHistoryEntry) error {
	hashed, err := HashHeader(entry.Header)
	if err == nil && hashed.Hash != entry.Hash {
		err = fault.New(fault.ErrHashMismatch, "the header of ledger %d hashes to %x but claims %x; its source is damaged",
			entry.Header.LedgerSeq, hashed.Hash, entry.Hash)
	}
	return err
}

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
func ReadHeaders(r io.Reader, ledger uint32) (chain []xdr.LedgerHeaderHistoryEntry, err error) {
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
		var entry xdr.LedgerHeaderHistoryEntry
		if err == nil {
			err = xdrcodec.Decode(raw[record.MarkSize:], &entry)
		}
		if err == nil {
			err = CheckHeader(entry)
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
func WriteHeaders(w io.Writer, chain []xdr.LedgerHeaderHistoryEntry) error {
	zipped := gzip.NewWriter(w)
	for _, entry := range chain {
		if err := xdr.MarshalFramed(zipped, entry); err != nil {
			return err
		}
	}
	return zipped.Close()
}
