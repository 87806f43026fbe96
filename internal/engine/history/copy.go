package history

import (
	"context"
	"encoding/binary"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// CopyTo durably gives the kept ledgers to a new database, which has the entries of the last one.
func (s Salvage) CopyTo(ctx context.Context, db *kv.DB) error {
	if err := db.Replace(ctx, kv.Load{Space: kv.PastEntry, Produce: s.eachChange}); err != nil {
		return err
	}
	if err := db.Replace(ctx, kv.Load{Space: kv.PastLedger, Produce: s.eachLedger}); err != nil || s.NewGap == (Gap{}) {
		return err
	}
	return s.fillGap(ctx, db)
}

// copies reports whether a ledger's records are wanted. The view may hold those of earlier, later and lost ledgers too.
func (s Salvage) copies(ledger uint32) bool {
	return ledger >= s.State.Oldest && ledger <= s.Last.Ledger() && ledger == s.keptBy(ledger) && ledger != s.NewGap.Until
}

func (s Salvage) eachChange(add func(key, value []byte) error) error {
	for p := range s.State.periods(s.State.Oldest, s.Last.Ledger()) {
		err := s.View.Each(appendPeriod(nil, p.first), func(key, value []byte) error {
			if ledger := binary.BigEndian.Uint32(key[len(key)-ledgerSize:]); ledger == s.State.Oldest || !s.copies(ledger) {
				return nil
			}
			return add(key[1:], value)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Salvage) eachLedger(add func(key, value []byte) error) error {
	for ledger := s.State.Oldest; ledger <= s.Last.Ledger(); ledger++ {
		if !s.copies(ledger) {
			continue
		}
		if err := s.View.Each(ledgerKey(ledger), func(key, value []byte) error { return add(key[1:], value) }); err != nil {
			return err
		}
	}
	return nil
}
