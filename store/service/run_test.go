package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/server"
	"github.com/ledgerstore/ledgerstore/store/source"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestRunRetriesOnlyAServerThatIsDown(t *testing.T) {
	r, err := newService(Options{}, 0, nil)
	storetest.Check(t, err)
	defer r.Close()
	down := fmt.Errorf("%w: %w", source.ErrFailed, remote.ErrUnavailable)
	attempts := []error{down, remote.ErrForbidden, nil}
	err = r.retryWhileDown(t.Context(), func(context.Context) (err error) {
		err, attempts = attempts[0], attempts[1:]
		return err
	})
	if !errors.Is(err, remote.ErrForbidden) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := r.retryWhileDown(ctx, func(context.Context) error { return down }); !errors.Is(err, context.Canceled) {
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

func TestAnIndexThatCannotBeBuiltEndsNoWork(t *testing.T) {
	var log bytes.Buffer
	s := chaintest.Generate(t, chaintest.Plan{}).Import(t).Store
	v, err := Start(s, Options{Indexes: []store.Index{"unknown", store.IndexOffers}, Server: server.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
	storetest.Check(t, err)
	err = v.Shutdown(t.Context())
	if text := log.String(); err != nil || !strings.Contains(text, "without an index") || !strings.Contains(text, "an index is ready") {
		t.Errorf("got %v and the log %s", err, text)
	}
}
