package main

import (
	"cmp"
	"io"
	"log/slog"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/ledgerstore/ledgerstore/internal/edge/control"
	"github.com/ledgerstore/ledgerstore/store"
)

const logEvery = 5 * time.Second

// progress shows long work: as a bar on a terminal, and as log lines elsewhere.
type progress struct {
	log      *slog.Logger
	out      io.Writer
	terminal bool
	caller   *control.Caller // shows the progress instead, if it is not nil

	mu     sync.Mutex
	now    store.Progress
	began  time.Time
	logged time.Time
	bar    *bar
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out}
	if file, isFile := out.(*os.File); isFile && os.Getenv("TERM") != "dumb" {
		width, _, _ := term.GetSize(int(file.Fd())) // zero unless it is a terminal with room for a bar
		p.terminal = width > 0
	}
	p.log = slog.New(slog.NewTextHandler(hidingSeeds{aboveBar{p}}, nil))
	return p
}

// bytes reports a step that is measured in bytes, unless it names its unit.
func (p *progress) bytes(now store.Progress) { p.report(now, cmp.Or(now.Unit, "bytes")) }

// A meter reports the bytes that are written to it as a step's progress.
type meter struct {
	to    *progress
	step  string
	total int64
	done  atomic.Int64
}

// meter returns a meter whose total is the size of the files.
func (p *progress) meter(step string, paths ...string) *meter {
	m := &meter{to: p, step: step}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			m.total += info.Size()
		}
	}
	return m
}

func (m *meter) Write(data []byte) (int, error) {
	m.to.bytes(store.Progress{Step: m.step, Done: m.done.Add(int64(len(data))), Total: m.total})
	return len(data), nil
}

// report reports a step that is measured in the given unit. A log line also gets the details.
func (p *progress) report(now store.Progress, unit string, details ...any) {
	if p.caller != nil {
		p.relay(now, unit, details)
	} else if p.terminal {
		p.show(now, unit)
	} else if attrs, due := p.logLine(now, unit); due {
		p.log.Info(now.Step, append(details, attrs...)...)
	}
}

func (p *progress) logLine(now store.Progress, unit string) (attrs []any, due bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Step != p.now.Step {
		p.now, p.began, p.logged = now, time.Now(), time.Now()
		return nil, true
	}
	if time.Since(p.logged) < logEvery {
		return nil, false
	}
	p.logged = time.Now()
	rate := float64(now.Done) / time.Since(p.began).Seconds()
	attrs = []any{unit, now.Done, "perSecond", humanize.FtoaWithDigits(rate, 1)}
	if now.Total > now.Done && rate > 0 {
		attrs = append(attrs, "total", now.Total, "left", timeLeft(now, rate))
	}
	return attrs, true
}

func timeLeft(now store.Progress, rate float64) time.Duration {
	return time.Duration(math.Ceil(float64(now.Total-now.Done)/rate)) * time.Second
}

// show updates the bar, or starts a new one for a new step.
func (p *progress) show(now store.Progress, unit string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil || now.Step != p.now.Step {
		p.clear()
		p.bar = newBar(p.out, now.Step, unit)
	}
	p.now = now
	p.bar.set(now)
}

// finish takes the bar away, so that a result or an error has the line to itself.
func (p *progress) finish() {
	if p.caller != nil {
		p.caller.EndProgress()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}

func (p *progress) clear() {
	if p.bar != nil {
		p.bar.remove()
		p.bar = nil
	}
}

// aboveBar writes log lines without tearing the bar.
type aboveBar struct{ *progress }

func (w aboveBar) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bar != nil {
		return w.bar.screen.Write(line)
	}
	return w.out.Write(line)
}
