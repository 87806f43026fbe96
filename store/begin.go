package store

import (
	"context"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// Begin opens the next ledger, whose number must be seq. Only one ledger is open or sealed at a time.
// End it with [Store.Seal] or its own Abort; a crash or Close drops it.
func (s *Store) Begin(seq uint32) (ledger *txn.Ledger, err error) {
	err = s.writing(context.Background(), func(context.Context) error {
		if err := s.checkIdle(); err != nil {
			return err
		}
		if last := s.head.Ledger(); seq != last+1 || seq == 0 {
			return fmt.Errorf("cannot begin ledger %d: the store is at ledger %d, so the next is %d", seq, last, uint64(last)+1)
		}
		if err := s.head.checkKnown(s.head.Protocol()); err != nil {
			return err
		}
		s.open = overlay.Open(s.acquireHead().view, seq, s.head.Protocol(), s.head.gaps)
		s.open.Describe(s.head.Passphrase, s.head.Indexes.Whole())
		ledger, s.upgradedTo = (*txn.Ledger)(s.open), 0
		return nil
	})
	return ledger, err
}

func (s *Store) checkIdle() error {
	switch next := s.head.Ledger() + 1; {
	case s.open != nil && !s.open.Ended():
		return fmt.Errorf("ledger %d is open; seal or abort it first", next)
	case s.sealed != nil:
		return fmt.Errorf("ledger %d is sealed; get it from Pending, and commit or abort it first", next)
	default:
		return nil
	}
}

// checkKnown keeps a node from closing a ledger under a protocol that this release does not know. A follower may try,
// because the header's hash tells it whether the result is right. A node has no such check.
func (h *head) checkKnown(next uint32) error {
	if newest := max(h.Protocol(), next); newest > protocol.Latest {
		return protocol.RefuseNewer(h.Ledger()+1, newest, "a node's own ledger has no hash to check a guess against")
	}
	return nil
}

// checkUpgrade refuses a next ledger of the given protocol if its hash could not be computed.
func (s *Store) checkUpgrade(next uint32) error {
	switch ledger, now := s.tip().Ledger()+1, s.tip().Protocol(); {
	case next < now:
		return fmt.Errorf("ledger %d cannot go back from protocol %d to protocol %d", ledger, now, next)
	case ledgerend.CorrectionsDue(s.tip().Passphrase, now, next) && s.corrections == nil:
		return fmt.Errorf("ledger %d upgrades the public network from protocol 23 to 24 and corrects archived entries, but %w; CAP-76 publishes it at %s",
			ledger, ledgerend.ErrNoCorrections, ledgerend.CorrectionsURL)
	default:
		return nil
	}
}
