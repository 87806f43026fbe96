package control

import (
	"context"
	"io"
	"net"
	"net/rpc"
	"sync"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
)

// acceptPause spaces the attempts to accept while the process is out of descriptors.
const acceptPause = 50 * time.Millisecond

// A Handler runs one command. Its context ends when the caller is interrupted or goes away, or the holder stops.
type Handler func(context.Context, *Caller) Outcome

// Serve takes commands for a store that this process has locked, until ctx ends or stop is called. Either cuts the
// callers off at once. stop also waits for the handlers and removes the socket, so it must come before the lock's release.
func Serve(ctx context.Context, storeDir, version string, handle Handler) (stop func(), err error) {
	listener, err := socket.Listen(storeDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	running.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				running.Go(func() { attend(ctx, conn, version, handle) })
			} else {
				pause(ctx, acceptPause)
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}, nil
}

func attend(ctx context.Context, conn net.Conn, version string, handle Handler) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, greetingPrefix+version+"\n"); err != nil {
		return
	}
	caller := &Caller{rpc: rpc.NewClient(conn), reported: make(chan nothing, 1)}
	if err := caller.rpc.Call(serviceName+".Request", nothing{}, &caller.Request); err != nil {
		return
	}
	work, cancel := context.WithCancel(ctx)
	defer cancel()
	helpers.Go(func() {
		_, _ = caller.call(work, "AwaitInterrupt", nothing{}) // a lost connection counts too
		cancel()
	})
	helpers.Go(func() { caller.relayProgress(work) })
	outcome := handle(work, caller)
	if ctx.Err() == nil {
		_, _ = caller.call(ctx, "End", outcome) // the caller may hang up without a reply
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
