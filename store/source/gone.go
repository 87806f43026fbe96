package source

import "fmt"

// GoneError means that a source has moved past the ledger that the store needs.
type GoneError struct {
	Source     string
	Needed     uint32
	Resumes    uint32 // a later ledger, from which the source does hold data
	Checkpoint uint32 // a checkpoint from which the source can be followed
}

func (e *GoneError) Error() string {
	return fmt.Sprintf("%s does not hold ledger %d, and has ledgers only from %d on: "+
		"follow a source with more history, or run `ledgerstore import --ledger %d` into a new directory",
		e.Source, e.Needed, e.Resumes, e.Checkpoint)
}
