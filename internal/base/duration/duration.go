// Package duration is the one grammar for lengths of time, which every flag and parameter shares.
package duration

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Day is the longest unit that has an exact length.
const Day = 24 * time.Hour

const month, year = 30 * Day, 365 * Day

var (
	part  = regexp.MustCompile(`^(\d*\.?\d+) *([a-zA-Z]+) *`)
	units = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": Day, "day": Day, "w": 7 * Day, "week": 7 * Day, "mo": month, "month": month, "y": year, "yr": year, "year": year,
	}
)

// ErrMalformed is the error of a text that is no duration at all.
var ErrMalformed = errors.New("give a duration in y, mo, w, d, h, min or s, such as 90d")

// Parse reads a time such as 90d, 1d12h, 6mo, "2 weeks" or 500ms. A month has 30 days and a year 365.
// A leading m with a count of up to likelyMonths could mean either minutes or months, and is refused.
func Parse(text string, likelyMonths float64) (time.Duration, error) {
	var total float64
	var previous time.Duration
	for previous == 0 || text != "" {
		next := part.FindStringSubmatch(text)
		if next == nil {
			return 0, ErrMalformed
		}
		name := strings.ToLower(next[2])
		unit := cmp.Or(units[name], units[strings.TrimSuffix(name, "s")])
		if unit == 0 {
			return 0, ErrMalformed
		}
		n, _ := strconv.ParseFloat(next[1], 64) // too large a number becomes infinity, which is refused below
		if name == "m" && n > 0 && previous != time.Hour && (next[2] == "M" || previous == year || previous == 0 && n <= likelyMonths) {
			return 0, fmt.Errorf("%v%s could be minutes or months; give %[1]vmin or %[1]vmo", n, next[2])
		}
		total, previous, text = total+n*float64(unit), unit, text[len(next[0]):]
	}
	if total > float64(100*year) {
		return 0, errors.New("give a duration of at most 100 years")
	}
	return time.Duration(math.Round(total)), nil
}

var (
	printedUnits = []time.Duration{Day, time.Hour, time.Minute, time.Second}
	printedNames = []string{"d", "h", "min", "s"}
)

// Exact writes a duration in the largest unit that it is a multiple of.
func Exact(d time.Duration) string {
	for i, unit := range printedUnits {
		if d%unit == 0 {
			return fmt.Sprint(int64(d/unit), printedNames[i])
		}
	}
	return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s"
}

// Rounded writes a duration in its two largest units, rounded down.
func Rounded(d time.Duration) string {
	i := 0
	for i+1 < len(printedUnits) && d < printedUnits[i] {
		i++
	}
	text := fmt.Sprint(int64(d/printedUnits[i]), printedNames[i])
	if rest := d % printedUnits[i]; i+1 < len(printedUnits) && rest >= printedUnits[i+1] {
		text += fmt.Sprint(int64(rest/printedUnits[i+1]), printedNames[i+1])
	}
	return text
}
