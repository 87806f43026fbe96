package version

// A protocol that this release does not know is tried under the newest rules that it does know. That is safe, because a
// ledger commits only if its hash matches. But no header covers the state size or a pending merge until much later, so
// the manifest records that those are guesses, and a release that knows the protocol computes them again.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
)

// WarnOfGuess warns, once for each protocol, that a ledger is being closed under one that is not known.
func (d *Directory) WarnOfGuess(header rawxdr.Header) {
	if header.Protocol() > max(protocol.Latest, d.warnedOf) {
		d.warnedOf = header.Protocol()
		d.Logger.Warn("this release does not know the ledger's protocol, so it tries the rules of its newest; every hash is still checked, but upgrade soon",
			"ledger", header.Ledger(), "protocol", header.Protocol(), "newestKnown", protocol.Latest)
	}
}

// BlameGuess blames the failure of a ledger at an unknown protocol on the rules, unless the store itself is the cause.
func BlameGuess(ctx context.Context, header rawxdr.Header, err error) error {
	if err == nil || header.Protocol() <= protocol.Latest || ctx.Err() != nil ||
		errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrFailed) || errors.As(err, new(*fs.PathError)) {
		return err
	}
	why := "the rules of older protocols do not give its hash"
	if !errors.Is(err, fault.ErrHashMismatch) {
		why = fmt.Sprintf("it does not close under the rules of older protocols (%v)", err)
	}
	return protocol.RefuseNewer(header.Ledger(), header.Protocol(), why)
}

// OutgrewGuess reports whether an older release guessed at a protocol that this one knows.
func (v *Version) OutgrewGuess() bool { return v.Guessed && v.Protocol() <= protocol.Latest }

// RedoGuesses forgets the pending merges' results and measures the state again, in a version that nobody else sees yet.
// The record of the guess goes last, so after a crash the next open starts over.
func (s *Storage) RedoGuesses(v *Version) (err error) {
	if err := s.RestartMerges(v, needsShadows); err != nil {
		return err
	}
	if err := s.Save(nil, v, 0); err != nil {
		return err
	}
	if err := s.Files.Sweep(HashesOf(v.NamedFiles()), nil); err != nil {
		return err
	}
	if v.Sizes, err = ledgerend.Measure(v.View); err != nil {
		return err
	}
	v.Guessed = false
	return s.Save(nil, v, 0)
}
