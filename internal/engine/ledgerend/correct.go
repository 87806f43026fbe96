package ledgerend

import (
	"bytes"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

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
