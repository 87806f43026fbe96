package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// smallAnswer is the size up to which an answer is sent however many others are waiting to be read.
const smallAnswer = 64 << 10

var (
	errTooSlow = errors.New("the request took too long; ask for less, or try again")
	errBusy    = errors.New("the server is busy; try again")
)

type request struct {
	query string
	body  []byte
}

type reply struct {
	status      int
	contentType string
	body        []byte
}

// A route answers a request. Its context may have ended in the queue already, which it reports in its own dialect.
type route func(context.Context, request) reply

// workers are the places for requests that are being computed.
type workers chan struct{}

func textReply(status int, text string) reply {
	return reply{status, "text/plain; charset=utf-8", []byte(text)}
}

func jsonReply[T any](status int, value T) reply {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return textReply(http.StatusInternalServerError, err.Error()+"\n")
	}
	return reply{status, "application/json", body.Bytes()}
}

// A refuser words an error that arises outside a route.
type refuser func(status int, err error) reply

func refuseInText(status int, err error) reply { return textReply(status, err.Error()+"\n") }

// handle puts a route within the server's limits.
func (s *Server) handle(name string, pool workers, refuse refuser, answer route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var out reply
		defer s.requests.Add(-1)
		if s.requests.Add(1) <= s.limits.requests {
			out = s.compute(w, r, pool, refuse, answer)
		} else {
			w.Header().Set("Connection", "close") // or the refusal would wait for the body
			out = refuse(http.StatusServiceUnavailable, errBusy)
		}
		if size := int64(len(out.body)); size > smallAnswer {
			defer s.unsent.Add(-size)
			if s.unsent.Add(size) > s.limits.unsent {
				out = refuse(http.StatusServiceUnavailable, errBusy)
			}
		}
		s.metrics.requests.WithLabelValues(name, strconv.Itoa(out.status)).Inc()
		w.Header().Set("Content-Type", out.contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(out.body)))
		w.WriteHeader(out.status)
		_, _ = w.Write(out.body) // the client has gone
	})
}

func (s *Server) compute(w http.ResponseWriter, r *http.Request, pool workers, refuse refuser, answer route) reply {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.limits.body))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes; send fewer keys", s.limits.body))
	}
	if err != nil {
		return refuse(http.StatusBadRequest, errors.New("the body did not arrive whole; send it again"))
	}
	ctx, cancel := context.WithTimeoutCause(r.Context(), s.limits.time, errTooSlow)
	defer cancel()
	select {
	case pool <- struct{}{}:
		defer func() { <-pool }()
	case <-ctx.Done():
	}
	return answer(ctx, request{r.URL.RawQuery, body})
}
