package writer

import (
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// A phase is how far the writer is with the next ledger.
type phase uint8

const (
	idle      phase = iota
	open            // a node is running transactions
	sealed          // a node's ledger has its hash, and waits for its header
	gathering       // ledgers have matched their headers and are not durable yet; this never outlasts the turn
	failed          // a write has failed, and only Close is left
)

// A move is a change of phase that is allowed. Any phase can also turn into failed. Upkeep, such as an index step or a
// compaction, is no move: it takes the turn and leaves the phase as it is.
type move struct{ from, to phase }

// The moves. docs/architecture.md shows the same table.
var (
	begin  = move{idle, open}
	drop   = move{open, idle}
	seal   = move{open, sealed}
	abort  = move{sealed, idle}
	accept = move{sealed, gathering}
	follow = move{idle, gathering}
	commit = move{gathering, idle}
)

// A state is a phase with the ledger that it concerns. Only take changes the phase.
type state struct {
	phase phase

	ledger     *overlay.Ledger // while open
	upgradedTo uint32          // while open: the protocol that Upgrade last gave the ledger, or zero
	sealed     *Sealed         // while sealed
}

// phase catches up with the two moves that happen outside the turn: a node drops its ledger, or background work fails.
func (w *Writer) phase() phase {
	switch {
	case w.storage.Latch.Err() != nil:
		w.state.phase = failed
	case w.state.phase == open && w.state.ledger.Ended():
		w.take(drop, state{})
	}
	return w.state.phase
}

// check refuses a move that does not start from the present phase.
func (w *Writer) check(m move) error {
	switch now, next := w.phase(), w.current.Ledger()+1; now {
	case m.from:
		if now == idle {
			return w.current.Trust.Err() // nothing is built on a suspect ledger
		}
		return nil
	case failed:
		return w.storage.Latch.Err()
	case open:
		return fmt.Errorf("ledger %d is open; seal or abort it first", next)
	case sealed:
		return fmt.Errorf("ledger %d is sealed; get it from Pending, and commit or abort it first", next)
	default:
		return fault.New(fault.ErrClosed, "no ledger is open or sealed; begin ledger %d first", next)
	}
}

// take makes a move that check has allowed.
func (w *Writer) take(m move, next state) {
	next.phase = m.to
	w.state = next
}
