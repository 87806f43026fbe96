package storetest

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

const lakeURL = "memory://lake"

// A Lake is a data lake in memory. It is safe for concurrent use.
type Lake struct {
	// Tree is what a node gives to [source.WriteLedger].
	Tree *remote.Tree

	files *Archive
	t     testing.TB
}

// NewLake returns an empty lake.
func NewLake(t testing.TB) *Lake {
	t.Helper()
	return openLake(t, new(Archive))
}

func openLake(t testing.TB, files *Archive) *Lake {
	t.Helper()
	lake := &Lake{files: files, t: t}
	var err error
	lake.Tree, err = remote.Open(t.Context(), lakeURL, remote.Options{Clouds: lake.clouds()})
	Check(t, err)
	return lake
}

// Source opens the lake for Store.Follow, once it has a ledger. As any lake does, it waits for more at its end, so give
// Follow a last ledger.
func (l *Lake) Source() source.Source {
	l.t.Helper()
	ledgers, err := source.Open(l.t.Context(), lakeURL, source.Options{Clouds: l.clouds()})
	Check(l.t, err)
	l.t.Cleanup(func() { Check(l.t, ledgers.Close()) })
	return ledgers
}

func (l *Lake) clouds() []remote.Cloud {
	open := func(context.Context, *transfer.Client) (transfer.Backend, error) { return memoryBackend{l.files}, nil }
	return []remote.Cloud{remote.Cloud(transfer.NewCloud("memory", open))}
}

type memoryBackend struct{ *Archive }

func (m memoryBackend) Get(ctx context.Context, name string, _ int64) (transfer.Download, error) {
	body, err := m.Open(ctx, name)
	return transfer.Download{Body: body}, err
}

func (m memoryBackend) Stat(_ context.Context, name string) error {
	if _, found := m.files.Load(name); !found {
		return fs.ErrNotExist
	}
	return nil
}

func (memoryBackend) List(context.Context, string, int) ([]string, error) {
	return nil, errors.ErrUnsupported
}
