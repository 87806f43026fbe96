// Package buckets reads, writes and merges Stellar bucket files, byte for byte as stellar-core does.
//
// A bucket is a series of records in key order, named by the SHA-256 of its bytes. [NewReader], [Write] and
// [Merge] work on any stream. A [Dir] keeps bucket files durably and checks every read of them.
//
// Damaged input gives an error that matches store.ErrCorrupt.
package buckets
