package query

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Codec moves one part of a Query from and to text.
type Codec struct {
	// Repeats is set if the values of several calls to Set add up.
	Repeats bool
	Set     func(q *Query, text string) error
	// Get returns the texts that Set would need. There are none for a part that is not given.
	Get func(q *Query) []string
}

// single is the codec of the value to which at points. format returns one word, or nothing for a value that is
// not given.
func single[T any](at func(*Query) *T, parse func(string) (T, error), format func(T) string) Codec {
	return Codec{
		Set: func(q *Query, text string) (err error) {
			*at(q), err = parse(text)
			return err
		},
		Get: func(q *Query) []string { return strings.Fields(format(*at(q))) },
	}
}

// optional is the codec of a value that stays nil unless it is given.
func optional[T any](at func(*Query) **T, parse func(string) (T, error), format func(T) string) Codec {
	return single(at, func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}, func(value *T) string {
		if value == nil {
			return ""
		}
		return format(*value)
	})
}

// repeated is the codec of a list, to which each text adds.
func repeated[T any](at func(*Query) *[]T, parse func(string) ([]T, error), format func(T) string) Codec {
	return Codec{
		Repeats: true,
		Set: func(q *Query, text string) error {
			values, err := parse(text)
			*at(q) = append(*at(q), values...)
			return err
		},
		Get: func(q *Query) (texts []string) {
			for _, value := range *at(q) {
				texts = append(texts, format(value))
			}
			return texts
		},
	}
}

// ListOf makes a parser of lists from a parser of one item.
func ListOf[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) ([]T, error) {
		item, err := parse(text)
		return []T{item}, err
	}
}

// nonZero is the codec of a number that is zero unless it is given.
func nonZero(at func(*Query) *uint32) Codec {
	return single(at, ParseCount(1), func(n uint32) string {
		if n == 0 {
			return ""
		}
		return decimal(n)
	})
}

func timeAt(at func(*Query) **time.Time) Codec {
	return optional(at, ParseTime, func(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) })
}

// ledgerOrTime takes a text that starts with a date for a time, and any other for a ledger.
func ledgerOrTime(ledger, moment Codec) Codec {
	return Codec{
		Set: func(q *Query, text string) error {
			if strings.LastIndex(text, "-") > 0 {
				return moment.Set(q, text)
			}
			if err := ledger.Set(q, text); err != nil {
				return fmt.Errorf("%w, or a time such as 2026-06-30T14:05:00Z", err)
			}
			return nil
		},
		Get: func(q *Query) []string { return append(ledger.Get(q), moment.Get(q)...) },
	}
}

func boolean(at func(*Query) *bool) Codec {
	return single(at, func(text string) (bool, error) {
		if text != "true" && text != "false" {
			return false, errors.New("give true or false")
		}
		return text == "true", nil
	}, func(on bool) string {
		if !on {
			return ""
		}
		return "true"
	})
}

// ParseCount returns the parser of a number that is at least least.
func ParseCount(least uint32) func(string) (uint32, error) {
	return func(text string) (uint32, error) {
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if err != nil || uint32(n) < least {
			return 0, fmt.Errorf("give a number from %d to 4294967295, in plain digits", least)
		}
		return uint32(n), nil
	}
}

func decimal(n uint32) string { return strconv.FormatUint(uint64(n), 10) }
