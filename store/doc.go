// Package store keeps a Stellar ledger's state durably, with the bucket lists whose hash is in each ledger header.
//
// [Import] or [Genesis] creates a store and [Open] opens it again. A node closes a ledger with [Store.Begin],
// [Store.Seal] and [Sealed.Commit]; a follower does all three with [Store.Apply] or [Store.Follow].
// A [Snapshot] reads one ledger's state while later ones close. A store can also keep past ledgers
// ([Options.KeepHistory], [Store.SnapshotAt]) and indexes ([Store.AddIndex]).
//
// A ledger is durable when its commit returns. After a crash the store is at that ledger or a later one, never
// between two, and a ledger whose hash differs from its header's is never committed.
//
// A Store is safe for concurrent use. Values that it returns belong to the caller unless a method says otherwise.
// Any call that reads or writes can give [ErrClosed], [ErrFailed] or [ErrCorrupt].
package store
