package store

import (
	"context"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/overlay"
	"github.com/ledgerstore/ledgerstore/internal/protocol"
	"github.com/ledgerstore/ledgerstore/txn"
)

const publicNetwork = "Public Global Stellar Network ; September 2015"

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
		if err := s.head.checkUpgrade(s.head.Protocol()); err != nil {
			return err
		}
		s.open = overlay.Open(s.acquireHead().view, seq, s.head.Protocol())
		ledger = (*txn.Ledger)(s.open)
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

// checkUpgrade refuses a next ledger of the given protocol if its hash could not be computed.
func (h *head) checkUpgrade(next uint32) error {
	ledger, now := h.Ledger()+1, h.Protocol()
	switch {
	case max(now, next) > protocol.Latest:
		return protocol.RefuseNewer(ledger, max(now, next))
	case next < now:
		return fmt.Errorf("ledger %d cannot go back from protocol %d to protocol %d", ledger, now, next)
	case h.Passphrase == publicNetwork && now == protocol.HotArchive && next > now:
		return fault.New(ErrUnsupported,
			"ledger %d upgrades the public network from protocol 23 to 24 and corrects archived entries from a table that only stellar-core has; "+
				"import a later checkpoint", ledger)
	default:
		return nil
	}
}
