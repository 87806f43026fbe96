package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

func TestRunRetriesOnlyAServerThatIsDown(t *testing.T) {
	r := &runner{follower: &follower{app: newApp(nil, io.Discard, io.Discard)}}
	down := fmt.Errorf("%w: %w", source.ErrFailed, remote.ErrUnavailable)
	attempts := []error{down, remote.ErrForbidden, nil}
	err := r.persist(t.Context(), func() (err error) {
		err, attempts = attempts[0], attempts[1:]
		return err
	})
	if !errors.Is(err, remote.ErrForbidden) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := r.persist(ctx, func() error { return down }); !errors.Is(err, context.Canceled) {
		t.Errorf("after a signal, got %v", err)
	}
}

func TestAFaultOfTheStoreIsNoObstacle(t *testing.T) {
	for _, err := range []error{store.ErrCorrupt, store.ErrHashMismatch, errors.Join(store.ErrFailed, store.ErrUnsupported), io.ErrShortWrite} {
		if reason := obstacleOf(err); reason != "" {
			t.Errorf("run would outlast %q, because %s", err, reason)
		}
	}
}
