package query

import (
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

var (
	spanPart  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]+) *`)
	spanUnits = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hour": time.Hour, "d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
)

// ParseSpan reads a number of ledgers, or a duration such as 90d, 36h, 1d12h or "2 weeks".
func ParseSpan(text string) (Span, error) {
	const monthsInAYear, longest = 12, 100 * 365 * day
	rest := strings.ToLower(strings.TrimFunc(text, isFiller))
	if n, err := strconv.ParseUint(rest, 10, 32); err == nil {
		return Span{Ledgers: uint32(n)}, nil
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		part := spanPart.FindStringSubmatch(rest)
		var unit time.Duration
		if part != nil && part[2] != "ms" {
			unit = max(spanUnits[part[2]], spanUnits[strings.TrimSuffix(part[2], "s")])
		}
		if unit == 0 {
			return Span{}, invalid("give a duration in w, d, h, min or s, such as 90d, or a number of ledgers from 0 to 4294967295 in plain digits")
		}
		n, _ := strconv.ParseFloat(part[1], 64) // too large a number becomes infinity, which is refused below
		if rest = rest[len(part[0]):]; first && rest == "" && part[2] == "m" && n <= monthsInAYear {
			return Span{}, invalid("%vm could be minutes or months; give %[1]vmin or %vd", n, 30*n)
		}
		total += n * float64(unit)
	}
	if total > float64(longest) {
		return Span{}, invalid("give a duration of at most 100 years")
	}
	return Span{Duration: time.Duration(math.Round(total))}, nil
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
