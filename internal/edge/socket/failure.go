package socket

import (
	"errors"
	"io/fs"
	"slices"
)

// A Failure is an error on the wire. A class of errors is known by its text, so errors.Is finds every class that the
// original had.
type Failure struct {
	Text   string   `json:"text"`
	Causes []string `json:"causes"`
}

// FailureOf returns nil for nil.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	f := &Failure{Text: err.Error()}
	if f.add(err); errors.Is(err, fs.ErrNotExist) {
		f.add(fs.ErrNotExist) // the system's error matches it without wrapping it
	}
	return f
}

func (f *Failure) add(err error) {
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.Is makes
	case nil:
		return
	case *Failure:
		f.Causes = append(f.Causes, err.Causes...)
	case interface{ Unwrap() error }:
		f.add(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			f.add(cause)
		}
	}
	f.Causes = append(f.Causes, err.Error())
}

func (f *Failure) Error() string { return f.Text }

// Is serves errors.Is.
func (f *Failure) Is(class error) bool { return slices.Contains(f.Causes, class.Error()) }

// Err returns nil for nil.
func (f *Failure) Err() error {
	if f == nil {
		return nil
	}
	return f
}
