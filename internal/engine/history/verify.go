package history

import (
	"context"
	"slices"
)

// Verify checks the chain of headers and each ledger's changes, from the last ledger back. With an error it still
// returns the oldest ledger that can be trusted: reading one needs only the records of the ledgers after it.
func (h History) Verify(ctx context.Context) (sound uint32, err error) {
	sound = h.Last.Ledger()
	if h.Oldest() == sound {
		return sound, nil
	}
	db, hash := h.View.DB(), h.Last.Hash
	// link reads a ledger's record, which must have the header that the ledger after it follows.
	link := func(ledger uint32) (ledgerRecord, error) {
		record, err := readLedger(h.View, ledger)
		if err != nil {
			return record, err
		}
		header, err := record.parse(db, ledger)
		// No chain of hashes reaches across a gap.
		if err == nil && header.Hash != hash && sound-ledger <= 1 {
			err = db.Damaged("its history has a header for ledger %d from another chain", ledger)
		}
		hash = header.Header.PreviousLedgerHash
		return record, err
	}
	record, err := link(sound)
	if err != nil {
		return sound, err
	}
	for _, p := range slices.Backward(slices.Collect(h.State.periods(h.State.Oldest, sound))) {
		sums, err := h.sumsOf(ctx, p)
		if err != nil {
			return sound, err
		}
		for sound >= p.first && sound > h.State.Oldest {
			sum, previous := sums[sound-p.first], sound-1
			if places, err := h.placesRecord(sound); err != nil {
				return sound, err
			} else if places != nil {
				sum += checksum(placesKey(sound), places)
			}
			if gap, crossed := h.GapBetween(previous, sound); crossed {
				sum, previous = sum+gap.checksum(), gap.After
			}
			if sum != record.sum {
				return sound, db.Damaged("its history of ledger %d has a missing, added or altered record", sound)
			}
			if record, err = link(previous); err != nil {
				return sound, err
			}
			sound = previous
		}
	}
	return sound, nil
}

// sumsOf adds up the checksums of a period's records, by ledger.
func (h History) sumsOf(ctx context.Context, p period) ([]uint64, error) {
	sums := make([]uint64, p.last-p.first+1)
	return sums, h.View.Each(appendPeriod(nil, p.first), func(key, value []byte) error {
		c, err := parseChange(h.View.DB(), key, value)
		if err != nil {
			return err
		}
		if c.ledger > h.Last.Ledger() {
			return nil // the view is ahead, as when a repair goes back
		}
		if c.ledger < p.first || c.ledger > p.last {
			return h.View.DB().Damaged("its history record %x is in the wrong period", key)
		}
		sums[c.ledger-p.first] += checksum(key, value)
		return context.Cause(ctx)
	})
}
