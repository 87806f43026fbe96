package main

import (
	"errors"
	"io"
	"runtime/debug"

	"github.com/stellar/go-stellar-sdk/historyarchive"
	"github.com/stellar/go-stellar-sdk/ingest"

	"github.com/ledgerstore/ledgerstore/bench/workload"
)

// makeArchive collects garbage seldom, since the generator makes much and keeps little.
func (j *job) makeArchive() error {
	debug.SetGCPercent(400)
	return j.state.WriteArchive(j.out)
}

// readArchive reads both lists with the SDK's CheckpointChangeReader, and keeps nothing.
func (j *job) readArchive() error {
	archive, err := historyarchive.Connect("file://"+j.in, historyarchive.ArchiveOptions{})
	if err != nil {
		return err
	}
	reader, err := ingest.NewCheckpointChangeReader(j.ctx, archive, workload.Checkpoint)
	if err != nil {
		return err
	}
	defer reader.Close()
	var live, archived int64
	for _, err = reader.Read(); err == nil; _, err = reader.Read() {
		live++
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	for _, err := range ingest.NewHotArchiveIterator(j.ctx, archive, workload.Checkpoint) {
		if err != nil {
			return err
		}
		archived++
	}
	j.Work = counted(live, archived)
	return nil
}
