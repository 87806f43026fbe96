package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/control"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
)

// A command runs in its own process until it asks for the store. If run or follow holds the store, the command is
// handed over: the holder runs the same command line from its start. So what a command does before it asks for the
// store happens twice, and must change nothing. After that it reaches the outside only through app: its streams,
// progress, writeFile, openTree and absolute.

const (
	// waitNotice is how long a command waits for its turn before it says so.
	waitNotice = 100 * time.Millisecond
)

// handedOver ends the caller's own run of a command that the holder has run, even with success.
type handedOver struct{ control.Outcome }

func (h handedOver) Error() string { return h.Message }

// withStore runs work on the store: here if it can be opened, and otherwise in the process that holds it.
func (a *app) withStore(how access, work func(*store.Store) error) error {
	if a.visit != nil {
		return a.visit.use(how, work)
	}
	for giveUp := time.Now().Add(holderPatience); ; {
		s, openErr := a.open(how)
		// A command that has had the store before cannot start again.
		if !errors.Is(openErr, store.ErrLocked) || errors.Is(openErr, fault.ErrBeingRead) || a.hadStore {
			a.hadStore = true
			a.stdin.forget()
			return use(work)(s, openErr)
		}
		if err := a.handOver(); !errors.Is(err, socket.ErrNoHolder) {
			return err
		}
		if time.Now().After(giveUp) {
			return openErr
		}
		if err := pauseForLock(a.ctx); err != nil {
			return err
		}
	}
}

// handOver never returns nil.
func (a *app) handOver() error {
	workingDirectory, _ := os.Getwd() // absolute reports that there is none, if it matters
	request := control.Request{
		Args: a.args, WorkingDirectory: workingDirectory, Width: a.width(),
		StdinIsTerminal: isTerminal(a.stdin), StdoutIsTerminal: isTerminal(a.stdout),
	}
	outcome, err := control.Send(a.ctx, a.dir, buildVersion(), request, control.Surroundings{
		Stdin: a.stdin.fromStart(), Stdout: a.stdout, Stderr: aboveBar{a.progress},
		IsStdout: a.isStdout, WriteFile: a.writeFile, Show: a.progress.showRelayed, EndProgress: a.progress.finish,
		OpenArchive: func(ctx context.Context, location string) (control.Archive, error) {
			return a.openTree(ctx, location, nil)
		},
	})
	switch {
	case a.ctx.Err() != nil && (err != nil || outcome.Status == exitFailed):
		return a.ctx.Err()
	case err != nil:
		return err
	default:
		return handedOver{outcome}
	}
}

// relay sends progress to the caller, who shows it as its own.
func (p *progress) relay(now store.Progress, unit string, details []any) {
	report := control.Report{Progress: now, Unit: unit}
	for _, detail := range details {
		report.Details = append(report.Details, fmt.Sprint(detail))
	}
	p.caller.Report(report)
}

func (p *progress) showRelayed(report control.Report) {
	var details []any
	for _, detail := range report.Details {
		details = append(details, detail)
	}
	p.report(report.Progress, report.Unit, details...)
}

// An input is standard input. It keeps what is read before the store is open, for a holder to read again.
type input struct {
	stream   io.Reader
	terminal bool
	kept     *bytes.Buffer // nil once the command is sure to run here
}

func newInput(stream io.Reader) *input {
	return &input{stream: stream, terminal: isTerminal(stream), kept: new(bytes.Buffer)}
}

func (in *input) Read(p []byte) (int, error) {
	n, err := in.stream.Read(p)
	if in.kept != nil {
		in.kept.Write(p[:n])
		if err == io.EOF {
			in.stream = new(bytes.Buffer) // a terminal would wait for a second end
		}
	}
	return n, err
}

func (in *input) forget() { in.kept = nil }

func (in *input) fromStart() io.Reader {
	return io.MultiReader(bytes.NewReader(in.kept.Bytes()), in.stream)
}
