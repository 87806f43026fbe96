// Package source reads LedgerCloseMeta from a stream, a SEP-54 data lake or a stellar-rpc server.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// Source supplies ledgers to one reader at a time.
type Source interface {
	// Ledgers yields raw LedgerCloseMeta in order; each view is valid until the next one is asked for.
	// An error is the last thing yielded, and comes promptly once ctx ends.
	//
	// A stream yields all it holds, whatever from is, and ends at its end. A lake or an RPC
	// server starts at from and never ends: it waits for new ledgers and outlasts outages.
	Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error]
	// Close releases connections. It leaves Options.Stdin open.
	Close() error
}

// Options configure a Source. A zero duration takes its default.
type Options struct {
	Stdin      io.Reader    // what "-" reads
	Passphrase string       // the store's; if set, a source that is known to be of another network is refused
	Logger     *slog.Logger // nil discards the log
	Header     http.Header  // such as an API key, for the host of an http(s) source alone
	Lake       LakeSizes    // for a lake that has no .config.json

	remote.Timings
	Poll     time.Duration // longest pause between looks for the next ledger: 1 s
	Patience time.Duration // how long a lake may lack a batch that it should have, and how long a server's range of ledgers is trusted: 10 s
}

// Open finds out what from is: "-", a stream file, a data lake or an RPC server.
// Unlike Ledgers it gives up on a server that does not answer, whose address may be mistyped.
func Open(ctx context.Context, from string, o Options) (Source, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Timings = o.WithDefaults()
	o.Poll = cmp.Or(o.Poll, time.Second)
	o.Patience = cmp.Or(o.Patience, 10*time.Second)

	if from == "-" {
		return stdinStream(o)
	}
	tree, err := remote.Open(ctx, from, remote.Options{Logger: o.Logger, Header: o.Header, Timings: o.Timings})
	if err != nil {
		return nil, err
	}
	s, err := detect(ctx, tree, o)
	if isOtherKind(err) && isHistoryArchive(ctx, tree) {
		err = fmt.Errorf("%s is a history archive, which holds no ledger meta: give it to `ledgerstore import`, and follow a stream, a data lake or an RPC server", tree)
	}
	if err != nil {
		return nil, errors.Join(err, tree.Close())
	}
	return s, nil
}

// otherKind says why a location is not one kind of source. It may yet be another.
type otherKind struct{ error }

func (e otherKind) Unwrap() error { return e.error }

func isOtherKind(err error) bool { return errors.As(err, new(otherKind)) }

func detect(ctx context.Context, tree *remote.Tree, o Options) (Source, error) {
	if path, ok := tree.Path(); ok {
		return detectLocal(ctx, path, tree, o)
	}
	var reasons []error
	for i, open := range []func(context.Context, *remote.Tree, Options) (Source, error){openLake, openRPC, openStream} {
		s, err := open(ctx, tree, o)
		if i == 0 && !isOtherKind(err) && errors.Is(err, remote.ErrServer) {
			// A gateway in front of an RPC server may fail every GET, and so the look for a lake.
			if s, err := openRPC(ctx, tree, o); !isOtherKind(err) {
				return s, err
			}
		}
		if !isOtherKind(err) || ctx.Err() != nil {
			return s, err
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			reasons = append(reasons, fmt.Errorf("  %w", err))
		}
	}
	return nil, fmt.Errorf("%s is no source of ledgers:\n%w", tree, errors.Join(reasons...))
}

// detectLocal does not open a file, since a FIFO can be read only once.
func detectLocal(ctx context.Context, path string, tree *remote.Tree, o Options) (Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("no source of ledgers: %w", err)
	}
	if info.IsDir() {
		return openLake(ctx, tree, o)
	}
	return fileStream(tree, o), nil
}

func isHistoryArchive(ctx context.Context, tree *remote.Tree) bool {
	file, err := tree.Open(ctx, archive.NewestStatePath)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = archive.ReadState(file) // some servers answer every path with a page
	return err == nil
}
