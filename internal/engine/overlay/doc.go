// Package overlay keeps an open ledger's changes, as raw XDR, in a stack of layers. Each is an indexed Pebble batch:
//
//	savepoint -> transaction -> cluster -> ledger -> the committed state
//
// A read takes the first layer that has the key. Committing applies a batch to the one below, and rolling back drops it.
// Values are bucket records, so the ledger's batch is already the sorted run that level 0 merges.
//
// Packages txn and ttlstore give these types their public form. Every rule about TTLs and bumps is in ttl.go. A "key"
// is an ordered key of package ledgerkey, a "raw key" is a LedgerKey's XDR, and a "spaced key" starts with its kv.Space.
package overlay
