package simulation

// The model of confirmation, and the step that meets a forger.

import (
	"errors"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/store"
)

// A confirmation is the model of what validators have said of the subject's ledgers.
type confirmation struct {
	on        bool
	confirmed uint32
	// own is the last ledger that the subject did not follow, and heardFrom the last whose signer it has forgotten.
	own, heardFrom uint32
}

// hear counts the signers of the followed ledgers, from the last one back, until there are four organisations.
func (c *confirmation) hear(chain []*ledger) {
	organisations := map[int]bool{}
	for _, l := range slices.Backward(chain[c.heardFrom+1:]) {
		if l.signer < signers.Listed {
			organisations[l.signer%signers.Organisations] = true
		}
		if c.on && len(organisations) == 4 {
			c.confirmed = max(c.confirmed, l.sequence-1)
			return
		}
	}
}

// safeCheckpoint returns the last checkpoint that rests on no source's word, or zero.
func (s *simulation) safeCheckpoint() uint32 {
	for ledger := max(s.trust.confirmed, s.trust.own); ledger > 0; ledger-- {
		if _, passed := s.records[ledger]; passed && ledger%64 == 63 {
			return ledger
		}
	}
	return 0
}

func (s *simulation) canMeetForger() bool { return s.trust.on && s.isIdle() && s.safeCheckpoint() > 0 }

// meetForger follows ledgers that no listed validator has signed, up to one that contradicts them, and then goes back.
func (s *simulation) meetForger() {
	const dir = "/forger"
	s.check(s.disk.RemoveAll(dir))
	_, err := s.subject.Backup(s.Context(), dir)
	s.check(err)
	forger, err := store.Open(dir, s.options())
	s.check(err)
	count, closedAt := pick(s, 1, 3, 70), s.chain[s.at].closedAt
	forged := chaintest.Forge(s, forger, count+1, func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
		header.ScpValue.CloseTime = xdr.TimePoint(closedAt.Unix())
		if signer := signers.Listed; uint32(header.LedgerSeq) <= s.at+uint32(count) {
			signers.Sign(header, meta, chaintest.Passphrase, signer)
		} else {
			meta.TxSet.V1TxSet.PreviousLedgerHash[0]++
			signers.Sign(header, meta, chaintest.Passphrase, 0)
		}
	})
	s.check(errors.Join(forger.Close(), s.disk.RemoveAll(dir)))
	if _, err := s.subject.Follow(s.Context(), forged, store.FollowOptions{}); !errors.Is(err, store.ErrSuspect) {
		s.Fatalf("following a forger gives %v", err)
	}
	for _, r := range s.readers {
		if _, err := r.Lookup(sample.Key(chaintest.Forged)); errors.Is(err, store.ErrSuspect) != (r.Sequence() > s.trust.confirmed) {
			s.Fatalf("a snapshot of ledger %d gives %v, with ledger %d confirmed", r.Sequence(), err, s.trust.confirmed)
		}
	}

	// The forged ledgers have moved the window too.
	window, err := s.subject.History()
	s.check(err)
	s.past.keep, s.past.oldest = window.Keep, window.Oldest
	s.goBackTo(s.safeCheckpoint())
}
