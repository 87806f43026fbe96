// Package control lets a command run inside the process that holds its store, which is called the holder.
//
// The caller connects to a Unix socket in the store's directory, and the holder greets it with one line that gives its
// version. From then on the holder makes the calls, over net/rpc: it asks for the command line, runs it, and sends the
// outcome. Whatever the command reads or writes outside the store is done by the caller, at the holder's request. So
// standard streams, files and archives behave as if the caller were alone, and its credentials never leave it.
package control

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/ledgerstore/ledgerstore/store"
)

// The greeting's form must never change, since it is how two versions find that they differ.
const greetingPrefix = "ledgerstore "

const (
	serviceName = "Caller"
	chunkSize   = 256 << 10
)

// A Request is a command line, and the facts about its caller that change the output.
type Request struct {
	Args             []string
	WorkingDirectory string
	Width            int // of the results, or zero for any
	StdinIsTerminal  bool
	StdoutIsTerminal bool
}

// An Outcome is how a command ended. Message is empty if Status is zero.
type Outcome struct {
	Status  int
	Message string
}

// A Report is the progress of one step.
type Report struct {
	store.Progress
	Unit    string
	Details []string // keys and values in turn
}

// An Archive is an open history archive.
type Archive interface {
	store.WritableArchive
	io.Closer
	String() string
}

// A handle names something that the caller has open.
type handle = int

const (
	stdin handle = iota
	stdout
	stderr
)

// The messages are aliases because net/rpc takes no unexported named type.
type (
	nothing = struct{}
	// A fileName is a file in an archive, or on the caller's machine if Archive is zero.
	fileName = struct {
		Archive handle
		Name    string
	}
	chunk = struct {
		To   handle
		Data []byte
	}
	attemptEnd = struct {
		Of      handle
		Failure *failure
	}
	// A reply serves every call that can fail. Each fills the fields that it needs.
	reply = struct {
		Handle  handle
		Data    []byte
		Text    string
		Yes     bool
		Failure *failure
	}
)

// classes are the errors that errors.Is still finds after they have crossed the socket.
var classes = []error{io.EOF, fs.ErrNotExist, context.Canceled, syscall.EMFILE, syscall.ENFILE}

// A failure is an error on the wire.
type failure struct {
	Text  string
	Class int // an index into classes, or -1
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{err.Error(), slices.IndexFunc(classes, func(class error) bool { return errors.Is(err, class) })}
}

func (f *failure) err() error {
	switch {
	case f == nil:
		return nil
	case f.Class < 0 || f.Class >= len(classes):
		return errors.New(f.Text)
	case f.Text == classes[f.Class].Error():
		return classes[f.Class] // readers compare io.EOF itself
	default:
		return reworded{f.Text, classes[f.Class]}
	}
}

// A reworded error has one side's text and the other side's cause.
type reworded struct {
	text  string
	cause error
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }
