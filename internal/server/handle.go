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

var errTooSlow = errors.New("the request took too long; ask for less, or try again")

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

var busy = textReply(http.StatusServiceUnavailable, "the server is busy; try again\n")

// handle puts a route within the server's limits.
func (s *Server) handle(name string, pool workers, answer route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := busy
		defer s.requests.Add(-1)
		if s.requests.Add(1) <= s.limits.requests {
			out = s.compute(w, r, pool, answer)
		} else {
			w.Header().Set("Connection", "close") // or the refusal would wait for the body
		}
		if size := int64(len(out.body)); size > smallAnswer {
			defer s.unsent.Add(-size)
			if s.unsent.Add(size) > s.limits.unsent {
				out = busy
			}
		}
		s.metrics.requests.WithLabelValues(name, strconv.Itoa(out.status)).Inc()
		w.Header().Set("Content-Type", out.contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(out.body)))
		w.WriteHeader(out.status)
		_, _ = w.Write(out.body) // the client has gone
	})
}

func (s *Server) compute(w http.ResponseWriter, r *http.Request, pool workers, answer route) reply {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.limits.body))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return textReply(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d bytes; send fewer keys\n", s.limits.body))
	}
	if err != nil {
		return textReply(http.StatusBadRequest, "the body did not arrive whole\n")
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
