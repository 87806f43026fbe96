package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/progress"
)

func TestBarShowsTheLastStateOfWorkThatPauses(t *testing.T) {
	for want, total := range map[string]int64{"64 ledgers (71.1/s)": 0, "64 of 128 ledgers (71.1/s, 1s left)": 128} {
		synctest.Test(t, func(t *testing.T) {
			var screen transcript
			p := newDisplay(&screen)
			p.terminal = true
			for done := range int64(65) {
				p.report(progress.Report{Step: "following", Done: done, Total: total, Unit: "ledgers"})
			}
			p.log.Info("above the bar")
			time.Sleep(time.Second)
			p.finish()
			drawn := screen.String()
			if !strings.Contains(drawn, want) || !strings.Contains(drawn, "above the bar") {
				t.Errorf("the bar never showed %q: %q", want, drawn)
			}
			if time.Sleep(time.Second); screen.String() != drawn {
				t.Error("the bar came back after its end")
			}
		})
	}
}

func TestLogLinesGiveRateAndTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log transcript
		p := newDisplay(&log)
		for done := range int64(6) {
			p.report(progress.Report{Step: "following", Done: done, Total: 35, Unit: "ledgers"})
			time.Sleep(2 * time.Second)
		}
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if want := "msg=following ledgers=3 perSecond=0.5 total=35 left=1m4s"; len(lines) != 2 || !strings.HasSuffix(lines[1], want) {
			t.Errorf("got %q, want two lines, the last ending %q", lines, want)
		}
	})
}
