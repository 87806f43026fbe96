package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// A follower is what follow and run share: it holds a store open and applies a source's ledgers to it.
type follower struct {
	*app
	flags         followFlags
	options       *store.Options
	sourceOptions source.Options
	web           *endpoint
	result        followResult // its ledger is zero until the source has been opened
}

// newFollower turns the flags into options. It touches neither the store nor the source.
func (a *app) newFollower(flags followFlags) (*follower, error) {
	if flags.from == "" {
		return nil, usagef("give the ledgers' source with --from")
	}
	header, err := flags.header.parse()
	if err != nil {
		return nil, err
	}
	if flags.maxLag == nil && flags.until == 0 && !a.isRegularFile(flags.from) {
		flags.maxLag = new(defaultMaxLag)
	}
	f := &follower{app: a, flags: flags, options: a.storeOptions()}
	if f.web, err = a.newEndpoint(flags.serveFlags); err != nil {
		return nil, err
	}
	f.sourceOptions = source.Options{
		Stdin: a.stdin.stream, Logger: a.log, Header: header, Clouds: clouds, Memory: int64(a.memory),
		Tip: f.web.SourceTip, Retried: func(error) { f.web.SourceFailed() },
		Lake: source.LakeSizes{LedgersPerBatch: uint32(flags.ledgersPerBatch), BatchesPerPartition: uint32(flags.batchesPerPartition)},
	}
	return f, nil
}

// isRegularFile reports whether a source is a recording, whose ledgers are old for a good reason.
func (a *app) isRegularFile(location string) bool {
	var info fs.FileInfo
	if stdin, ok := a.stdin.stream.(*os.File); location == "-" && ok {
		info, _ = stdin.Stat()
	} else if root, err := transfer.ParseLocation(location); err == nil && root.Scheme == "" {
		info, _ = os.Stat(root.Path) // opening the source reports any fault
	}
	return info != nil && info.Mode().IsRegular()
}

// open opens the store that is in --dir.
func (f *follower) open(ctx context.Context) (*store.Store, error) {
	if f.options.Corrections == nil { // it may take several attempts to open a store
		table, err := f.fetchCorrections(ctx, f.flags.corrections)
		if err != nil {
			return nil, fmt.Errorf("reading --corrections: %w", err)
		}
		f.options.Corrections = table
	}
	return store.Open(f.dir, f.options)
}

// hold keeps a store open for the length of work. Whatever lasts as long as the open store starts here.
func (f *follower) hold(ctx context.Context, open func(context.Context) (*store.Store, error), work func(context.Context, *store.Store) error) error {
	return use(func(s *store.Store) error {
		defer f.takeCommands(ctx, s)()
		return f.whileIndexing(ctx, s, f.flags.indexes, work)
	})(open(ctx))
}

// follow applies ledgers until the source ends, --until is reached or ctx ends, and adds them to the result.
func (f *follower) follow(ctx context.Context, s *store.Store) error {
	snapshot, err := s.Snapshot()
	if err != nil {
		return err
	}
	start := snapshot.Sequence()
	f.sourceOptions.Passphrase = snapshot.Passphrase()
	snapshot.Close()
	// Follow checks --until too, but only once a sealed ledger has been dropped.
	until := uint32(f.flags.until)
	if until != 0 && until < start {
		return fmt.Errorf("cannot stop at ledger %d: the store is at ledger %d already; import an earlier checkpoint into a new directory", until, start)
	}
	ledgers, err := source.Open(ctx, f.flags.from, f.sourceOptions)
	if err != nil {
		return err
	}
	defer ledgers.Close()
	if keep := f.flags.keepHistory; keep != nil {
		if err := s.SetRetention(*keep, f.flags.trimHistory); err != nil {
			return err
		}
	}
	if f.result.Ledger = start; until == start {
		return nil
	}
	if sealed := s.Pending(); sealed != nil {
		f.log.Warn("dropping a ledger that a node sealed but never committed", "ledger", start+1)
		if err := sealed.Abort(); err != nil {
			return err
		}
	}

	progress := store.Progress{Step: "following", Total: max(int64(until)-int64(start), 0)}
	// FollowOptions.Committed would make every ledger wait for a sync of its own.
	defer (*writer.Writer)(s).OnCommit(func(ledger uint32, _ time.Duration) {
		progress.Done = int64(ledger - start)
		f.progress.report(progress, "ledgers", "at", ledger)
	})()
	stats, err := s.Follow(ctx, ledgers, f.followOptions())
	if err == nil && stats.Applied == 0 && until == 0 {
		f.log.Warn("the source has no ledger after the store's", "ledger", start)
	}
	f.result.Applied += stats.Applied
	f.result.Skipped += stats.Skipped
	f.result.Ledger += uint32(stats.Applied)
	return err
}

func (f *follower) printResult() error {
	if f.result.Ledger == 0 {
		return nil
	}
	return f.print(f.result)
}

// linger keeps a follower that listens serving until ctx ends. The cause is why following ended, or nil if all went well.
func (f *follower) linger(ctx context.Context, cause error) {
	if f.flags.listen == "" || ctx.Err() != nil {
		return
	}
	if cause == nil {
		reason := "the source has ended"
		if f.flags.until != 0 {
			reason = "the store has reached --until"
		}
		f.web.FollowingStopped(reason)
		f.log.Info("following has ended; serving until a signal", "reason", reason)
	} else {
		f.web.FollowingFailed(obstacleOf(cause))
		f.log.Error("following has stopped; serving the last ledger until a signal", "reason", obstacleOf(cause), "error", withAdvice(cause))
	}
	<-ctx.Done()
}

func (f *follower) followOptions() store.FollowOptions {
	return store.FollowOptions{Until: uint32(f.flags.until)}
}
