package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/ledgerstore/ledgerstore/internal/base/progress"
)

// A bar shows one step on a terminal. Package mpb redraws it, fits it to the width and keeps log lines above it.
type bar struct {
	screen *mpb.Progress
	line   *mpb.Bar
}

func newBar(terminal io.Writer, step, unit string) *bar {
	began := time.Now()
	figures := decor.Any(func(s decor.Statistics) string {
		return describeWork(progress.Report{Done: s.Current, Total: s.Total}, unit, time.Since(began))
	})
	screen := mpb.New(mpb.WithOutput(terminal), mpb.WithAutoRefresh())
	// A bar that starts without a total does not end itself when it is full. That matters, since a total may grow.
	line := screen.AddBar(0, mpb.BarWidth(14), mpb.PrependDecorators(decor.Name(step)), mpb.AppendDecorators(figures))
	return &bar{screen, line}
}

func (b *bar) set(now progress.Report) {
	b.line.SetTotal(now.Total, false)
	b.line.SetCurrent(now.Done)
}

func (b *bar) remove() {
	b.line.Abort(true)
	b.screen.Wait()
}

func describeWork(now progress.Report, unit string, took time.Duration) string {
	if now.Done == 0 {
		return took.Round(time.Second).String()
	}
	rate, singular := float64(now.Done)/max(took, time.Millisecond).Seconds(), strings.TrimSuffix(unit, "s")
	switch bytes := unit == "bytes"; {
	case bytes && now.Total > now.Done:
		return fmt.Sprintf("%s of %s (%s/s, %v left)", size(now.Done), size(now.Total), size(int64(rate)), timeLeft(now, rate))
	case bytes:
		return fmt.Sprintf("%s (%s/s)", size(now.Done), size(int64(rate)))
	case now.Total > now.Done:
		return fmt.Sprintf("%s of %s (%.1f/s, %v left)", humanize.Comma(now.Done), count(now.Total, singular, unit), rate, timeLeft(now, rate))
	default:
		return fmt.Sprintf("%s (%.1f/s)", count(now.Done, singular, unit), rate)
	}
}
