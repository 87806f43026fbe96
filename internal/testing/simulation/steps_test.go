package simulation

import (
	"fmt"

	"github.com/ledgerstore/ledgerstore/store"
)

// A step is one thing that can happen to the subject.
type step struct {
	name   string
	weight int
	when   func(*simulation) bool // nil if it can fall anywhere, even inside a node's ledger
	take   func(*simulation)
}

var steps = []step{
	{"begin", 40, (*simulation).leads, (*simulation).begin},
	{"transaction", 25, (*simulation).isOpen, func(s *simulation) { s.transact(s.draft) }},
	{"prefetch", 6, (*simulation).isOpen, (*simulation).prefetch},
	{"stage", 6, (*simulation).isOpen, func(s *simulation) { s.stage(s.draft) }},
	{"seal", 20, (*simulation).isOpen, func(s *simulation) { s.seal(s.subject, s.draft) }},
	{"commit", 25, (*simulation).isSealed, (*simulation).commit},
	{"commit, cut by a power failure", 3, (*simulation).isSealed, (*simulation).commitAndCut},
	{"abort", 2, func(s *simulation) bool { return s.draft != nil }, (*simulation).abort},
	{"apply", 8, (*simulation).isIdle, (*simulation).apply},
	{"follow", 25, (*simulation).isIdle, (*simulation).follow},
	{"follow, cut by a power failure", 6, (*simulation).isIdle, (*simulation).followAndCut},
	{"jump", 3, (*simulation).isIdle, (*simulation).jump},
	{"follow a forger, and go back", 3, (*simulation).canMeetForger, (*simulation).meetForger},

	{"compact", 8, nil, (*simulation).compact},
	{"verify", 1, nil, func(s *simulation) { s.verify(s.subject) }},
	{"backup", 1, nil, (*simulation).backup},
	{"publish", 1, func(s *simulation) bool { return s.checkpoint() > 0 }, (*simulation).publish},
	{"publish the queued checkpoints", 1, func(s *simulation) bool { return s.unpublished > 0 }, (*simulation).publishQueue},
	{"save a record outside the ledger", 3, func(s *simulation) bool { return s.writesRecords }, (*simulation).saveRecord},
	{"add an index", 4, nil, (*simulation).addIndex},
	{"drop an index", 3, nil, (*simulation).dropIndex},
	{"change the window", 3, nil, (*simulation).changeWindow},
	{"listen to the feed", 8, nil, (*simulation).listen},
	{"open a snapshot", 3, func(s *simulation) bool { return len(s.readers) < 2 }, (*simulation).openSnapshot},
	{"close a snapshot", 1, func(s *simulation) bool { return len(s.readers) > 0 }, (*simulation).closeSnapshot},

	{"reopen", 1, nil, (*simulation).reopen},
	{"power cut", 1, nil, (*simulation).powerCut},
	{"repair", 1, nil, (*simulation).repair},
	{"lose a file and repair", 2, nil, (*simulation).loseFile},
	{"repair to the checkpoint", 2, func(s *simulation) bool { return s.checkpoint() > 0 }, (*simulation).goBack},
}

func (s *simulation) isIdle() bool   { return s.draft == nil }
func (s *simulation) isOpen() bool   { return s.draft != nil && s.draft.sealed == nil }
func (s *simulation) isSealed() bool { return s.draft != nil && s.draft.sealed != nil }

// leads reports whether the subject may close a ledger of its own, which it cannot while it is behind the network.
func (s *simulation) leads() bool { return s.isIdle() && s.at == s.tip().sequence }

func (s *simulation) takeStep() {
	var lots []*step
	for i, step := range steps {
		for range step.weight {
			if step.when == nil || step.when(s) {
				lots = append(lots, &steps[i])
			}
		}
	}
	step := pick(s, lots...)
	s.log = append(s.log, fmt.Sprintf("at %d: %s", s.at, step.name))
	if s.past.keep == (store.Retention{}) {
		s.historySince = s.at + 1
	}
	step.take(s)
}
