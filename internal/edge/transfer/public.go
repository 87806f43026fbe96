package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// maybePublic is a bucket for which credentials were found. A cloud refuses stale credentials even where
// it needs none, so a read that fails with them is tried without. Writes always carry them.
type maybePublic struct {
	signed, unsigned Backend
	logger           *slog.Logger
	public           atomic.Bool // a read has failed with credentials and worked without
}

// MaybePublic joins two views of one bucket, with credentials and without.
func MaybePublic(signed, unsigned Backend, logger *slog.Logger) Backend {
	return &maybePublic{signed: signed, unsigned: unsigned, logger: logger}
}

func (b *maybePublic) read(ctx context.Context, request func(Backend) error) error {
	if b.public.Load() {
		return request(b.unsigned)
	}
	signedErr := request(b.signed)
	if signedErr == nil || ctx.Err() != nil || !blamesCredentials(signedErr) {
		return signedErr
	}
	err := request(b.unsigned)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// The first failure is the one to mend. The second says whether the file may be absent, or another try may help.
		return fault.New(err, "%w", signedErr)
	}
	if !b.public.Swap(true) {
		b.logger.Warn("the cloud credentials do not work; reading the bucket without them", "error", signedErr)
	}
	return err
}

// blamesCredentials reports whether the server refused the credentials, or they could not be obtained at all.
func blamesCredentials(err error) bool {
	if isTransient(err) {
		return false
	}
	answer, answered := errors.AsType[statusError](err)
	return !answered || answer.status == http.StatusBadRequest || answer.status == http.StatusUnauthorized || answer.status == http.StatusForbidden
}

func (b *maybePublic) Get(ctx context.Context, name string, offset int64) (d Download, err error) {
	err = b.read(ctx, func(from Backend) error {
		d, err = from.Get(ctx, name, offset)
		return err
	})
	return d, err
}

func (b *maybePublic) Stat(ctx context.Context, name string) error {
	return b.read(ctx, func(from Backend) error { return from.Stat(ctx, name) })
}

func (b *maybePublic) List(ctx context.Context, dir string, limit int) (names []string, err error) {
	err = b.read(ctx, func(from Backend) error {
		names, err = from.List(ctx, dir, limit)
		return err
	})
	return names, err
}

func (b *maybePublic) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return b.signed.Put(ctx, name, write)
}
