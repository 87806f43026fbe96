package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
)

var (
	errTooSlow = errors.New("the request took too long; ask for less, or try again")
	errBusy    = errors.New("the server is busy; try again")
)

type request struct {
	*http.Request
	body      []byte // all of Body, which has been read
	allowance *allowance
	// whole bounds a request that forwards calls, which may outlast the time for the store's own answers.
	whole context.Context //nolint:containedctx // it lasts no longer than the request
	// freeWorker lets a route that only waits from now on give its worker to the next request.
	freeWorker func()
}

// origin names the web page that sent the request, if one did.
func (r request) origin() string { return r.Header.Get("Origin") }

// A route parses and answers a request.
type route func(context.Context, request) reply

// A refuser words an error that arises outside a route, in that route's dialect.
type refuser func(status int, err error) reply

// workers are the places for requests that are being parsed and answered.
type workers chan struct{}

// take waits for a place until ctx ends. free may be called again, and after an error.
func (w workers) take(ctx context.Context) (free func(), err error) {
	select {
	case w <- struct{}{}:
		return sync.OnceFunc(func() { <-w }), ctx.Err()
	case <-ctx.Done():
		return func() {}, ctx.Err()
	}
}

// admit puts a route within the server's limits. A request needs, in this order: a place among the requests, memory for
// its body, a worker, and memory for its answer. Nothing is parsed until it has the worker.
func (h *Handler) admit(name string, pool workers, refuse refuser, answer route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		allowance := &allowance{limits: &h.limits, unsent: &h.unsent}
		defer allowance.release()
		defer h.requests.Add(-1)
		var out reply
		if h.requests.Add(1) > h.limits.requests {
			out = refuseUnread(w, refuse, errBusy)
		} else if body, release, err := h.readBody(r); err != nil {
			out = refuseUnread(w, refuse, err)
		} else {
			defer release() // in case of a panic
			out = h.compute(request{Request: r, body: body, allowance: allowance}, pool, refuse, answer)
			release()
		}
		h.monitor.metrics.requests.WithLabelValues(name, strconv.Itoa(out.status)).Inc()
		out.send(w)
	})
}

func refuseUnread(w http.ResponseWriter, refuse refuser, err error) reply {
	w.Header().Set("Connection", "close") // or the refusal would wait for the rest of the body
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes; send fewer keys", tooLarge.Limit))
	}
	if errors.Is(err, errBusy) {
		return refuse(http.StatusServiceUnavailable, err)
	}
	return refuse(http.StatusBadRequest, errors.New("the body did not arrive whole; send it again"))
}

// readBody reads a small body at once. For a larger one it first reserves the memory, which release gives back.
// Until then the rest stays with the client and the kernel.
func (h *Handler) readBody(r *http.Request) (body []byte, release func(), err error) {
	size := r.ContentLength
	if size > h.limits.body {
		return nil, nil, &http.MaxBytesError{Limit: h.limits.body}
	}
	if size <= 0 {
		size = h.limits.body
	}
	source := http.MaxBytesReader(nil, r.Body, h.limits.body)
	if body, err = io.ReadAll(io.LimitReader(source, h.limits.small+1)); err != nil || int64(len(body)) <= h.limits.small {
		return body, func() {}, err
	}

	wait, cancel := context.WithTimeout(r.Context(), h.limits.uploadWait)
	defer cancel()
	if h.uploads.Acquire(wait, size) != nil {
		return nil, nil, errBusy
	}
	release = sync.OnceFunc(func() { h.uploads.Release(size) })
	whole := bytes.NewBuffer(append(make([]byte, 0, size+bytes.MinRead), body...))
	if _, err := whole.ReadFrom(source); err != nil {
		release()
		return nil, nil, err
	}
	return whole.Bytes(), release, nil
}

func (h *Handler) compute(in request, pool workers, refuse refuser, answer route) reply {
	whole, end := context.WithTimeoutCause(in.Context(), h.limits.whole(), errTooSlow)
	defer end()
	in.whole = whole
	ctx, cancel := context.WithTimeoutCause(whole, h.limits.time, errTooSlow)
	defer cancel()
	free, err := pool.take(ctx)
	defer free()
	if in.freeWorker = free; err != nil {
		return refuse(http.StatusServiceUnavailable, errTooSlow)
	}
	out := answer(ctx, in)
	if err := in.allowance.hold(out.body.size()); err != nil {
		in.allowance.release()
		return refuse(http.StatusServiceUnavailable, err)
	}
	return out
}
