package main

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

const exportedFile = "exported"

// exportJSON makes the library calls of export --format jsonl, so that they can be profiled.
func (j *job) exportJSON() error {
	return j.withSnapshot(j.in, func(snapshot *store.Snapshot) error {
		return disk.Replace(vfs.Default, filepath.Join(j.out, exportedFile), func(out io.Writer) error {
			_, err := query.ExportJSON(j.ctx, io.MultiWriter(sha256.New(), out), query.Local{Snapshot: snapshot}, store.Filter{})
			return err
		})
	})
}

func (j *job) countJSON() error {
	return j.readOutput(exportedFile, func(file io.Reader) error {
		lines, rows := bufio.NewScanner(file), 0
		for lines.Buffer(make([]byte, chunkSize), 16*chunkSize); lines.Scan(); {
			rows++
		}
		j.Work = exported(rows - j.state.Archived())
		return lines.Err()
	})
}

func (j *job) countXDR() error {
	return j.readOutput(exportedFile, func(file io.Reader) error {
		for records, entries := record.NewScanner(file, record.MaxMetaSize), 0; ; {
			_, err := records.Next()
			if errors.Is(err, io.EOF) {
				j.Work = exported(entries)
				return nil
			}
			if err != nil {
				return err
			}
			entries++
		}
	})
}

// exported names what the formats share. JSON also has the hot archive.
func exported(entries int) string { return fmt.Sprintf("%d live entries", entries) }

func (j *job) readOutput(name string, read func(io.Reader) error) error {
	file, err := os.Open(filepath.Join(j.out, name))
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file)
}
