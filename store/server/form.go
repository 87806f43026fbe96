package server

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// A form is the parameters of a request's URL and body that have not been read yet, and the first fault in the others.
type form struct {
	values url.Values
	known  []string // the names that have been asked for
	err    error
}

func newForm(in request) *form {
	values, err := url.ParseQuery(in.query + "&" + strings.TrimSpace(string(in.body)))
	f := &form{values: values}
	if err != nil {
		f.fail("the parameters are not a URL-encoded form: %w", err)
	}
	return f
}

func (f *form) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fault.New(query.ErrInvalid, format, args...)
	}
}

// finish refuses what was not read, since a mistyped filter would otherwise pick everything.
// That comes before other faults, which it may have caused.
func (f *form) finish() error {
	for name := range f.values {
		return fault.New(query.ErrInvalid, "this route has no parameter %.40q; it takes %s", name, strings.Join(f.known, ", "))
	}
	return f.err
}

// all reads a parameter that may be repeated.
func all[T any](f *form, name string, parse func(string) (T, error)) (values []T) {
	f.known = append(f.known, name)
	defer delete(f.values, name)
	for _, text := range f.values[name] {
		if f.err != nil {
			return nil
		}
		value, err := parse(text)
		if err != nil {
			f.fail("%s: %w", name, err)
		}
		values = append(values, value)
	}
	return values
}

// one reads a parameter, and returns nil if it is not given.
func one[T any](f *form, name string, parse func(string) (T, error)) *T {
	if len(f.values[name]) > 1 {
		f.fail("give %s once", name)
	}
	if values := all(f, name, parse); len(values) == 1 {
		return &values[0]
	}
	return nil
}

func parseNumber(text string) (uint32, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, errors.New("give a number from 0 to 4294967295, in plain digits")
	}
	return uint32(n), nil
}

func parseBool(text string) (bool, error) {
	if text != "true" && text != "false" {
		return false, errors.New("give true or false")
	}
	return text == "true", nil
}
