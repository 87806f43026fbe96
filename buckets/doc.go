// Package buckets reads, writes and merges Stellar bucket files, byte for byte as stellar-core does.
//
// A bucket is a series of records in key order, named by the SHA-256 of its bytes. From protocol 11 it starts with a
// metadata record, which gives its protocol. Each other record is one of three types:
//
//   - INIT is an entry that did not exist before this bucket;
//   - LIVE is an entry that may have an earlier version in an older bucket;
//   - DEAD, a tombstone, is the key of a deleted entry.
//
// Merging an older bucket with a newer one keeps the newer record of each key. An INIT and a later tombstone cancel out.
//
// [NewReader], [Write] and [Merge] work on any stream, and [NewSource] builds a bucket from entries. A [Dir] keeps
// bucket files durably and checks every read of them. Damaged input gives an error that matches store.ErrCorrupt.
package buckets
