package ledgerend

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
)

// This file applies the table of CAP-76. In protocol 23 a bug archived 478 of the public network's entries with
// stale values, and the ledger that upgraded that network to protocol 24 put the right values into the hot archive.
// Neither the meta nor the state tells what they are.

// CorrectionsURL is where the table is published.
const CorrectionsURL = "https://raw.githubusercontent.com/stellar/stellar-protocol/master/contents/cap-0076/corrupted_hot_archive_entries.csv"

// MaxCorrectionsSize is a few times the table's size, which leaves room for any encoding.
const MaxCorrectionsSize = 4 << 20

const (
	publishedSHA256 = "e842e34e4178a4ef6a6df3b29e6c5d6e33cbb4a7892bc6f36a781815459cd91b"
	publicNetwork   = "Public Global Stellar Network ; September 2015"

	correctColumn, staleColumn = 1, 2
)

// ErrNoCorrections is the error of the ledger that needs the table when none was given. It is also ErrUnsupported.
var ErrNoCorrections = fault.New(fault.ErrUnsupported, "the table of corrections was not given")

// A Correction replaces one archived entry.
type Correction struct {
	Key            []byte // ordered
	Stale, Correct []byte
}

// CorrectionsDue reports whether a ledger that takes a network from one protocol to another makes the corrections.
func CorrectionsDue(passphrase string, before, after uint32) bool {
	return passphrase == publicNetwork && before == protocol.HotArchive && after > before
}

// ParseCorrections reads the table, unless text is nil. It gives ErrHashMismatch unless the rows are the published ones.
// It hashes the rows and not the file, so other line endings, quoting or encoding do no harm.
func ParseCorrections(text []byte) ([]Correction, error) {
	if text == nil {
		return nil, nil
	}
	rows, err := csv.NewReader(transform.NewReader(io.LimitReader(bytes.NewReader(text), MaxCorrectionsSize), unicode.BOMOverride(transform.Nop))).ReadAll()
	if syntax := new(csv.ParseError); errors.As(err, &syntax) {
		return nil, fault.New(fault.ErrHashMismatch, "the corrections are not CAP-76's table, which is published at %s: %w", CorrectionsURL, err)
	}
	sum := sha256.New()
	if err = errors.Join(err, csv.NewWriter(sum).WriteAll(rows)); err != nil {
		return nil, fmt.Errorf("reading the corrections: %w", err)
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != publishedSHA256 {
		return nil, fault.New(fault.ErrHashMismatch, "the corrections have the SHA-256 %s, but CAP-76's table has %s; it is published at %s",
			got, publishedSHA256, CorrectionsURL)
	}
	table := make([]Correction, len(rows)-1)
	for i, row := range rows[1:] {
		// The hash shows that these are the published rows, so decoding cannot fail.
		c := &table[i]
		c.Correct, _ = base64.StdEncoding.DecodeString(row[correctColumn])
		c.Stale, _ = base64.StdEncoding.DecodeString(row[staleColumn])
		c.Key, _ = ledgerkey.AppendEntryKey(nil, c.Correct)
	}
	return table, nil
}

// correct replaces each of CAP-76's stale entries that is still in the hot archive. It must run after eviction.
// stellar-core asserts that each such entry has the known stale value and is not live. If that is not so here, this
// history is not the public network's, and the error is ErrHashMismatch.
func (l Ledger) correct(evicted []evictedEntry) error {
	if !CorrectionsDue(l.Before.Passphrase, l.Before.Protocol(), l.Protocol) {
		return nil
	}
	for _, c := range l.Corrections {
		archived, err := l.View.Get(nil, kv.Archived, c.Key)
		if err != nil {
			return err
		}
		if archived == nil {
			continue
		}
		live, err := l.Run.Get(c.Key)
		if err != nil {
			return err
		}
		isEvicted := slices.ContainsFunc(evicted, func(e evictedEntry) bool { return bytes.Equal(e.Key, c.Key) })
		if live != nil || isEvicted || !bytes.Equal(archived, c.Stale) {
			return fault.New(fault.ErrHashMismatch, "%s is not archived with the stale value that CAP-76 corrects, so this is not the public network's history",
				ledgerkey.Describe(c.Key))
		}
		if err := l.Run.Archive(c.Key, c.Correct); err != nil {
			return err
		}
	}
	return nil
}
