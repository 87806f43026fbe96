package storedir

// While a repair builds a new Pebble, it keeps the old one aside if it has something to copy from it.

import (
	"errors"
	"io/fs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

const asideDir = "pebble.old"

func (d *Dir) hasAside() (bool, error) {
	_, err := d.fs.Stat(d.join(asideDir))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// OldPebble returns the path of the Pebble that a repair began with, whether or not it has been set aside yet.
func (d *Dir) OldPebble() (string, error) {
	if aside, err := d.hasAside(); !aside || d.Unfinished != Repair {
		return d.Pebble(), err
	}
	return d.join(asideDir), nil
}

// SetPebbleAside durably moves Pebble out of a repair's way, unless an interrupted run of that repair has.
func (d *Dir) SetPebbleAside() error {
	aside, err := d.hasAside()
	if !aside && err == nil {
		err = d.fs.Rename(d.Pebble(), d.join(asideDir))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.SyncDir(d.fs, d.Path)
}

// DropOldPebble durably deletes what a finished repair set aside. It leaves that of an unfinished one.
func (d *Dir) DropOldPebble() error {
	if aside, err := d.hasAside(); !aside || d.Unfinished == Repair {
		return err
	}
	// A killed process may have finished the repair without making that durable.
	if err := disk.SyncDir(d.fs, d.Path); err != nil {
		return err
	}
	return errors.Join(d.fs.RemoveAll(d.join(asideDir)), disk.SyncDir(d.fs, d.Path))
}
