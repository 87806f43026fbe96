package control

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
)

// ErrCutOff means that the holder stopped, or was killed, in the middle of a command.
var ErrCutOff = errors.New("the process that holds the store stopped before the command was done")

// A VersionError means that the holder is another build, whose commands may differ.
type VersionError struct{ Holder, Caller string }

func (e *VersionError) Error() string {
	return fmt.Sprintf("the process that holds the store is ledgerstore %s, and this is %s", e.Holder, e.Caller)
}

// Surroundings are what a caller lends to its command. The functions may be called concurrently.
type Surroundings struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	IsStdout       func(path string) bool
	// WriteFile and OpenArchive are given only names that stand in the request's arguments.
	WriteFile   func(path string, write func(io.Writer) error) error
	OpenArchive func(ctx context.Context, location string) (Archive, error)
	Show        func(Report)
	EndProgress func()
}

// Send has the store's holder run a command. When ctx ends the command is cancelled, and Send still waits for its
// outcome. Files that were being written are finished or removed on return. After ErrNoHolder nothing has been run.
func Send(ctx context.Context, storeDir, version string, request Request, here Surroundings) (Outcome, error) {
	conn, err := socket.Dial(storeDir)
	if err != nil {
		return Outcome{}, err
	}
	defer conn.Close()
	in := bufio.NewReader(conn)
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	greeting, err := in.ReadSlice('\n')
	if !keepOpen() {
		return Outcome{}, ctx.Err()
	}
	if err != nil {
		return Outcome{}, socket.ErrNoHolder // it was stopping
	}
	if holder := strings.TrimPrefix(strings.TrimSuffix(string(greeting), "\n"), greetingPrefix); holder != version {
		return Outcome{}, &VersionError{holder, version}
	}

	lent := newService(ctx, request, here)
	defer lent.close()
	calls := rpc.NewServer()
	if err := calls.RegisterName(serviceName, lent); err != nil {
		return Outcome{}, err
	}
	// ServeConn outlasts its connection while a call waits, as for standard input, so it cannot be waited for.
	lost := make(chan nothing, 1)
	go calls.ServeConn(watchedConn{conn, in, lost})
	select {
	case outcome := <-lent.outcome:
		return outcome, nil
	case <-lost:
		// The holder hangs up once it has sent the outcome, so both may be ready.
		if len(lent.outcome) > 0 {
			return <-lent.outcome, nil
		}
		return Outcome{}, ErrCutOff
	}
}

// A watchedConn tells when it has failed or been closed.
type watchedConn struct {
	io.WriteCloser
	in   io.Reader
	lost chan<- nothing
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if err != nil {
		select {
		case c.lost <- nothing{}:
		default:
		}
	}
	return n, err
}
