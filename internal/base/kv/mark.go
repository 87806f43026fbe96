package kv

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble does not notice a lost log, or a manifest that has lost its end, so the database keeps evidence of its own.
//
// Each recorded batch adds a mark with the next serial number and removes the mark before. If batches are lost from
// the middle, the mark before them is never removed, and two marks remain. Tables that are ingested pass through no
// log, so each ingestion brings a count with it, and each mark repeats the count that it saw.

func markKey(serial uint64) []byte { return binary.BigEndian.AppendUint64(Mark.Key(nil), serial) }

func encodeCount(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// evidence is what the marks say.
type evidence struct {
	marks          int
	serial         uint64 // of the newest mark
	loads, claimed uint64 // ingestions that are present, and that the newest mark saw
}

func (db *DB) readEvidence() error {
	view := db.NewView()
	defer view.Unref()
	return view.Each(Mark.Key(nil), func(key, value []byte) error {
		e := &db.evidence
		switch {
		case len(value) != 8 || len(key) != 1 && len(key) != 9:
			return db.Damaged("its mark %x is malformed", key)
		case len(key) == 1:
			e.loads = binary.BigEndian.Uint64(value)
		default:
			e.marks, e.serial, e.claimed = e.marks+1, binary.BigEndian.Uint64(key[1:]), binary.BigEndian.Uint64(value)
		}
		return nil
	})
}

// Serial returns the number of the last batch that Record committed, or zero if there has been none.
func (db *DB) Serial() uint64 {
	db.recording.Lock()
	defer db.recording.Unlock()
	return db.evidence.serial
}

// CheckWhole gives ErrCorrupt if anything that came before the last recorded batch was missing when the DB was opened.
func (db *DB) CheckWhole() error {
	db.recording.Lock()
	defer db.recording.Unlock()
	switch e := db.evidence; {
	case e.marks > 1:
		return db.Damaged("some of its commits are missing, as when a log is lost")
	case e.loads < e.claimed:
		return db.Damaged("some of its tables are missing, as when its manifest is cut")
	}
	return nil
}

// Record commits a batch durably, with the next serial number.
func (db *DB) Record(batch *pebble.Batch) error {
	db.recording.Lock()
	defer db.recording.Unlock()
	e := &db.evidence
	if e.marks == 0 {
		// The first mark is in no log, so the loss of the first log shows too.
		if err := db.ingest(nil, db.config.FirstSerial+1); err != nil {
			return err
		}
		e.marks, e.serial = 1, db.config.FirstSerial+1
	}
	// A single deletion vanishes with its mark, so Open has no tombstones to step over.
	err := errors.Join(batch.SingleDelete(markKey(e.serial), nil), batch.Set(markKey(e.serial+1), encodeCount(e.loads), nil))
	if err == nil {
		err = db.Commit(batch, pebble.Sync)
	}
	if err == nil {
		e.serial++
	}
	return err
}
