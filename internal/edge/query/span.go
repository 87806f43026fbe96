package query

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
)

// A Span is a length of time as a user gives it: a number of ledgers, or else a duration.
type Span struct {
	Ledgers  uint32
	Duration time.Duration
}

// ParseSpan reads a number of ledgers, or a duration. A span is often months long, so it refuses 1m to 12m.
func ParseSpan(text string) (Span, error) {
	const monthsInAYear = 12
	text = strings.TrimFunc(text, isFiller)
	if n, err := strconv.ParseUint(text, 10, 32); err == nil {
		return Span{Ledgers: uint32(n)}, nil
	}
	length, err := duration.Parse(text, monthsInAYear)
	switch {
	case errors.Is(err, duration.ErrMalformed):
		return Span{}, invalid("%w, or a number of ledgers from 0 to 4294967295 in plain digits", err)
	case err != nil:
		return Span{}, invalid("%w", err)
	}
	return Span{Duration: length}, nil
}

// String returns text that ParseSpan reads. It rounds a duration up to whole seconds.
func (s Span) String() string {
	if s.Duration == 0 {
		return decimal(s.Ledgers)
	}
	return fmt.Sprintf("%.0fs", math.Ceil(s.Duration.Seconds()))
}

// A Clock converts between ledgers and time. It counts from one ledger's close, at the pace that the network aims for.
type Clock struct {
	*Header
	Interval time.Duration
}

// ReadClock returns the clock of a source's ledger. The interval is a setting from protocol 23.
func ReadClock(ctx context.Context, source Source) (Clock, error) {
	header, err := ReadHeader(ctx, source)
	if err != nil {
		return Clock{}, err
	}
	entry, err := setting(ctx, source, xdr.ConfigSettingIdConfigSettingScpTiming)
	if timing := entry.ContractScpTiming; timing != nil && timing.LedgerTargetCloseTimeMilliseconds > 0 {
		return Clock{header, time.Duration(timing.LedgerTargetCloseTimeMilliseconds) * time.Millisecond}, nil
	}
	return Clock{header, 5 * time.Second}, err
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
	length := min(time.Duration(ledgers), math.MaxInt64/c.Interval) * c.Interval
	return fmt.Sprintf("%d ledgers (%s)", ledgers, duration.Rounded(length))
}
