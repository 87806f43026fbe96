package duration_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
)

func TestParseIncludesGosForms(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"2m": 2 * time.Minute, "5min": 5 * time.Minute, "1m30s": 90 * time.Second, "500ms": time.Second / 2, ".5s": time.Second / 2,
		"175200h": 175200 * time.Hour, "7300d": 175200 * time.Hour, "20y": 175200 * time.Hour, "6mo": 180 * duration.Day,
	} {
		if got, err := duration.Parse(text, 0); got != want || err != nil {
			t.Errorf("%q: %v, %v", text, got, err)
		}
		if again, err := duration.Parse(duration.Exact(want), math.Inf(1)); again != want || err != nil {
			t.Errorf("%q is written as %s, which reads as %v, %v", text, duration.Exact(want), again, err)
		}
	}
	for _, text := range []string{"", "30", "-1s", "2M"} {
		if got, err := duration.Parse(text, 0); err == nil {
			t.Errorf("%q: %v", text, got)
		}
	}
}

func TestAnMThatMayMeanMonthsIsRefusedWithBothReadings(t *testing.T) {
	for _, text := range []string{"6m", "6M", "6 m", "6m15d", "1y6m"} {
		if _, err := duration.Parse(text, 12); err == nil || !strings.Contains(err.Error(), "6min or 6mo") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
