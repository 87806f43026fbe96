package storetest

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/store"
)

// An outcome is what a node has left when it is done.
type outcome struct {
	ledger  uint32
	hash    xdr.Hash
	records contents
	// lake, archive and files are the node's output. The files are its own, outside any store.
	lake, archive, files contents
}

// contents are bytes by name.
type contents map[string]string

func (a *Archive) contents() contents {
	all := contents{}
	for name, content := range a.files.Range {
		all[name.(string)] = string(content.([]byte))
	}
	return all
}

// outcome also verifies the store. It works on a copy, which the node cannot have left locked.
func (m *Machine) outcome(ctx context.Context) (outcome, error) {
	left := m.cut(100, 0)
	o := outcome{records: contents{}, lake: left.lake.contents(), archive: left.archive.contents(), files: contents{}}
	if err := o.files.addFiles(left.disk, "/"); err != nil {
		return o, err
	}
	s, err := store.Open(Dir, Options(left.disk))
	if err != nil {
		return o, err
	}
	defer s.Close()
	if _, err := s.Verify(ctx); err != nil {
		return o, err
	}
	last, err := s.Snapshot()
	if err != nil {
		return o, err
	}
	defer last.Close()
	o.ledger, o.hash = last.Sequence(), last.Header().Hash
	for record, err := range last.ScanRecords(nil) {
		if err != nil {
			return o, err
		}
		o.records[string(record.Key)] = string(record.Value)
	}
	return o, nil
}

func (c contents) addFiles(fs vfs.FS, path string) error {
	info, err := fs.Stat(path)
	if err != nil || path == Dir {
		return err
	}
	if _, err := fs.Stat(fs.PathJoin(path, "FORMAT")); err == nil {
		return nil // the files of a backup differ from run to run
	}
	if !info.IsDir() {
		content, err := disk.ReadFile(fs, path, math.MaxInt32)
		c[path] = string(content)
		return err
	}
	names, err := fs.List(path)
	for _, name := range names {
		if err == nil {
			err = c.addFiles(fs, fs.PathJoin(path, name))
		}
	}
	return err
}

// match returns the first way in which an outcome falls short of an undisturbed run's. It may have more files, since a
// crash can leave temporary ones.
func (o outcome) match(want outcome) error {
	if o.ledger != want.ledger || o.hash != want.hash {
		return fmt.Errorf("it ends at ledger %d with hash %x, and an undisturbed run at ledger %d with hash %x", o.ledger, o.hash, want.ledger, want.hash)
	}
	for _, part := range []struct {
		name      string
		got, want contents
	}{{"record", o.records, want.records}, {"lake's file", o.lake, want.lake}, {"archive's file", o.archive, want.archive}, {"file", o.files, want.files}} {
		for _, name := range slices.Sorted(maps.Keys(part.want)) {
			if got, found := part.got[name]; !found {
				return fmt.Errorf("the %s %q is missing", part.name, name)
			} else if want := part.want[name]; got != want {
				same := 0
				for same < min(len(got), len(want)) && got[same] == want[same] {
					same++
				}
				same -= same % 32
				return fmt.Errorf("from byte %d, the %s %q is %.64q, and in an undisturbed run %.64q", same, part.name, name, got[same:], want[same:])
			}
		}
	}
	for key := range o.records {
		if _, found := want.records[key]; !found {
			return fmt.Errorf("it has the record %q, which an undisturbed run lacks", key)
		}
	}
	return nil
}
