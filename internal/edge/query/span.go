package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Span is a length of time as a user gives it: a number of ledgers, or else a duration.
type Span struct {
	Ledgers  uint32
	Duration time.Duration
}

const month, year = 30 * day, 365 * day

var (
	durationPart  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-zA-Z]+) *`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day, "mo": month, "month": month, "y": year, "yr": year, "year": year,
	}
)

// ParseSpan reads a number of ledgers, or what ParseDuration reads. A span is often months long, so it refuses 1m to 12m.
func ParseSpan(text string) (Span, error) {
	const monthsInAYear = 12
	text = strings.TrimFunc(text, isFiller)
	if n, err := strconv.ParseUint(text, 10, 32); err == nil {
		return Span{Ledgers: uint32(n)}, nil
	}
	if count, isM := strings.CutSuffix(text, "m"); isM {
		if n, err := strconv.ParseFloat(strings.TrimSpace(count), 64); err == nil && n > 0 && n <= monthsInAYear {
			return Span{}, minutesOrMonths(n, "m")
		}
	}
	duration, err := parseDuration(text, ", or a number of ledgers from 0 to 4294967295 in plain digits")
	return Span{Duration: duration}, err
}

// ParseDuration reads a time such as 90d, 1d12h, 6mo, "2 weeks" or 500ms. A month has 30 days and a year 365.
// Its errors are ErrInvalid and name the fix.
func ParseDuration(text string) (time.Duration, error) {
	return parseDuration(strings.TrimFunc(text, isFiller), "")
}

func parseDuration(text, otherForms string) (time.Duration, error) {
	if duration, err := time.ParseDuration(text); err == nil && duration >= 0 {
		return duration, nil
	}
	var total float64
	var previous time.Duration
	for previous == 0 || text != "" {
		part := durationPart.FindStringSubmatch(text)
		var unit time.Duration
		if part != nil {
			name := strings.ToLower(part[2])
			unit = cmp.Or(durationUnits[name], durationUnits[strings.TrimSuffix(name, "s")])
		}
		if unit == 0 {
			return 0, invalid("give a duration in y, mo, w, d, h, min or s, such as 90d%s", otherForms)
		}
		n, _ := strconv.ParseFloat(part[1], 64) // too large a number becomes infinity, which is refused below
		if part[2] == "M" && previous != time.Hour || part[2] == "m" && previous == year {
			return 0, minutesOrMonths(n, part[2])
		}
		total, previous, text = total+n*float64(unit), unit, text[len(part[0]):]
	}
	if total > float64(100*year) {
		return 0, invalid("give a duration of at most 100 years")
	}
	return time.Duration(math.Round(total)), nil
}

func minutesOrMonths(n float64, unit string) error {
	return invalid("%v%s could be minutes or months; give %[1]vmin or %[1]vmo", n, unit)
}

// FormatDuration puts a duration in its two largest units, rounded down, in a form that ParseSpan reads.
func FormatDuration(d time.Duration) string {
	units, names := []time.Duration{day, time.Hour, time.Minute, time.Second}, []string{"d", "h", "min", "s"}
	i := 0
	for i+1 < len(units) && d < units[i] {
		i++
	}
	text := fmt.Sprint(int64(d/units[i]), names[i])
	if rest := d % units[i]; i+1 < len(units) && rest >= units[i+1] {
		text += fmt.Sprint(int64(rest/units[i+1]), names[i+1])
	}
	return text
}

// A Clock converts between ledgers and time. It counts from one ledger's close, at the pace that the network aims for.
type Clock struct {
	Header
	Interval time.Duration
}

// ReadClock returns the clock of a source's ledger.
func ReadClock(ctx context.Context, source Source) (clock Clock, err error) {
	if clock.Header, err = source.Header(ctx); err == nil {
		clock.Interval, err = closeInterval(ctx, source)
	}
	return clock, err
}

// Ledgers returns the number of ledgers that covers a span.
func (c Clock) Ledgers(span Span) uint32 {
	if span.Duration == 0 {
		return span.Ledgers
	}
	return uint32(min((span.Duration+c.Interval-1)/c.Interval, math.MaxUint32))
}

// SecondsTo returns the time until a ledger closes, which is negative for an earlier ledger.
func (c Clock) SecondsTo(ledger uint32) int64 {
	return (int64(ledger) - int64(c.Ledger)) * c.Interval.Milliseconds() / 1000
}

// TimeOf estimates when a ledger closes, in seconds since 1970.
func (c Clock) TimeOf(ledger uint32) int64 { return c.CloseTime + c.SecondsTo(ledger) }

// Describe puts a number of ledgers both ways, as in "17280 ledgers (1d)".
func (c Clock) Describe(ledgers uint32) string {
	duration := min(time.Duration(ledgers), math.MaxInt64/c.Interval) * c.Interval
	return fmt.Sprintf("%d ledgers (%s)", ledgers, FormatDuration(duration))
}
