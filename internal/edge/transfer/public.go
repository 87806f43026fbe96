package transfer

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// maybePublic is a bucket for which credentials were found. A cloud refuses stale credentials even where
// it needs none, so a read that fails with them is tried without. Writes always carry them.
type maybePublic struct {
	Backend  // with the credentials
	unsigned Backend
	logger   *slog.Logger
	public   atomic.Bool // a read has failed with credentials and worked without
}

// MaybePublic joins two views of one bucket, with credentials and without.
func MaybePublic(signed, unsigned Backend, logger *slog.Logger) Backend {
	return &maybePublic{Backend: signed, unsigned: unsigned, logger: logger}
}

func readEither[T any](ctx context.Context, b *maybePublic, request func(Backend) (T, error)) (T, error) {
	if b.public.Load() {
		return request(b.unsigned)
	}
	answer, signedErr := request(b.Backend)
	if signedErr == nil || ctx.Err() != nil || !blamesCredentials(signedErr) {
		return answer, signedErr
	}
	answer, err := request(b.unsigned)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// The first failure is the one to mend. The second says whether the file may be absent, or another try may help.
		return answer, fault.New(err, "%w", signedErr)
	}
	if !b.public.Swap(true) {
		b.logger.Warn("the cloud credentials do not work; reading the bucket without them", "error", signedErr)
	}
	return answer, err
}

// blamesCredentials reports whether the server refused the credentials, or they could not be obtained at all.
func blamesCredentials(err error) bool {
	status := Status(err)
	return !isTransient(err) && (status == 0 || status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden)
}

func (b *maybePublic) Get(ctx context.Context, name string, offset int64) (Download, error) {
	return readEither(ctx, b, func(from Backend) (Download, error) { return from.Get(ctx, name, offset) })
}

func (b *maybePublic) Stat(ctx context.Context, name string) error {
	_, err := readEither(ctx, b, func(from Backend) (struct{}, error) { return struct{}{}, from.Stat(ctx, name) })
	return err
}

func (b *maybePublic) List(ctx context.Context, dir string, limit int) ([]string, error) {
	return readEither(ctx, b, func(from Backend) ([]string, error) { return from.List(ctx, dir, limit) })
}
