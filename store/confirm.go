package store

import (
	"io"

	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// Validators are the keys whose signatures confirm a store's ledgers: see docs/trust.md. The zero value is the built-in
// list, which pubnet, testnet and futurenet have. On any other network it confirms nothing.
type Validators struct{ choice trust.Choice }

// NoValidators turns confirmation off, so that the store believes its source.
func NoValidators() Validators { return Validators{trust.Choice{Off: true}} }

// ReadValidators takes the PUBLIC_KEY and HOME_DOMAIN of each [[VALIDATORS]] table in a stellar-core configuration of
// at most 256 KiB. It refuses a table that lacks either, a bad or repeated key, and fewer than two keys.
func ReadValidators(config io.Reader) (Validators, error) {
	list, err := trust.ReadList(config)
	return Validators{trust.Choice{List: list}}, err
}

// A Confirmation says how far validators vouch for a store's ledgers.
type Confirmation struct {
	// Ledger is the newest confirmed one, or zero. Its hash covers all earlier ledgers, back to the last jump.
	Ledger uint32
	// Validators is the number of keys in the list that the store uses, and zero if it has none.
	Validators int
	// Suspect is nil unless a follower has stopped because validators did not vouch for its source. It is then the
	// ErrSuspect that reading any ledger after Ledger gives.
	Suspect error
}

// Confirmation returns what is durably known of the last committed ledger. It works after Close too.
func (s *Store) Confirmation() Confirmation {
	state := s.writer().Trust()
	c := Confirmation{Ledger: state.Confirmed, Suspect: state.Err()}
	if list := s.writer().Validators(); list != nil {
		c.Validators = len(list.Validators)
	}
	return c
}
