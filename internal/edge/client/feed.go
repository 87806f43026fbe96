package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
)

// feedSilence is the longest that a feed may say nothing. A server writes at least every 15 s.
const feedSilence = time.Minute

var errFeedBroken = errors.New("the feed has broken off")

// Follow gives visit each ledger of a server's feed. If the feed breaks off, it resumes for about half a minute.
// It ends at the query's ledger, with ctx, or with the error of visit. last is the ledger to resume after, or zero if the
// feed never began.
func (c *Server) Follow(ctx context.Context, q query.Query, visit func(query.Event) error) (last uint32, err error) {
	loop := retry.Loop{Attempts: 10, MaxBackoff: 5 * time.Second, Retryable: func(err error) bool { return last != 0 && errors.Is(err, errFeedBroken) }}
	err = loop.Do(ctx, func() error {
		return c.readFeed(ctx, q, func(since uint32) { q.Since, q.SinceTime, last = since, nil, since }, func(event query.Event) error {
			if err := visit(event); err != nil {
				return err
			}
			loop.Reset()
			q.Since, last = event.Ledger, event.Ledger
			return nil
		})
	})
	return last, err
}

// Follow is Server.Follow for the process that holds the store. It needs no ledger to be held, so it lets go of that.
func (h *Holder) Follow(ctx context.Context, q query.Query, visit func(query.Event) error) (last uint32, err error) {
	h.release()
	holder := Server{base: &url.URL{Scheme: "http", Host: "holder"}, name: "the process that holds the store", feeds: h.socket}
	return holder.Follow(ctx, q, visit)
}

func (c *Server) readFeed(ctx context.Context, q query.Query, begin func(since uint32), visit func(query.Event) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(feedSilence, cancel)
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath(query.Routes[q.Kind].Name).String(), strings.NewReader(q.Form().Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "text/event-stream")
	response, err := (&http.Client{Transport: c.feeds}).Do(request)
	if err != nil {
		if errors.Is(err, socket.ErrCutOff) {
			return fmt.Errorf("%w: %s has stopped", errFeedBroken, c.name)
		}
		return fmt.Errorf("%w: %w", errFeedBroken, c.unreachable(err))
	}
	defer response.Body.Close()
	since, sinceErr := strconv.ParseUint(response.Header.Get(query.SinceHeader), 10, 32)
	if response.StatusCode != http.StatusOK || sinceErr != nil {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status says enough without it
		if err = c.explain(response.StatusCode, body); response.StatusCode == http.StatusServiceUnavailable {
			err = fmt.Errorf("%w: %w", errFeedBroken, err)
		}
		return err
	}
	begin(uint32(since))

	lines, kind := bufio.NewScanner(response.Body), ""
	lines.Buffer(nil, 2*query.MaxEventSize)
	for ; lines.Scan(); silence.Reset(feedSilence) {
		silence.Stop() // visit may wait for its own reader
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(": "))
		var event query.Event
		switch {
		case string(field) == "event":
			kind = string(value)
		case string(field) != "data":
		case kind == "end":
			return nil
		case kind == "error":
			return c.explain(http.StatusInternalServerError, value)
		case json.Unmarshal(value, &event) != nil:
			return errFeedBroken // within this line
		default:
			if err := visit(event); err != nil {
				return err
			}
		}
	}
	return errFeedBroken
}
