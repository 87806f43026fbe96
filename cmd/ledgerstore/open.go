package main

import (
	"context"
	"errors"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/internal/edge/upkeep"
	"github.com/ledgerstore/ledgerstore/store"
)

const (
	// holderPatience covers the moments in which a holder has the lock but no socket, as it opens or closes the store.
	holderPatience = 2 * time.Second
	lockPause      = 25 * time.Millisecond
)

// An access is what a command does with the store.
type access int

const (
	forReading access = iota
	forWriting
)

// open opens the store in this process.
func (a *app) open(how access) (*store.Store, error) {
	options := a.storeOptions()
	options.ReadOnly = how != forWriting
	return store.Open(a.dir, options)
}

// openOrHolder returns the open store, or else a client of the process that holds it.
func (a *app) openOrHolder(ctx context.Context, how access) (*store.Store, *socket.Client, error) {
	for giveUp := time.Now().Add(holderPatience); ; {
		s, openErr := a.open(how)
		if !errors.Is(openErr, store.ErrLocked) || errors.Is(openErr, fault.ErrBeingRead) {
			return s, nil, openErr
		}
		if holder, err := socket.Reach(ctx, a.dir); !errors.Is(err, socket.ErrNoHolder) {
			return nil, holder, err
		}
		if time.Now().After(giveUp) {
			return nil, nil, openErr
		}
		if err := retry.Sleep(ctx, lockPause); err != nil {
			return nil, nil, err
		}
	}
}

// upkeep prints the result of work on the store: here if it can be opened, and otherwise through the process that holds it.
func (a *app) upkeep(ctx context.Context, how access, work func(upkeep.Store) (result, error)) error {
	run := func(s upkeep.Store) error {
		r, err := work(s)
		if err != nil {
			return err
		}
		return a.print(r)
	}
	s, holder, err := a.openOrHolder(ctx, how)
	if holder != nil {
		return run(upkeep.Client{Holder: holder, Log: a.log})
	}
	return use(func(s *store.Store) error { return run(s) })(s, err)
}
