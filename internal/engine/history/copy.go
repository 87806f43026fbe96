package history

import "encoding/binary"

// CopyChanges gives add the records of kv.PastEntry that the kept ledgers need, in key order and without their space.
// The view may hold those of earlier and of later ledgers too.
func (h History) CopyChanges(add func(key, value []byte) error) error {
	oldest, last := h.State.Oldest, h.Last.Ledger()
	for p := range h.State.periods(oldest, last) {
		err := h.View.Each(appendPeriod(nil, p.first), func(key, value []byte) error {
			if ledger := binary.BigEndian.Uint32(key[len(key)-ledgerSize:]); ledger <= oldest || ledger > last {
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

// CopyLedgers is CopyChanges for kv.PastLedger.
func (h History) CopyLedgers(add func(key, value []byte) error) error {
	for ledger := h.State.Oldest; ledger <= h.Last.Ledger(); ledger++ {
		err := h.View.Each(ledgerKey(ledger), func(key, value []byte) error { return add(key[1:], value) })
		if err != nil {
			return err
		}
	}
	return nil
}
