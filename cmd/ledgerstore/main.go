// Command ledgerstore imports, follows, checks and queries a Stellar ledger store.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

const (
	exitFailed   = 1
	exitUsage    = 2
	exitDamage   = 3
	exitExpiring = 4
)

// stopGrace is how long a signal waits for a clean close. Leaving without one loses nothing, as in a crash.
const stopGrace = 1500 * time.Millisecond

var errInterrupted = errors.New("interrupted; run the same command to continue")

func main() {
	socket.Version = buildVersion()
	ctx, interrupt := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	a := newApp(os.Stdin, os.Stdout, os.Stderr)
	go func() {
		<-signals
		interrupt(errInterrupted)
		select {
		case <-signals:
		case <-time.After(stopGrace):
		}
		removePartialOutput()
		os.Exit(a.report(errInterrupted))
	}()
	os.Exit(a.report(a.run(ctx, os.Args[1:])))
}

// report prints an error and returns the exit status for it.
func (a *app) report(err error) int {
	if err == nil {
		return 0
	}
	if log := a.jsonLog.Load(); log != nil {
		log.Error("exiting", "error", withAdvice(err))
	} else {
		fmt.Fprintln(hidingSeeds{a.stderr}, "ledgerstore:", printableLines(withAdvice(err)))
	}
	switch {
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.Is(err, store.ErrCorrupt), errors.Is(err, store.ErrHashMismatch):
		return exitDamage
	case errors.Is(err, errExpiring):
		return exitExpiring
	default:
		return exitFailed
	}
}

// A usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
