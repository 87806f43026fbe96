package main

import (
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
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
	now    store.Progress
	unit   string
	began  time.Time
	logged time.Time
	bar    *progressbar.ProgressBar
	redraw *time.Timer
}

func newProgress(out io.Writer) *progress {
	file, isFile := out.(*os.File)
	p := &progress{out: out, terminal: isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
	p.log = slog.New(slog.NewTextHandler(aboveBar{p}, nil))
	return p
}

// bytes reports a step that is measured in bytes.
func (p *progress) bytes(now store.Progress) { p.report(now, "bytes") }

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
	if p.terminal {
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
		attrs = append(attrs, "total", now.Total, "left", time.Duration(math.Ceil(float64(now.Total-now.Done)/rate))*time.Second)
	}
	return attrs, true
}

// show notes the state for the next redraw, and starts a new bar for a new step.
func (p *progress) show(now store.Progress, unit string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fresh := p.bar == nil || now.Step != p.now.Step || (now.Total > 0) != (p.now.Total > 0)
	if now.Step != p.now.Step {
		p.began = time.Now()
	}
	p.now, p.unit = now, unit
	if fresh {
		p.clear()
		p.bar = p.newBar()
		p.draw()
	}
}

// draw runs by the clock, so the bar shows the last state of work that pauses, and stays alive through a stall.
// The bar's errors are those of a terminal that has gone away.
func (p *progress) draw() {
	if p.now.Total > 0 {
		// A full bar would end itself, though the total may yet grow.
		if total := max(p.now.Total, p.now.Done+1); total != p.bar.GetMax64() {
			p.bar.ChangeMax64(total)
		}
		_ = p.bar.Set64(p.now.Done)
	} else {
		p.bar.Describe(p.now.Step + p.doneSoFar())
	}
	bar := p.bar
	p.redraw = time.AfterFunc(redrawEvery, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.bar == bar {
			p.draw()
		}
	})
}

func (p *progress) doneSoFar() string {
	rate := float64(p.now.Done) / max(time.Since(p.began), redrawEvery).Seconds()
	switch {
	case p.now.Done == 0:
		return ""
	case p.unit == "bytes":
		return fmt.Sprintf(": %s (%s/s)", size(p.now.Done), size(int64(rate)))
	default:
		return fmt.Sprintf(": %s (%.1f/s)", count(p.now.Done, strings.TrimSuffix(p.unit, "s"), p.unit), rate)
	}
}

func (p *progress) newBar() *progressbar.ProgressBar {
	options := []progressbar.Option{
		progressbar.OptionSetWriter(unwrapped{p.out}), progressbar.OptionSetDescription(p.now.Step),
		progressbar.OptionSetSpinnerChangeInterval(0),
	}
	if p.now.Total <= 0 {
		return progressbar.NewOptions64(-1, options...) // a spinner
	}
	options = append(options, progressbar.OptionSetWidth(12), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(true))
	if p.unit == "bytes" {
		options = append(options, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true))
	} else {
		options = append(options, progressbar.OptionShowIts(), progressbar.OptionSetItsString(p.unit))
	}
	return progressbar.NewOptions64(p.now.Total, options...)
}

// unwrapped makes the terminal cut a line that is too long. One that wrapped would scroll at each redraw.
type unwrapped struct{ terminal io.Writer }

func (w unwrapped) Write(text []byte) (int, error) {
	_, err := fmt.Fprintf(w.terminal, "\x1b[?7l%s\x1b[?7h", text)
	return len(text), err
}

// finish takes the bar away, so that a result or an error has the line to itself.
func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}

func (p *progress) clear() {
	if p.bar != nil {
		p.redraw.Stop()
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// aboveBar writes log lines without tearing the bar, which is soon drawn again.
type aboveBar struct{ *progress }

func (w aboveBar) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bar != nil {
		_ = w.bar.Clear()
	}
	return w.out.Write(line)
}
