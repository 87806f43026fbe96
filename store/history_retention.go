package store

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
)

// A Retention says which past ledgers a store keeps. The zero value keeps none. With several fields set, a ledger is
// kept if any of them asks for it.
type Retention struct {
	// All keeps every ledger.
	All bool
	// Ledgers keeps that many before the last.
	Ledgers uint32
	// Age keeps the state at every moment of that long a time before the last ledger closed.
	Age time.Duration
}

func (r Retention) check() error {
	if r.Age < 0 {
		return fmt.Errorf("history cannot be kept for a negative time, %v", r.Age)
	}
	return nil
}

// ParseRetention reads "all", "none", a number of ledgers, or a duration such as "7d", "36h" or "6mo". It refuses "6m",
// which could be minutes or months.
func ParseRetention(text string) (Retention, error) {
	text = strings.TrimSpace(text)
	if word := strings.ToLower(text); word == "all" || word == "none" {
		return Retention{All: word == "all"}, nil
	}
	// Zero is refused, because a slip must not drop the history.
	if ledgers, err := strconv.ParseUint(text, 10, 32); err == nil && ledgers > 0 {
		return Retention{Ledgers: uint32(ledgers)}, nil
	}
	age, err := duration.Parse(text, math.Inf(1))
	if err == nil && age == 0 || errors.Is(err, duration.ErrMalformed) {
		err = fmt.Errorf("%q is not all, none, a number of ledgers from 1 to %d, or a duration such as 7d or 6mo", text, uint32(math.MaxUint32))
	}
	return Retention{Age: age}, err
}

// String returns the form that [ParseRetention] reads, if at most one field is set.
func (r Retention) String() string {
	age := duration.Exact(r.Age)
	switch {
	case r.All:
		return "all"
	case r == Retention{}:
		return "none"
	case r.Age == 0:
		return fmt.Sprint(r.Ledgers)
	case r.Ledgers == 0:
		return age
	default:
		return fmt.Sprintf("%d and %s", r.Ledgers, age)
	}
}
