package simulation

import (
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
)

// A disk can be told to lose power a few writes from now.
type disk struct {
	*faultfs.FS

	mu         sync.Mutex
	writesLeft int
	cut        func() // nil unless a cut is planned
}

func newDisk(mem *vfs.MemFS) *disk {
	d := new(disk)
	d.FS = faultfs.New(mem, func(op faultfs.Op) error {
		if op.Kind != faultfs.Read {
			d.countWrite()
		}
		return nil
	})
	return d
}

func (d *disk) countWrite() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.writesLeft--; d.writesLeft < 0 && d.cut != nil {
		d.cut()
		d.cut = nil
	}
}

// cutDuring calls cut once: before the nth write of work, or after work if that has fewer.
func (d *disk) cutDuring(n int, cut, work func()) {
	d.mu.Lock()
	d.writesLeft, d.cut = n, cut
	d.mu.Unlock()
	work()
	d.mu.Lock()
	d.writesLeft = 0
	d.mu.Unlock()
	d.countWrite()
}
