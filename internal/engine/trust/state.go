package trust

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// Limit is how many ledgers a follower goes without a confirmation. Real networks need fewer than ten.
const Limit = 128

// maxStrangers bounds the signers that are remembered only to be named in an error.
const maxStrangers = 8

// A State is the manifest's record of how far validators vouch for the chain. Its methods return changed copies.
type State struct {
	Choice
	// Confirmed is the newest confirmed ledger, or zero.
	Confirmed uint32 `json:"confirmed,omitempty"`
	// CutOff are the ledgers that were unconfirmed when the store jumped. No later confirmation reaches them.
	CutOff []Span `json:"cutOff,omitempty"`
	// Base is the newest ledger that was not taken from a source under the list: it was imported, or a node closed it.
	// Zero stands for the last ledger.
	Base uint32 `json:"base,omitempty"`
	// Chosen is the last ledger at the time when the list changed or the store jumped. The Limit counts anew from there.
	Chosen uint32 `json:"chosen,omitempty"`
	// Signers are those that were seen after Confirmed, newest first.
	Signers []Signer `json:"signers,omitempty"`
	// Suspicion, unless nil, puts every ledger after Confirmed in doubt.
	Suspicion *Suspicion `json:"suspicion,omitempty"`
}

// A Span is the ledgers from First to Last.
type Span struct {
	First uint32 `json:"first"`
	Last  uint32 `json:"last"`
}

// A Signer is a key that a header names, with the newest ledger that it spoke for.
type Signer struct {
	Key     Key    `json:"key"`
	Ledger  uint32 `json:"ledger"`
	Vouches bool   `json:"vouches,omitempty"`
}

// A Suspicion is the reason why a follower has stopped.
type Suspicion struct {
	Reason string `json:"reason"`
	// List is the digest of the list under which it arose.
	List string `json:"list"`
}

// IsCutOff reports whether a ledger is one of CutOff.
func (s State) IsCutOff(ledger uint32) bool {
	return slices.ContainsFunc(s.CutOff, func(span Span) bool { return span.First <= ledger && ledger <= span.Last })
}

// IsConfirmed reports whether validators vouch for a ledger.
func (s State) IsConfirmed(ledger uint32) bool { return ledger <= s.Confirmed && !s.IsCutOff(ledger) }

// Settled returns the newest ledger that does not rest on a source's word.
func (s State) Settled(last uint32) uint32 { return max(s.Confirmed, cmp.Or(s.Base, last)) }

// Signed returns the newest ledger that is settled, or that any listed validator proposed.
func (s State) Signed(last uint32) uint32 {
	newest := s.Settled(last)
	if i := slices.IndexFunc(s.Signers, func(signer Signer) bool { return signer.Vouches }); i >= 0 {
		newest = max(newest, s.Signers[i].Ledger+1)
	}
	return newest
}

// Following returns the state in which ledgers after last come from a source.
func (s State) Following(last uint32) State {
	s.Base = cmp.Or(s.Base, last)
	return s
}

// Restarted returns the state of a ledger that came from no source, and so starts the count anew.
func (s State) Restarted() State {
	return State{Choice: s.Choice, Confirmed: s.Confirmed, CutOff: s.CutOff}
}

// JumpingTo returns the state of a checkpoint after last. The store keeps its settled checkpoint until that one is
// confirmed, since the archive may be false.
func (s State) JumpingTo(checkpoint, last uint32, passphrase string) State {
	next := s.Restarted()
	if last > s.Confirmed {
		next.CutOff = append(s.cutOffBefore(s.Confirmed+1), Span{s.Confirmed + 1, last})
	}
	if s.For(passphrase) != nil {
		next.Base, next.Chosen = cmp.Or(s.Base, last), checkpoint
	}
	return next
}

func (s State) cutOffBefore(ledger uint32) (spans []Span) {
	for _, span := range s.CutOff {
		if span.Last < ledger {
			spans = append(spans, span)
		}
	}
	return spans
}

// Confirming returns the state in which a ledger is confirmed.
func (s State) Confirming(ledger uint32) State {
	s.Confirmed = max(s.Confirmed, ledger)
	s.Signers = slices.DeleteFunc(slices.Clone(s.Signers), func(signer Signer) bool { return signer.Ledger <= s.Confirmed })
	return s
}

// BackAt returns the state of a store that has given up the ledgers after one.
func (s State) BackAt(ledger uint32) State {
	return State{Choice: s.Choice, Confirmed: min(s.Confirmed, ledger), CutOff: s.cutOffBefore(ledger), Base: min(s.Base, ledger), Chosen: min(s.Chosen, ledger)}
}

// Choosing returns the state under a choice of validators. Another list lifts a suspicion, even if it is a newer
// release's built-in one.
func (s State) Choosing(choice Choice, passphrase string, last uint32) State {
	before := s.For(passphrase).digest()
	if s.Suspicion != nil {
		before = s.Suspicion.List
	}
	switch s.Choice = choice; choice.For(passphrase).digest() {
	case before:
		return s
	case "":
		return s.Restarted()
	default:
		return State{Choice: choice, Confirmed: s.Confirmed, CutOff: s.CutOff, Base: s.Base, Chosen: last}
	}
}

// Counting returns the state after the claims of consecutive ledgers, each of which follows the one before. They count
// for no ledger past upTo. It goes from the newest back, and checks no signature that could change nothing.
func (s State) Counting(list *List, upTo uint32, claims ...*Claim) State {
	s.Signers = slices.Clone(s.Signers)
	for _, c := range slices.Backward(claims) {
		seen := Signer{Key: c.signer, Ledger: min(c.header.Ledger()-1, upTo)}
		covers := func(other Signer) bool { return other.Key == seen.Key && other.Vouches && other.Ledger >= seen.Ledger }
		if seen.Ledger <= s.Confirmed || seen.Key == (Key{}) || slices.ContainsFunc(s.Signers, covers) {
			continue
		}
		if c.digests.Parent == c.header.Header.PreviousLedgerHash {
			_, seen.Vouches = c.Voucher(list)
		}
		s.Signers = withSigner(s.Signers, seen)
		s = s.Confirming(list.confirmedBy(s.Signers))
	}
	return s
}

// withSigner keeps each key once as a voucher and once as a stranger, with its newest ledger.
func withSigner(signers []Signer, seen Signer) (kept []Signer) {
	signers = append(signers, seen)
	slices.SortStableFunc(signers, func(a, b Signer) int { return cmp.Compare(b.Ledger, a.Ledger) })
	strangers := 0
	for _, signer := range signers {
		if slices.ContainsFunc(kept, func(newer Signer) bool { return newer.Key == signer.Key && newer.Vouches == signer.Vouches }) {
			continue
		}
		if !signer.Vouches {
			strangers++
		}
		if signer.Vouches || strangers <= maxStrangers {
			kept = append(kept, signer)
		}
	}
	return kept
}

// confirmedBy returns the newest ledger that enough of the signers vouch for, or zero.
func (l *List) confirmedBy(newestFirst []Signer) uint32 {
	keys, organisations := 0, map[string]bool{}
	for _, signer := range newestFirst {
		if organisation := l.organisationOf(signer.Key); signer.Vouches && organisation != "" {
			keys, organisations[organisation] = keys+1, true
		}
		if keys >= leastKeys && len(organisations) >= l.Needed {
			return signer.Ledger
		}
	}
	return 0
}

// IsOverdue reports whether a ledger is as far past the last confirmation as a follower may go.
func (s State) IsOverdue(ledger uint32) bool {
	return ledger-max(s.Confirmed, s.Base, s.Chosen) >= Limit
}

// Overdue returns the ErrUnvouched of a ledger that IsOverdue.
func (s State) Overdue(ledger uint32) error {
	return fault.New(fault.ErrUnvouched, "validators have confirmed none of the %d ledgers up to ledger %d", Limit, ledger)
}

// Doubting returns the state after a follower has stopped for a reason, and the error that it gives. If the store's last
// ledger is confirmed, none is suspect.
func (s State) Doubting(list *List, reason error, last uint32) (State, error) {
	stop := s.Explain(list, reason)
	if last <= s.Confirmed {
		return s, stop
	}
	s.Suspicion = &Suspicion{Reason: stop.Error(), List: list.digest()}
	return s, s.Err()
}

// Explain adds the signers and the possible causes to the reason why a follower stops.
func (s State) Explain(list *List, reason error) error {
	return fmt.Errorf("%w\n%s\nEither the source is false, or the list of validators is outdated", reason, s.describeSigners(list))
}

func (s State) describeSigners(list *List) string {
	if len(s.Signers) == 0 {
		return "No unconfirmed ledger before that has a signer."
	}
	var text strings.Builder
	fmt.Fprintf(&text, "A confirmation takes %d keys or more, of %d listed organisations or more. The unconfirmed ledgers have these signers:", leastKeys, list.Needed)
	for _, signer := range s.Signers {
		standing := list.organisationOf(signer.Key)
		switch {
		case standing == "":
			standing = "not listed"
		case !signer.Vouches:
			standing += ", but with a false signature or transaction set"
		}
		fmt.Fprintf(&text, "\n  %v (%s)", signer.Key, standing)
	}
	return text.String()
}

// Err returns ErrSuspect if there is a suspicion.
func (s State) Err() error {
	switch {
	case s.Suspicion == nil:
		return nil
	case s.Confirmed == 0:
		return fault.New(fault.ErrSuspect, "the store's ledgers are suspect: %s", s.Suspicion.Reason)
	default:
		return fault.New(fault.ErrSuspect, "the ledgers after %d are suspect: %s", s.Confirmed, s.Suspicion.Reason)
	}
}
