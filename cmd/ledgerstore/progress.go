package main

import (
	"cmp"
	"io"
	"log/slog"
	"math"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/ledgerstore/ledgerstore/internal/base/progress"
)

const logEvery = 5 * time.Second

// A display shows long work: as a bar on a terminal, and as log lines elsewhere.
type display struct {
	log      *slog.Logger
	out      io.Writer
	terminal bool

	mu     sync.Mutex
	now    progress.Report
	began  time.Time
	logged time.Time
	bar    *bar
}

func newDisplay(out io.Writer) *display {
	p := &display{out: out}
	if file, isFile := out.(*os.File); isFile && os.Getenv("TERM") != "dumb" {
		width, _, _ := term.GetSize(int(file.Fd())) // zero unless it is a terminal with room for a bar
		p.terminal = width > 0
	}
	p.log = slog.New(slog.NewTextHandler(hidingSeeds{aboveBar{p}}, logOptions))
	return p
}

// report hears all progress. A report without a step ends the last one.
func (p *display) report(now progress.Report) {
	now.Unit = cmp.Or(now.Unit, "bytes")
	if now.Step == "" {
		p.finish()
	} else if p.terminal {
		p.show(now)
	} else if attrs, due := p.logLine(now); due {
		if now.Ledger != 0 {
			attrs = append([]any{"at", now.Ledger}, attrs...)
		}
		p.log.Info(now.Step, attrs...)
	}
}

func (p *display) logLine(now progress.Report) (attrs []any, due bool) {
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
	attrs = []any{now.Unit, now.Done, "perSecond", humanize.FtoaWithDigits(rate, 1)}
	if now.Total > now.Done && rate > 0 {
		attrs = append(attrs, "total", now.Total, "left", timeLeft(now, rate))
	}
	return attrs, true
}

func timeLeft(now progress.Report, rate float64) time.Duration {
	return time.Duration(math.Ceil(float64(now.Total-now.Done)/rate)) * time.Second
}

// show updates the bar, or starts a new one for a new step.
func (p *display) show(now progress.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil || now.Step != p.now.Step {
		p.clear()
		p.bar = newBar(p.out, now.Step, now.Unit)
	}
	p.now = now
	p.bar.set(now)
}

// finish takes the bar away, so that a result or an error has the line to itself.
func (p *display) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}

func (p *display) clear() {
	if p.bar != nil {
		p.bar.remove()
		p.bar = nil
	}
}

// aboveBar writes log lines without tearing the bar.
type aboveBar struct{ *display }

func (w aboveBar) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bar != nil {
		return w.bar.screen.Write(line)
	}
	return w.out.Write(line)
}
