package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/control"
	"github.com/ledgerstore/ledgerstore/store"
)

// This file is the side of run and follow, which hold a store and run other processes' commands on it.
// handover.go is the side of those processes.

// The holder runs one command at once for each memoryPerCommand of its budget.
const memoryPerCommand, fewestCommands = 32 << 20, 4

// A holder runs commands on the store that this process has open.
type holder struct {
	store *store.Store
	log   *slog.Logger
	// places bounds the commands under way. Those that change or copy the store also need the one heavy turn.
	places, heavyTurn turns
}

// takeCommands lets other processes run commands on s, until ctx ends or stop is called. stop comes before s.Close.
func (a *app) takeCommands(ctx context.Context, s *store.Store) (stop func()) {
	h := &holder{store: s, log: a.log, places: make(turns, max(a.memory/memoryPerCommand, fewestCommands)), heavyTurn: make(turns, 1)}
	stop, err := control.Serve(ctx, a.dir, buildVersion(), h.run)
	if err != nil {
		// Some filesystems have no sockets, and following matters more.
		a.log.Warn("other commands cannot use the store while this one runs", "error", err)
		return func() {}
	}
	return stop
}

// run runs the caller's command line from its start, as main does.
func (h *holder) run(ctx context.Context, caller *control.Caller) (outcome control.Outcome) {
	defer func() {
		if bug := recover(); bug != nil {
			h.log.Error("a command panicked", "panic", bug, "stack", string(debug.Stack()))
			outcome = outcomeOf(errors.New("the command met a bug; see the log of the process that holds the store"))
		}
	}()
	v := &visit{Caller: caller, holder: h, ctx: ctx, waitLog: slog.New(slog.NewTextHandler(caller.Stderr(ctx), nil))}
	leave, err := h.places.take(v, "waiting for one of the other commands on this store to end")
	if err != nil {
		return outcomeOf(err)
	}
	defer leave()
	a := newApp(caller.Stdin(ctx), visitOutput{v, caller.Stdout(ctx), caller.StdoutIsTerminal}, visitOutput{v, caller.Stderr(ctx), false})
	a.visit, a.progress.caller, a.stdin.terminal = v, caller, caller.StdinIsTerminal
	a.stdin.forget()
	return outcomeOf(a.run(ctx, caller.Args))
}

// A visit is one command that the holder runs for a caller.
type visit struct {
	*control.Caller
	holder  *holder
	ctx     context.Context
	waitLog *slog.Logger
	// arrived is set once the command asks for the store. The caller has run it that far, and shown what it printed.
	arrived atomic.Bool
}

func (v *visit) use(how access, work func(*store.Store) error) error {
	v.arrived.Store(true)
	if how != forReading {
		leave, err := v.holder.heavyTurn.take(v, "waiting for another command that changes or copies this store to end")
		if err != nil {
			return err
		}
		defer leave()
	}
	return work(v.holder.store)
}

// absolute returns a path from the command line in a form that the store can use, in whichever process the command runs.
func (a *app) absolute(path string) (string, error) {
	switch {
	case a.visit == nil || filepath.IsAbs(path):
		return path, nil
	case a.visit.WorkingDirectory == "":
		return "", errors.New("the working directory is gone; give an absolute path")
	default:
		return filepath.Join(a.visit.WorkingDirectory, path), nil
	}
}

// A visitOutput is the caller's standard output or error, without what the caller has shown already.
type visitOutput struct {
	visit    *visit
	to       io.Writer
	terminal bool
}

func (o visitOutput) Write(p []byte) (int, error) {
	if !o.visit.arrived.Load() {
		return len(p), nil
	}
	return o.to.Write(p)
}

// turns is a semaphore that tells a caller when it must wait.
type turns chan struct{}

func (t turns) take(v *visit, waiting string) (leave func(), err error) {
	for notice := time.After(waitNotice); ; {
		select {
		case t <- struct{}{}:
			return func() { <-t }, nil
		case <-notice:
			v.waitLog.Info(waiting)
		case <-v.ctx.Done():
			return nil, v.ctx.Err()
		}
	}
}

// afterReaders opens the store for writing once its readers have gone, and says that it waits.
func (a *app) afterReaders(ctx context.Context, open func(context.Context) (*store.Store, error)) (*store.Store, error) {
	for said := false; ; said = true {
		s, err := open(ctx)
		if !errors.Is(err, fault.ErrBeingRead) {
			return s, err
		}
		if !said {
			a.log.Info("waiting for the commands that are reading the store to end", "dir", a.dir)
		}
		if err := pauseForLock(ctx); err != nil {
			return nil, err
		}
	}
}
