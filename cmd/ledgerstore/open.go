package main

import (
	"errors"
	"net/http"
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
func (a *app) openOrHolder(how access) (*store.Store, *http.Client, error) {
	for giveUp := time.Now().Add(holderPatience); ; {
		s, openErr := a.open(how)
		if !errors.Is(openErr, store.ErrLocked) || errors.Is(openErr, fault.ErrBeingRead) {
			return s, nil, openErr
		}
		if holder, err := socket.Reach(a.ctx, a.dir); !errors.Is(err, socket.ErrNoHolder) {
			return nil, holder, err
		}
		if time.Now().After(giveUp) {
			return nil, nil, openErr
		}
		if err := retry.Sleep(a.ctx, lockPause); err != nil {
			return nil, nil, err
		}
	}
}

// upkeep runs work on the store: here if it can be opened, and otherwise through the process that holds it.
func (a *app) upkeep(how access, work func(upkeep.Store) error) error {
	s, holder, err := a.openOrHolder(how)
	if holder != nil {
		return work(upkeep.Client{Holder: holder, Log: a.log})
	}
	return use(func(s *store.Store) error { return work(s) })(s, err)
}
