package main

import (
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
)

// reuse counts how many of the keys that each ledger writes were written shortly before.
type reuse struct {
	lastWritten                      map[string]int // the ledger, counted from 1
	ledgers, keys, inLast, inLastTen int
}

const reuseWindow = 10

func (r *reuse) addLedger(keys []string) {
	if r.ledgers++; r.lastWritten == nil {
		r.lastWritten = map[string]int{}
	}
	for _, key := range keys {
		age := r.ledgers - r.lastWritten[key]
		if r.lastWritten[key] = r.ledgers; age == 0 || r.ledgers <= reuseWindow {
			continue
		}
		if r.keys++; age <= reuseWindow {
			r.inLastTen++
		}
		if age == 1 {
			r.inLast++
		}
	}
}

func (r *reuse) addMeta(raw []byte) error {
	var ledger meta.Ledger
	var keys []string
	if err := ledger.Parse(raw); err != nil {
		return err
	}
	defer func() { r.addLedger(keys) }()
	return ledger.Net(func([]byte) ([]byte, error) { return nil, nil }, true, func(c meta.Change) error {
		keys = append(keys, string(c.Key))
		return nil
	})
}

func (r *reuse) String() string {
	keys := max(r.keys, 1)
	return fmt.Sprintf("a ledger writes %d keys, of which the ledger before wrote %d%%, and the last ten %d%%",
		r.keys/max(r.ledgers-reuseWindow, 1), 100*r.inLast/keys, 100*r.inLastTen/keys)
}
