package main

import (
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/ledgerstore/ledgerstore/store"
)

const (
	redrawEvery = 100 * time.Millisecond
	logEvery    = 5 * time.Second
)

// progress shows long work: as a bar on a terminal, and as log lines elsewhere.
type progress struct {
	log      *slog.Logger
	out      io.Writer
	terminal bool

	mu     sync.Mutex
	step   string
	began  time.Time
	logged time.Time
	bar    *progressbar.ProgressBar
}

func newProgress(out io.Writer) *progress {
	file, isFile := out.(*os.File)
	p := &progress{out: out, terminal: isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
	p.log = slog.New(slog.NewTextHandler(aboveBar{p}, nil))
	return p
}

// bytes reports a step that is measured in bytes.
func (p *progress) bytes(now store.Progress) { p.report(now, "bytes") }

// report reports a step that is measured in the given unit.
func (p *progress) report(now store.Progress, unit string) {
	if p.terminal {
		p.draw(now, unit)
	} else if attrs, due := p.logLine(now, unit); due {
		p.log.Info(now.Step, attrs...)
	}
}

func (p *progress) logLine(now store.Progress, unit string) (attrs []any, due bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Step != p.step {
		p.step, p.began, p.logged = now.Step, time.Now(), time.Now()
		return nil, true
	}
	if time.Since(p.logged) < logEvery {
		return nil, false
	}
	p.logged = time.Now()
	rate := float64(now.Done) / time.Since(p.began).Seconds()
	attrs = []any{unit, now.Done, "perSecond", int64(rate)}
	if now.Total > now.Done && rate > 0 {
		attrs = append(attrs, "total", now.Total, "left", time.Duration(float64(now.Total-now.Done)/rate)*time.Second)
	}
	return attrs, true
}

func (p *progress) draw(now store.Progress, unit string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	total := now.Total
	if total <= 0 {
		total = -1 // a spinner
	} else {
		total = max(total, now.Done+1) // a full bar would end itself, though the total may yet grow
	}
	if p.bar == nil || now.Step != p.step || (total < 0) != (p.bar.GetMax64() < 0) {
		p.clear()
		p.step, p.bar = now.Step, p.newBar(now.Step, total, unit)
	}
	// The bar's errors are those of a terminal that has gone away.
	if total > 0 && total != p.bar.GetMax64() {
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(now.Done)
}

func (p *progress) newBar(step string, total int64, unit string) *progressbar.ProgressBar {
	options := []progressbar.Option{
		progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(step), progressbar.OptionSetWidth(16),
		progressbar.OptionThrottle(redrawEvery), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(true),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionSetSpinnerChangeInterval(0),
	}
	if unit == "bytes" {
		options = append(options, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true))
	} else {
		options = append(options, progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit))
	}
	return progressbar.NewOptions64(total, options...)
}

// finish takes the bar away, so that a result or an error has the line to itself.
func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// aboveBar writes log lines without tearing the bar, which its next update draws again.
type aboveBar struct{ *progress }

func (w aboveBar) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bar != nil {
		_ = w.bar.Clear()
	}
	return w.out.Write(line)
}
