// Package archive knows the layout of a history archive: its paths, its state files and its header files.
//
// An archive has a checkpoint every 64 ledgers. A checkpoint's state file is JSON that names the buckets of that ledger.
// This is not the hot archive, which is a bucket list.
package archive

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// CheckpointSize is the number of ledgers in a checkpoint.
const CheckpointSize = 64

// localCheckpointSize is the number on an accelerated local network, whose archives can be imported too.
const localCheckpointSize = 8

// NewestStatePath is the state file of an archive's newest checkpoint.
const NewestStatePath = ".well-known/stellar-history.json"

// Folders are those at the top of an archive that publishing writes to.
var Folders = []string{".well-known", "bucket", "history", "ledger"}

// Checkpoint returns the last ledger of the checkpoint that holds a ledger.
func Checkpoint(ledger uint32) uint32 { return ledger | (CheckpointSize - 1) }

// StatePath returns the path of a ledger's state file.
func StatePath(ledger uint32) string { return path("history", fmt.Sprintf("%08x", ledger), ".json") }

// HeadersPath returns the path of the file that holds a ledger's header.
func HeadersPath(ledger uint32) string { return headersPath(Checkpoint(ledger)) }

func headersPath(checkpoint uint32) string {
	return path("ledger", fmt.Sprintf("%08x", checkpoint), ".xdr.gz")
}

// BucketPath returns the path of a bucket.
func BucketPath(hash xdr.Hash) string { return path("bucket", hash.HexString(), ".xdr.gz") }

func path(category, id, extension string) string {
	return fmt.Sprintf("%s/%s/%s/%s/%s-%s%s", category, id[0:2], id[2:4], id[4:6], category, id, extension)
}
