package store

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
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

const day = 24 * time.Hour

// ParseRetention reads "all", "none", a number of ledgers, or a duration such as "7d", "36h" or "1d12h".
func ParseRetention(text string) (Retention, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if word == "all" || word == "none" {
		return Retention{All: word == "all"}, nil
	}
	// Zero is refused, because a slip must not drop the history.
	if ledgers, err := strconv.ParseUint(word, 10, 32); err == nil && ledgers > 0 {
		return Retention{Ledgers: uint32(ledgers)}, nil
	}
	if age := parseAge(word); age > 0 {
		return Retention{Age: age}, nil
	}
	return Retention{}, fmt.Errorf("%q is not all, none, a number of ledgers from 1 to %d, or a duration such as 7d or 36h", text, uint32(math.MaxUint32))
}

// parseAge is time.ParseDuration with days. It returns zero for anything else.
func parseAge(text string) (age time.Duration) {
	if count, rest, found := strings.Cut(text, "d"); found {
		hours, err := time.ParseDuration(count + "h")
		if err != nil || hours < 0 || hours > math.MaxInt64/24 || strings.Trim(count, "0123456789.") != "" {
			return 0
		}
		if age, text = 24*hours, rest; rest == "" {
			return age
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 {
		return 0
	}
	return age + rest
}

// String returns the form that [ParseRetention] reads, if at most one field is set.
func (r Retention) String() string {
	age := r.Age.String()
	if r.Age%day == 0 {
		age = fmt.Sprintf("%dd", r.Age/day)
	} else if r.Age%time.Hour == 0 {
		age = fmt.Sprintf("%dh", r.Age/time.Hour)
	}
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
