// Package source reads closed ledgers for Store.Follow from a stream of LedgerCloseMeta, a SEP-54 data lake or a
// stellar-rpc server. [Open] finds out which of them a path or a URL is.
//
// For s3 and gs URLs, add the package remote/s3 or remote/gcs to [Options].Clouds.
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

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// A Source supplies ledgers to one loop at a time. It is a store.LedgerSource.
type Source interface {
	// Ledgers yields raw LedgerCloseMeta in order; each view is valid until the next one is asked for.
	// An error is the last thing yielded. It is the context's, which comes promptly, or matches [ErrGone] or [ErrFailed].
	//
	// A stream yields all it holds, ledgers before from included, and ends at its end. A lake or an RPC
	// server starts at from and never ends: it waits for new ledgers and outlasts outages.
	// A from of zero means the start of a stream, or of the network.
	Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error]
	// Close releases connections. It leaves Options.Stdin open.
	Close() error
}

// Options configure a Source. The zero value is ready to use.
type Options struct {
	// Passphrase is the store's. If it is set, a source that is known to be of another network is refused.
	Passphrase string
	// Stdin is what the location "-" reads.
	Stdin io.Reader
	// Clouds are the kinds of bucket that the location may name.
	Clouds []remote.Cloud
	// Header, such as an API key, goes to the host of an http(s) location and to no other. It is never shown.
	Header http.Header
	// Lake gives the sizes of a lake that has no .config.json.
	Lake LakeSizes
	// Memory is the program's budget in bytes, as in store.Options. Read-ahead takes at most an eighth of it, besides a
	// few copies of the largest ledger and the window of a zstd file. The default is 512 MiB.
	Memory int64

	// Logger receives the warnings about outages and waits. Nil discards them.
	Logger *slog.Logger
	// Tip, if set, hears the newest ledger that a lake or an RPC server is known to have, whenever that changes. A lake
	// that cannot be listed shows only the ledgers that have been read ahead. A stream has no tip.
	// Tip and Retried are called on the source's goroutines, and must return quickly.
	Tip func(ledger uint32)
	// Retried, if set, hears each failure after which the source tries again. Waiting at the tip is no failure.
	// Calls may be concurrent.
	Retried func(error)

	remote.Timings
	// Poll is the longest pause between looks for the next ledger. The default is 1 s.
	Poll time.Duration
	// patience is how long a lake may lack a batch that it should have, and how long a server's range of ledgers is
	// trusted. The default is 10 s.
	patience time.Duration
}

// Open finds out what location is: "-", or the path or URL of a stream, a data lake or an RPC server.
// Unlike Ledgers it gives up on a server that does not answer, whose address may be mistyped.
// Its error is the context's, or matches [ErrFailed].
func Open(ctx context.Context, location string, o Options) (Source, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Memory = max(cmp.Or(o.Memory, budget.Default), 1<<20)
	o.Poll = cmp.Or(o.Poll, time.Second)
	o.patience = cmp.Or(o.patience, 10*time.Second)

	s := &opened{Options: o}
	if err := s.open(ctx, location); err != nil {
		_ = s.Close()
		return nil, classify(ctx, err)
	}
	return s, nil
}

func (s *opened) open(ctx context.Context, location string) (err error) {
	if location == "-" {
		if s.Stdin == nil {
			return errors.New("there is no standard input to read ledgers from")
		}
		s.kind = &stream{s}
		return nil
	}
	s.client, err = transfer.NewClient(location, transfer.Settings{Header: s.Header, Logger: s.Logger, Retried: s.retrying, Timings: transfer.Timings(s.Timings)})
	if err != nil {
		return err
	}
	s.tree, err = remote.Open(ctx, location, remote.Options{Clouds: s.Clouds, Header: s.Header, Logger: s.Logger, Retried: s.retrying, Timings: s.Timings})
	if err != nil {
		return err
	}
	if s.kind, err = s.detect(ctx); isOtherKind(err) && isHistoryArchive(ctx, s.tree) {
		return fault.New(fault.ErrHistoryArchive, "%s is a history archive, which holds no ledger meta", s.tree)
	}
	return err
}

// errOtherKind marks the reason why a location is not one kind of source. It may yet be another.
var errOtherKind = errors.New("another kind of source")

func isOtherKind(err error) bool { return errors.Is(err, errOtherKind) }

func (s *opened) detect(ctx context.Context) (kind, error) {
	if root := s.client.Root; root.Scheme == "" {
		return s.detectLocal(ctx, root.Path)
	}
	var reasons []error
	for i, open := range []func(context.Context, *opened) (kind, error){openLake, openRPC, openStream} {
		found, err := open(ctx, s)
		if i == 0 && !isOtherKind(err) && errors.Is(err, transfer.ErrServer) {
			// A gateway in front of an RPC server may fail every GET, and so the look for a lake.
			if found, err := openRPC(ctx, s); !isOtherKind(err) {
				return found, err
			}
		}
		if !isOtherKind(err) || ctx.Err() != nil {
			return found, err
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			reasons = append(reasons, fmt.Errorf("  %w", err))
		}
	}
	return nil, fmt.Errorf("%s is no source of ledgers:\n%w", s.tree, errors.Join(reasons...))
}

// detectLocal does not open a file, since a FIFO can be read only once.
func (s *opened) detectLocal(ctx context.Context, path string) (kind, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("no source of ledgers: %w", err)
	}
	if info.IsDir() {
		return openLake(ctx, s)
	}
	return &stream{s}, nil
}

func isHistoryArchive(ctx context.Context, tree *remote.Tree) bool {
	_, err := archive.Fetch(ctx, tree, archive.NewestStatePath, archive.ReadState) // some servers answer every path with a page
	return err == nil
}
