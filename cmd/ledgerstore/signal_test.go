//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func forEachSignal(t *testing.T, test func(*testing.T, os.Signal)) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) { test(t, signal) })
	}
}

// stop signals the process, which must end within two seconds.
func (p *process) stop(signal os.Signal) {
	p.t.Helper()
	_ = p.cmd.Process.Signal(signal) // it may just have ended
	p.wait(2 * time.Second)
}

func TestSignalStopsImport(t *testing.T) {
	forEachSignal(t, func(t *testing.T, signal os.Signal) {
		const largest = "2d92b3e98afe"
		dir := vectors.Futurenet(t)
		stalled := make(chan struct{}, 1)
		archive := serveArchive(t, dir, func(w http.ResponseWriter, r *http.Request, attempt int) bool {
			if match, _ := filepath.Match("bucket-"+largest+"*", filepath.Base(r.URL.Path)); !match || attempt > 1 {
				return false
			}
			content, _ := os.ReadFile(filepath.Join(dir, r.URL.Path))
			_, _ = w.Write(content[:len(content)/2])
			stalled <- struct{}{}
			<-r.Context().Done()
			return true
		})
		o := newOperator(t)
		args := []string{"import", "--archive", archive.URL, "--ledger", decimal(futurenetStart)}
		p := o.start(args...)
		p.await("a stalled download", func() bool { return len(stalled) > 0 })
		p.stop(signal)
		p.wantExit(exitFailed, "interrupted; run the same command to continue")
		if all, whole := o.files("buckets/*"), o.files("buckets/bucket-*.xdr"); len(all) != len(whole) {
			t.Errorf("a partial file is left: %q", all)
		}
		o.run(args...)
		o.wantAt(dir, futurenetStart)
	})
}

func TestSignalStopsFollow(t *testing.T) {
	forEachSignal(t, func(t *testing.T, signal os.Signal) {
		stream, metas := generatedNetwork(t)
		o := importing(t, stream)

		// Blocked on standard input, in the middle of a ledger. With no --until, a signal is the normal end.
		p := o.start("follow", "--from", "-")
		sent := metas(64, 65).Framed()
		_, err := p.stdin.Write(sent[:len(sent)-10])
		storetest.Check(t, err)
		p.awaitLog("following")
		for _, args := range [][]string{{"serve", "--listen", "0"}, {"follow", "--from", stream.File}, {"repair"}, {"import", "--archive", stream.Archive}} {
			o.start(args...).wantExit(exitFailed, o.dir, "locked: another process has it open")
		}
		p.stop(signal)
		p.wantExit(0).wantOutput("the store is at ledger 64")

		p = o.start("follow", "--from", stream.File, "--until", decimal(stream.Last))
		p.awaitLog("following")
		p.stop(signal)
		p.wantExit(exitFailed, "interrupted")
		o.wantAt(stream.Archive, o.info().Ledger)
	})
}

func TestSignalStopsCompact(t *testing.T) {
	forEachSignal(t, func(t *testing.T, signal os.Signal) {
		start := futurenetCheckpoint(t)
		fresh, o := importing(t, start), newOperator(t)
		for range 10 {
			o.restore(fresh)
			p := o.start("compact", "--compress")
			p.awaitLog("compressing buckets")
			if p.stop(signal); p.stdout.String() != "" {
				continue // it was done first
			}
			p.wantExit(exitFailed, "interrupted")
			if all, whole := o.files("buckets/*"), append(o.files("buckets/bucket-*.xdr"), o.files("buckets/bucket-*.xdr.sz")...); len(all) != len(whole) {
				t.Errorf("a partial file is left: %q", all)
			}
			o.wantAt(start.Archive, start.Start)
			return
		}
		t.Fatal("no signal stopped compact")
	})
}

func TestSignalStopsMerge(t *testing.T) {
	forEachSignal(t, func(t *testing.T, signal os.Signal) {
		// The merge is either busy with an input that never ends, or waiting for one that has stalled.
		const endless = 1 << 30
		for _, records := range []int{endless, 2048} {
			folder := t.TempDir()
			out := filepath.Join(folder, "merged.xdr")
			storetest.Check(t, os.WriteFile(out, []byte("an earlier result"), 0o600))
			p := newOperator(t).start("bucket", "merge", os.DevNull, "/dev/stdin", "--out", out)
			if records == endless {
				go writeCodeBucket(p.stdin, records)
			} else {
				writeCodeBucket(p.stdin, records)
				time.Sleep(100 * time.Millisecond) // for the merge to run dry
			}
			p.await("output", func() bool {
				info, err := os.Stat(out + ".partial")
				return err == nil && info.Size() > 0
			})
			p.stop(signal)
			p.wantExit(exitFailed, "interrupted")
			left, _ := os.ReadDir(folder)
			if content, _ := os.ReadFile(out); len(left) != 1 || string(content) != "an earlier result" {
				t.Errorf("with %d records, the folder holds %v and the output has %d bytes", records, left, len(content))
			}
		}
	})
}

// writeCodeBucket writes a bucket of 4 KiB entries, until its reader goes away.
func writeCodeBucket(w io.Writer, records int) {
	out := bufio.NewWriter(w)
	entry := xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: &xdr.BucketMetadata{LedgerVersion: 22}}
	for n := range records {
		if _, err := out.Write(record.Append(nil, sample.XDR(entry))); err != nil {
			return
		}
		entry = xdr.BucketEntry{Type: xdr.BucketEntryTypeLiveentry, LiveEntry: new(sample.Code(n, 4<<10))}
	}
}
