package storetest

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Machine is all that a node has under [CutPower]. The node must keep no state anywhere else.
type Machine struct {
	// Options put a store at [Dir] on the machine's disk. The node may change them, and may keep files of its own on their FS.
	Options *store.Options
	// Lake and Archive are elsewhere, so a power cut takes nothing from them.
	Lake    *Lake
	Archive *Archive

	disk *faultfs.FS
}

// Open opens the machine's store. If there is none, or its genesis was cut short, it starts the network. Its errors are
// those of [store.Open] and [store.Genesis].
func (m *Machine) Open(network store.Network) (*store.Store, error) {
	s, err := store.Open(Dir, m.Options)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrUnfinished) {
		return store.Genesis(m.Lake.t.Context(), Dir, network, m.Options)
	}
	return s, err
}

// A durableState is what outlasts a power cut.
type durableState struct {
	disk          *vfs.MemFS
	lake, archive *Archive
}

func blankMachine() durableState {
	return durableState{vfs.NewCrashableMem(), new(Archive), new(Archive)}
}

// cut returns what would be left if the power failed now, and a percentage of the unsynced data survived.
func (m *Machine) cut(percent int, seed uint64) durableState {
	// The disk goes first. Whatever reaches the others meanwhile could have been written just before the cut.
	return durableState{m.disk.Cut(percent, seed), m.Lake.files.clone(), m.Archive.clone()}
}

// counters are the parts of a file's name that depend on the order of background work.
var counters = regexp.MustCompile(`[0-9a-f]{8,}|[0-9]+`)

// boot starts a machine. Until stopTelling, beforeWrite gets the name of each write, one at a time. A name counts only the
// writes of its own kind, such as "sync /store/pebble/#.log 3", so that work in the background does not shift it from run to run.
func (r durableState) boot(t testing.TB, beforeWrite func(m *Machine, write string)) (m *Machine, stopTelling func()) {
	t.Helper()
	m = &Machine{Lake: openLake(t, r.lake), Archive: r.archive}
	var mu sync.Mutex
	counts := map[string]int{}
	note := func(kind string) {
		mu.Lock()
		defer mu.Unlock()
		counts[kind]++
		beforeWrite(m, fmt.Sprint(kind, " ", counts[kind]))
	}
	r.lake.beforePut = func(string) { note("put lake") }
	r.archive.beforePut = func(string) { note("put archive") }
	m.disk = faultfs.New(r.disk, func(op faultfs.Op) error {
		if op.Kind != faultfs.Read {
			note(string(op.Kind) + " " + counters.ReplaceAllString(op.Path, "#"))
		}
		return nil
	})
	m.Options = Options(m.disk)
	return m, func() {
		mu.Lock()
		defer mu.Unlock()
		beforeWrite = func(*Machine, string) {}
	}
}
