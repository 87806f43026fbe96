// Package budget is the one table of how the memory setting is shared out.
package budget

// The least and the default setting, in bytes.
const (
	Least   = 16 << 20
	Default = 512 << 20
)

// A Share is one part in so many of the setting, up to a ceiling.
type Share struct{ oneIn, most int64 }

// Of returns the share's bytes.
func (s Share) Of(memory int64) int64 {
	if s.most == 0 {
		return memory / s.oneIn
	}
	return min(memory/s.oneIn, s.most)
}

// The shares. What they leave over is room for garbage, and for the open ledger.
var (
	// Pebble is its block cache, to which its memtables are charged too.
	Pebble   = Share{oneIn: 2}
	Memtable = Share{oneIn: 8, most: 256 << 20}

	// Writing is what a store that is open for writing takes out of Pebble's share. It holds the next two, and the garbage
	// that ledgers make, which would otherwise keep the collector running.
	Writing = Share{oneIn: 8}
	// EntryCache has the entries that ledgers have just written or read, and KeyFilter the keys that are in memtables.
	EntryCache = Share{oneIn: 32, most: 64 << 20}
	KeyFilter  = Share{oneIn: 256, most: 8 << 20}
	// Group is the writes of ledgers that are committed together. At this size their batch still fits a memtable.
	Group = Share{oneIn: 32}
	// KeptWrites is the most that a buffer of writes keeps between batches, so that one huge ledger does not hold more.
	KeptWrites = Share{oneIn: 8}
	// HeldBuckets are the small merge outputs that no durable ledger names yet.
	HeldBuckets = Share{oneIn: 16}
	// IndexStep is the terms of one step of building an index.
	IndexStep = Share{oneIn: 32}
	// LoadSlab is the entries of one table that a rebuild writes. Each core has one, and one more is being filled.
	LoadSlab = Share{oneIn: 32}
	// Sorter is the whole setting of the database in which a jump sorts the terms of indexes. No ledger closes meanwhile.
	Sorter = Share{oneIn: 8}
	// Backup is the whole setting of the store that a backup builds. It comes on top.
	Backup = Share{oneIn: 4}

	// ReadAhead is the ledgers that a source has fetched and the store has not taken.
	ReadAhead = Share{oneIn: 16, most: 1 << 30}

	// Tail is the last ledgers' writes, while a feed of changes has a listener.
	Tail = Share{oneIn: 16}

	// Uploads are the request bodies that a server is receiving, and Unsent the answers that clients have not read.
	Uploads = Share{oneIn: 16}
	Unsent  = Share{oneIn: 8}
	// SmallMessage is the size up to which one request or answer counts against neither.
	SmallMessage = Share{oneIn: 8192, most: 64 << 10}
)
