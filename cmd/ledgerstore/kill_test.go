package main

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A killedJob is a command to kill at random moments and then run again.
type killedJob struct {
	args []string
	// firstLog is the command's first sign of work, and the earliest moment of a kill.
	firstLog string
	// reset puts the store back to before the job.
	reset func()
	// midWork inspects what a kill has left, and reports whether the job was begun but not done.
	midWork func() bool
	// check inspects the finished job.
	check func()
}

// killRepeatedly goes on until enough kills have landed mid-work. Half of the reruns are killed too.
func (o *operator) killRepeatedly(job killedJob) {
	wanted := 2
	if vectors.All() {
		wanted = 80
	}
	begin := func() *process {
		p := o.start(job.args...)
		p.await("work", func() bool { return p.stdout.String() != "" || strings.Contains(p.stderr.String(), job.firstLog) })
		return p
	}
	job.reset()
	p, began := begin(), time.Now()
	p.wantExit(0)
	span := time.Since(began)

	random := rand.New(rand.NewPCG(1, 2))
	var rounds, kills, landed int
	for ; landed < wanted; rounds++ {
		if rounds > 20+3*wanted {
			o.t.Fatalf("only %d of %d kills landed mid-work", landed, kills)
		}
		job.reset()
		for again := true; again; again = random.IntN(2) == 0 {
			p := begin()
			select {
			case <-p.ended:
			case <-time.After(time.Duration(random.Float64() * float64(span))):
				_ = p.cmd.Process.Kill() // it may just have ended
			}
			if p.wait(hangLimit) != -1 {
				p.wantExit(0)
				if !vectors.All() {
					span /= 2 // the first run may have met a busy machine
				}
				break
			}
			if kills++; job.midWork() {
				landed++
			}
		}
		o.run(job.args...)
		job.check()
	}
	o.t.Logf("%d jobs survived %d kills, %d of them mid-work", rounds, kills, landed)
}

func TestKillImport(t *testing.T) {
	t.Parallel()
	o, archive := newOperator(t), vectors.Futurenet(t)
	o.killRepeatedly(killedJob{
		args:     []string{"import", "--archive", archive, "--ledger", decimal(futurenetStart)},
		firstLog: "fetching buckets",
		reset:    func() { storetest.Check(t, os.RemoveAll(o.dir)) },
		midWork: func() bool {
			if len(o.files("UNFINISHED")) == 0 {
				return false
			}
			o.start("info").wantExit(exitFailed, "import")
			return true
		},
		check: func() { o.wantAt(archive, futurenetStart) },
	})
}

func TestKillFollow(t *testing.T) {
	t.Parallel()
	stream := chaintest.Generate(t, chaintest.Plan{Start: chaintest.DeepStart, Ledgers: 70, Keys: 1200, Transactions: 12}).Write(t)
	fresh, o := importing(t, stream), newOperator(t)
	until, reached := stream.Last, uint32(0) // past spills of levels 0 to 3, and a checkpoint
	o.killRepeatedly(killedJob{
		args:     []string{"follow", "--from", stream.File, "--until", decimal(until)},
		firstLog: "following",
		reset: func() {
			o.restore(fresh)
			reached = stream.Start
		},
		midWork: func() bool {
			// The log line follows a commit, so each run has added a ledger.
			info := o.info()
			if info.Ledger <= reached && reached < until {
				t.Fatalf("a committed ledger is lost: the store is at %d, and was at %d before the run", info.Ledger, reached)
			}
			storetest.Check(t, checkInfo(info, archivedHeader(t, stream.Archive, info.Ledger)))
			reached = info.Ledger
			return reached < until
		},
		check: func() { o.wantAt(stream.Archive, until) },
	})
}

func TestKillCompact(t *testing.T) {
	t.Parallel()
	start := futurenetCheckpoint(t)
	fresh, o := importing(t, start), newOperator(t)
	o.killRepeatedly(killedJob{
		args:     []string{"compact", "--compress"},
		firstLog: "finishing merges",
		reset:    func() { o.restore(fresh) },
		midWork: func() bool {
			o.run("verify")
			return len(o.files("buckets/*.xdr")) > 0 && len(o.files("buckets/*.xdr.sz")) > 0
		},
		check: func() {
			o.wantAt(start.Archive, start.Start)
			if all, compressed := o.files("buckets/*"), o.files("buckets/bucket-*.xdr.sz"); len(all) != len(compressed) {
				t.Fatalf("plain or temporary files are left: %q", all)
			}
		},
	})
}

func TestKilledImportKeepsVerifiedBuckets(t *testing.T) {
	t.Parallel()
	// Once all of an import's downloads are stuck, it is done with each bucket that it got before.
	const served, downloads = 12, 6
	var asked atomic.Int32
	archive := serveArchive(t, vectors.Futurenet(t), func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		if !isBucket(r) {
			return false
		}
		n := asked.Add(1)
		stuck := n > served && n <= served+downloads
		if stuck {
			<-r.Context().Done()
		}
		return stuck
	})
	o := newOperator(t)
	args := []string{"import", "--archive", archive.URL, "--ledger", decimal(futurenetStart)}
	p := o.start(args...)
	p.await("stuck downloads", func() bool { return asked.Load() == served+downloads })
	storetest.Check(t, p.cmd.Process.Kill())
	p.wantExit(-1)

	verified := map[string]os.FileInfo{}
	for _, path := range o.files("buckets/bucket-*.xdr") {
		info, err := os.Stat(path)
		storetest.Check(t, err)
		verified[path] = info
	}
	if len(verified) != served {
		t.Fatalf("the killed import left %d buckets, want %d", len(verified), served)
	}
	o.run(args...)
	o.wantAt(vectors.Futurenet(t), futurenetStart)
	for path, before := range verified {
		if n := archive.requests(filepath.Base(path) + ".gz"); n != 1 {
			t.Errorf("%s was fetched %d times", filepath.Base(path), n)
		}
		if after, err := os.Stat(path); err != nil || !os.SameFile(before, after) || !after.ModTime().Equal(before.ModTime()) {
			t.Errorf("%s was rewritten (%v)", filepath.Base(path), err)
		}
	}
}
