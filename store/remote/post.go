package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// Post sends a JSON request, which must be safe to repeat, to the location itself. It returns the
// answer, decompressed, or ErrTooLarge for one over limit bytes. Only http(s) supports it.
func (t *Tree) Post(ctx context.Context, request []byte, limit int64) (answer []byte, err error) {
	err = t.retrier("call", Self).do(ctx, func() error {
		answer, err = t.post(ctx, request, limit)
		return err
	})
	return answer, err
}

// TryPost is Post for a request that may itself be why the server fails, such as one for too much.
// It tries again only if the server asks for a pause.
func (t *Tree) TryPost(ctx context.Context, request []byte, limit int64) (answer []byte, err error) {
	err = t.retrier("call", Self).do(ctx, func() error {
		answer, err = t.post(ctx, request, limit)
		if transient, ok := errors.AsType[transientError](err); ok && !transient.asksForPause() {
			return transient.error
		}
		return err
	})
	return answer, err
}

func (t *Tree) post(ctx context.Context, request []byte, limit int64) ([]byte, error) {
	w, ok := t.backend.(*web)
	if !ok {
		return nil, fmt.Errorf("%w: not an http(s) URL", errors.ErrUnsupported)
	}
	req, err := newRequest(ctx, http.MethodPost, w.root, bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept-Encoding", "gzip")
	resp, err := send(w.client, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := record.Decompress(resp.Body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return ReadAll(answer, limit)
}
