package storedir

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// The spare manifest is written to two files in turn, so that an interrupted write leaves the one before.
var spareFiles = [...]string{"SPARE", "SPARE.1"}

const (
	checkpointFile = "CHECKPOINT"
	maxCopy        = 64 << 20
)

// A Spare is all that rebuilding a ledger needs besides the buckets.
type Spare struct {
	// Serial is the number of the batch that Pebble had recorded when this copy was made. Format 1 leaves it zero.
	Serial   uint64   `json:"serial,omitempty"`
	Manifest Manifest `json:"manifest"`
	// Headers are those of the ledger's checkpoint, oldest first.
	Headers []rawxdr.Header `json:"headers"`
	// Earlier is the checkpoint before this one that the store still keeps, or nil. Only a checkpoint has one.
	Earlier *Spare `json:"earlier,omitempty"`
}

// All yields a checkpoint, which may be nil, and the earlier ones.
func (s *Spare) All(yield func(*Spare) bool) {
	for ; s != nil && yield(s); s = s.Earlier {
	}
}

// UpTo returns the newest of those checkpoints that is not past a ledger, or nil.
func (s *Spare) UpTo(ledger uint32) *Spare {
	for s != nil && s.Manifest.Ledger() > ledger {
		s = s.Earlier
	}
	return s
}

// Only returns those checkpoints that keep accepts. If that is all of them, it returns s itself.
func (s *Spare) Only(keep func(*Spare) bool) *Spare {
	if s == nil {
		return nil
	}
	earlier := s.Earlier.Only(keep)
	switch {
	case !keep(s):
		return earlier
	case earlier != s.Earlier:
		s = new(*s)
		s.Earlier = earlier
	}
	return s
}

// Same reports whether two records name the same checkpoints.
func (s *Spare) Same(other *Spare) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.Manifest.Last.Hash == other.Manifest.Last.Hash && s.Earlier.Same(other.Earlier)
}

// Encode returns the spare's stored form: a line of JSON, then its SHA-256, since no Pebble checksum covers a file.
func (s *Spare) Encode() ([]byte, error) {
	raw, err := json.Marshal(s)
	return appendDigest(raw), err
}

func appendDigest(raw []byte) []byte {
	return fmt.Appendf(raw[:len(raw):len(raw)], "\n%x\n", sha256.Sum256(raw))
}

// DecodeSpare reads a spare manifest. It ignores what follows the checksum, which is left over from a longer one.
func DecodeSpare(raw []byte) (*Spare, error) {
	text, _, _ := bytes.Cut(raw, []byte("\n"))
	if !bytes.HasPrefix(raw, appendDigest(text)) {
		return nil, damaged("the spare manifest", errors.New("it fails its checksum"))
	}
	var s Spare
	err := json.Unmarshal(text, &s)
	for kept := range s.All {
		if err := kept.Manifest.check(err); err != nil {
			return nil, err
		}
	}
	return &s, nil
}

// ReadSpare returns the newest sound spare manifest, or nil if there is none.
func (d *Dir) ReadSpare() (newest *Spare, err error) {
	for _, name := range spareFiles {
		spare, err := d.readCopy(name)
		if err != nil {
			return nil, err
		}
		if spare != nil && (newest == nil || spare.Serial > newest.Serial) {
			newest = spare
		}
	}
	return newest, nil
}

// WriteSpare durably stores a spare manifest, in place of the one before the last.
func (d *Dir) WriteSpare(spare *Spare) error { return d.overwrite(spare.Serial%2, spare) }

// RepeatSpare durably stores the last spare manifest in the other file too, so that either file alone will do.
func (d *Dir) RepeatSpare(spare *Spare) error { return d.overwrite((spare.Serial+1)%2, spare) }

// overwrite writes in place, which takes one sync where replacing a file takes two.
func (d *Dir) overwrite(slot uint64, spare *Spare) error {
	raw, err := spare.Encode()
	if err != nil {
		return err
	}
	err = d.edit(spareFiles[slot], func(file vfs.File) error {
		if _, err := file.Write(raw); err != nil {
			return err
		}
		return file.SyncData()
	})
	if err != nil || d.spareNamed[slot] {
		return err
	}
	d.spareNamed[slot] = true
	return disk.SyncDir(d.fs, d.Path)
}

// ReadCheckpoint returns the record of the last checkpoint, or nil if there is no sound one.
func (d *Dir) ReadCheckpoint() (*Spare, error) { return d.readCopy(checkpointFile) }

// WriteCheckpoint durably replaces the record of the last checkpoint, or removes it if checkpoint is nil.
func (d *Dir) WriteCheckpoint(checkpoint *Spare) error {
	if checkpoint == nil {
		return disk.Remove(d.fs, d.join(checkpointFile))
	}
	raw, err := checkpoint.Encode()
	if err != nil {
		return err
	}
	return disk.WriteFile(d.fs, d.join(checkpointFile), raw)
}

// readCopy takes a file that is absent or damaged for none, since Pebble holds the original.
func (d *Dir) readCopy(name string) (*Spare, error) {
	raw, err := d.read(name, maxCopy)
	if err != nil {
		return nil, err
	}
	if spare, err := DecodeSpare(raw); err == nil {
		return spare, nil
	}
	return nil, nil
}
