package query

import (
	"cmp"
	"context"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

// A Lifetime says when the first of a contract's entries expires. Each ledger in it is a last live ledger.
type Lifetime struct {
	// Persistent is the soonest of its live persistent storage, instance, Wasm and token balances, and Temporary that of
	// its live temporary storage. Each is zero if there is no such entry.
	Persistent, Temporary uint32
	// Lapsed counts the persistent entries that have expired or been archived.
	Lapsed int64
}

// Lifetime reads all of a contract's entries. It gives ErrNoContract if there are none.
func (l Local) Lifetime(ctx context.Context, contract xdr.ContractId) (life Lifetime, err error) {
	err = l.eachNeeded(ctx, []xdr.ContractId{contract}, nil, whileSearching(ctx, nil), func(item store.RawItem) error {
		life.add(item)
		return nil
	})
	return life, err
}

func (life *Lifetime) add(item store.RawItem) {
	switch temporary := IsTemporary(item.Entry); {
	case item.Status == store.Live && temporary:
		life.Temporary = min(cmp.Or(life.Temporary, item.LiveUntil), item.LiveUntil)
	case item.Status == store.Live:
		life.Persistent = min(cmp.Or(life.Persistent, item.LiveUntil), item.LiveUntil)
	case !temporary:
		life.Lapsed++
	}
}
