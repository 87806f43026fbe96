package writer

// This file keeps the manifest's record of how far validators vouch for the ledgers, and keeps readers from the others.

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// chooseValidators stores the choice in the options, before anyone else sees the current version.
func (w *Writer) chooseValidators() error {
	v := w.current
	choice := *cmp.Or(w.storage.Validators, &v.Trust.Choice)
	if choice.List != nil && v.Passphrase == "" {
		return errors.New("validators sign a network's passphrase, and the store's archive named none; import again with the network's name")
	}
	next := v.Trust.Choosing(choice, v.Passphrase, v.Ledger())
	if reflect.DeepEqual(next, v.Trust) {
		return nil
	}
	if v.Trust = next; v.Ledger() == 0 {
		return nil // a genesis saves it with its first ledger
	}
	return w.storage.Save(nil, v, 0)
}

// Trust returns the record of the last committed ledger, even after Close.
func (w *Writer) Trust() *trust.State { return w.trust.Load() }

// Passphrase returns that of the store's network.
func (w *Writer) Passphrase() string { return w.passphrase }

// Validators returns the list in use, or nil.
func (w *Writer) Validators() *trust.List { return w.validators }

// Confirms reports whether validators are asked about the ledgers of a protocol.
func (w *Writer) Confirms(version uint32) bool {
	return w.validators != nil && version >= protocol.SignedValues
}

// CheckReadable refuses a ledger from which no query may be answered now.
func (w *Writer) CheckReadable(ledger uint32) error {
	now := w.trust.Load()
	switch {
	case ledger > now.Confirmed && now.Suspicion != nil:
		return now.Err()
	case w.storage.ConfirmedOnly && !now.IsConfirmed(ledger):
		return fault.New(fault.ErrUnconfirmed, "validators have not confirmed ledger %d, and only confirmed ledgers are read", ledger)
	default:
		return nil
	}
}

// parse reads a ledger's meta, and hashes what validators sign if they are asked.
func (w *Writer) parse(ledger *parsedLedger, raw []byte) error {
	if err := ledger.Parse(raw); err != nil {
		return fault.New(fault.ErrBadMeta, "%w", err)
	}
	if ledger.claim = nil; w.Confirms(ledger.Header.Protocol()) {
		ledger.claim = trust.Examine(w.passphrase, ledger.Header, ledger.Digests(raw))
	}
	return nil
}

// trustWith returns the record with which a followed ledger joins the group. Its claim is counted later.
func (w *Writer) trustWith(ledger *parsedLedger, before *version.Version) trust.State {
	switch {
	case ledger.claim == nil:
		return before.Trust.Restarted()
	case ledger.confirmed:
		return before.Trust.Following(before.Ledger()).Confirming(ledger.Header.Ledger())
	default:
		w.group.claims = append(w.group.claims, ledger.claim)
		return before.Trust.Following(before.Ledger())
	}
}

// countClaims brings the group's record up to date. The longer that waits, the fewer signatures need checking.
func (w *Writer) countClaims() {
	if g := &w.group; len(g.claims) > 0 {
		g.last.Trust = g.last.Trust.Counting(w.validators, g.last.Ledger(), g.claims...)
		g.claims = nil
	}
}

// checkOverdue stops a follower whose newest ledger is too far past the last confirmation.
func (w *Writer) checkOverdue() error {
	last := w.group.last
	if len(w.group.claims) == 0 || !last.Trust.IsOverdue(last.Ledger()) {
		return nil
	}
	if w.countClaims(); !last.Trust.IsOverdue(last.Ledger()) {
		return nil
	}
	return w.doubt(last.Trust.Overdue(last.Ledger()), nil)
}

// doubt makes the unconfirmed ledgers suspect, and returns the follower's error. ahead, unless nil, has the signers of
// ledgers that were read and not applied. The caller has the turn.
func (w *Writer) doubt(reason error, ahead []trust.Signer) (stop error) {
	w.countClaims()
	next := w.tip().Trust
	if ahead != nil {
		next.Signers = ahead
	}
	next, stop = next.Doubting(w.validators, reason, w.tip().Ledger())
	if next.Suspicion == nil {
		return stop
	}
	next.Signers = nil // the reason names them
	return cmp.Or(w.setTrust(next), stop)
}

// setTrust changes the record of the newest ledger: with the group if there is one, and otherwise durably.
func (w *Writer) setTrust(next trust.State) error {
	if last := w.group.last; last != nil {
		last.Trust = next
		return nil
	}
	if err := w.amend(nil, func(v *version.Version) { v.Trust = next }); err != nil {
		return fmt.Errorf("saving the confirmation of ledger %d: %w", w.current.Ledger(), err)
	}
	w.announce(w.current.Ledger(), 0)
	return w.sweep()
}
