package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

const (
	fewestConnections, mostConnections = 8, 2000
	// connectionMemory covers a connection's buffers, its goroutines and its header.
	connectionMemory = 64 << 10

	maxHeaderSize = 32 << 10
	readTimeout   = 10 * time.Second
	writeTimeout  = 30 * time.Second
	idleTimeout   = time.Minute
	stopTimeout   = 300 * time.Millisecond
)

// Serve runs handler, which is a [Handler] or wraps one, until ctx ends. It then returns nil promptly. It always closes
// the listener.
//
// It drops slow and idle clients. It accepts only as many connections as fit in Options.Memory, and in the file
// descriptors that are left when one store has all that it may need, so clients cannot make the store fail.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, o *Options) error {
	defer listener.Close()
	options, err := o.resolve()
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderSize, ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelWarn),
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout, ConnState: trackHeader,
	}
	defer web.Close()
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(headerGuard{netutil.LimitListener(listener, maxConnections(options))}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	_ = web.Shutdown(grace) // Close cuts off the clients that outlast it
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func maxConnections(o Options) int {
	wanted := int(min(o.Memory/connectionMemory, mostConnections))
	spare := disk.FreeDescriptors() - disk.StoreFiles()
	if o.Upstream != nil {
		spare -= upstreamConnections
	}
	if spare >= wanted {
		return wanted
	}
	connections := max(spare, fewestConnections)
	o.Logger.Warn("the limit on open files leaves room for fewer connections", "connections", connections, "openFiles", disk.DescriptorLimit())
	return connections
}
