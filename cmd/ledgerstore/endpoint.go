package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
)

// An endpoint is what answers at --listen. Without that flag it answers nobody, and its methods only run their work.
type endpoint struct {
	*server.Monitor
	address string
	options *server.Options
	queries *server.Handler // nil until a store is served
	stop    func() error    // ends the server and waits for it; nil until there is one
}

func (a *app) newEndpoint(flags serveFlags) (*endpoint, error) {
	options, err := a.serverOptions(flags)
	if err != nil {
		return nil, err
	}
	monitor, err := server.NewMonitor(options)
	if err != nil {
		return nil, usageError{err}
	}
	monitor.WatchContracts(flags.watch...)
	return &endpoint{Monitor: monitor, address: flags.listen, options: options}, nil
}

// listen answers requests for the length of work, whose context ends if the server fails. Calls may nest: the outer one
// starts the server, and the first to return stops it.
func (e *endpoint) listen(ctx context.Context, work func(context.Context) error) error {
	if e.address == "" {
		return work(ctx)
	}
	if e.stop == nil {
		listener, err := net.Listen("tcp", e.address)
		if err != nil {
			return fmt.Errorf("%w; give --listen another address", err)
		}
		e.options.Logger.Info("listening", "url", "http://"+listener.Addr().String())
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() {
			ended <- server.Serve(ctx, listener, e.Monitor, e.options)
			cancel()
		}()
		e.stop = sync.OnceValue(func() error {
			cancel()
			return <-ended
		})
	}
	err := work(ctx)
	return cmp.Or(e.stop(), err)
}

// serve answers queries from a store for the length of work. The server has stopped on return, so the store may close.
func (e *endpoint) serve(ctx context.Context, s *store.Store, work func(context.Context) error) (err error) {
	if e.address != "" {
		if e.queries, err = e.Attach(s); errors.Is(err, server.ErrOptions) {
			return usageError{err}
		} else if err != nil {
			return err
		}
		defer e.queries.Close()
	}
	return e.listen(ctx, work)
}
