package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
)

// A protocol that this release does not know is tried under the newest rules that it does know. That is safe, because a
// ledger commits only if its hash matches. But no header covers the state size or a pending merge until much later, so
// the manifest records that those are guesses, and a release that knows the protocol computes them again.

// noteGuess warns, once for each protocol, that ledgers are being closed under one that is not known.
func (s *site) noteGuess(ledger, version uint32) {
	if version > max(protocol.Latest, s.warnedOf) {
		s.warnedOf = version
		s.options.Logger.Warn("this release does not know the ledger's protocol, so it tries the rules of its newest; every hash is still checked, but upgrade soon",
			"ledger", ledger, "protocol", version, "newestKnown", protocol.Latest)
	}
}

// failedGuess blames the failure of a ledger at an unknown protocol on the rules, unless the store itself is the cause.
func failedGuess(ctx context.Context, header rawxdr.Header, err error) error {
	if err == nil || header.Protocol() <= protocol.Latest || ctx.Err() != nil ||
		errors.Is(err, ErrCorrupt) || errors.Is(err, ErrFailed) || errors.As(err, new(*fs.PathError)) {
		return err
	}
	why := "the rules of older protocols do not give its hash"
	if !errors.Is(err, ErrHashMismatch) {
		why = fmt.Sprintf("it does not close under the rules of older protocols (%v)", err)
	}
	return protocol.RefuseNewer(header.Ledger(), header.Protocol(), why)
}

// outgrewGuess reports whether an older release guessed at a protocol that this one knows.
func (h *head) outgrewGuess() bool { return h.Guessed && h.Protocol() <= protocol.Latest }

// redoGuesses forgets the pending merges' results and measures the state again. The record of the guess goes last, so
// after a crash the next Open starts over.
func (e *engine) redoGuesses(h *head) (_ *head, err error) {
	m := *h.Manifest
	if err := m.Lists.Restart(e.buckets, m.Ledger(), func(_ xdr.Hash, needsShadows bool) bool { return needsShadows }); err != nil {
		return h, err
	}
	if h, err = e.amend(h, m); err != nil {
		return h, err
	}
	if err := e.buckets.Sweep(hashesOf(h.namedFiles()), nil); err != nil {
		return h, err
	}
	if m.Sizes, err = ledgerend.Measure(h.view); err != nil {
		return h, err
	}
	m.Guessed = false
	return e.amend(h, m)
}
