package socket

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Serve answers the callers of this version until ctx ends, and then cuts them off at once. It returns when their
// handlers have ended and the listener is closed. A caller may pause for as long as it likes.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	var connections sync.WaitGroup
	web := &http.Server{
		Handler: SameVersion(handler), ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				connections.Add(1)
			case http.StateClosed, http.StateHijacked:
				connections.Done()
			}
		},
	}
	// Requests are cancelled only after their connections have closed, so no caller mistakes that for its own failure.
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	web.BaseContext = func(net.Listener) context.Context { return requests }
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	err := web.Serve(listener)
	_ = web.Close()
	cancel()
	connections.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}
