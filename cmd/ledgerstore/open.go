package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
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
	forCopying        // reading that builds a second store, with memory to match
	forWriting
)

// open opens the store in this process.
func (a *app) open(how access) (*store.Store, error) {
	options := a.storeOptions()
	options.ReadOnly = how != forWriting
	return store.Open(a.dir, options)
}

// openOrHolder returns the open store, or else a client of the process that holds it, for requests to socket.URL.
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
		if err := pauseForLock(a.ctx); err != nil {
			return nil, nil, err
		}
	}
}

func pauseForLock(ctx context.Context) error {
	select {
	case <-time.After(lockPause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
