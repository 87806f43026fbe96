package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"runtime/debug"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
)

// An app is one run of the program: its streams and the flags that all commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger
	jsonLog        atomic.Pointer[slog.Logger] // log, if that is in JSON; a signal's goroutine reads it too
	progress       *display

	dir    string
	json   bool
	memory byteSize
	// Only the commands that create, follow or serve a store have these two.
	validators    *store.Validators
	confirmedOnly bool
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, memory: budget.Default}
	a.progress = newDisplay(stderr)
	a.log = a.progress.log
	return a
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ledgerstore",
		Short: "Keep a Stellar network's ledger state, checked against its hashes",
		Long: `Keep a Stellar network's ledger state, checked against its hashes.

Results go to standard output; progress and logs go to standard error.
Exit status: 0 done, 1 failed, 2 bad usage, 3 damage, a hash mismatch or a forgery found,
4 expiring --check listed something.

Every flag can come from the environment. --dir is $LEDGERSTORE_DIR, and likewise --json, --memory,
--server and the flags of run, import, follow and serve. Any other has its command's name too, as
in $LEDGERSTORE_SCAN_LIMIT. The command line wins.`,
		Example: `  ledgerstore run --network testnet --from https://rpc.example.org --listen 8000
  ledgerstore info`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.dir, "dir", "./ledgerstore-data", "the store's `directory`")
	flags.BoolVar(&a.json, "json", false, "print results as JSON")
	flags.Var(&a.memory, "memory", "the memory budget, such as 2GiB")
	_ = root.MarkPersistentFlagDirname("dir")
	root.AddCommand(a.bucketCommand(), a.versionCommand())
	root.SetIn(a.stdin)
	root.SetOut(hidingSeeds{a.stdout})
	root.SetErr(hidingSeeds{a.stderr})
	addCompletion(root)
	// The help lists them in this order, which is that in which a newcomer needs them.
	addGroup(root, "Get the state, and keep it current:", a.runCommand(), a.importCommand(), a.followCommand(), a.jumpCommand(), a.serveCommand())
	addGroup(root, "Ask about the state:", a.getCommand(), a.scanCommand(), a.changesCommand(), a.expiringCommand(), a.keepAliveCommand(),
		a.contractCommand(), a.holdingsCommand(), a.holdersCommand(), a.assetCommand(), a.bookCommand(), a.statsCommand(), a.infoCommand(), a.exportCommand())
	addGroup(root, "Look after a store:", a.verifyCommand(), a.compactCommand(), a.indexCommand(), a.backupCommand(), a.publishCommand(), a.repairCommand())
	fitHelp(root)
	takeFlagsFromEnvironment(root)
	return root
}

// run tells bad usage from failure by whether a command has started.
func (a *app) run(ctx context.Context, args []string) error {
	if err := checkNoSeed(args); err != nil {
		return err
	}
	root := a.rootCommand()
	root.SetArgs(args)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), checkRepeats(cmd, args), checkLocal("--dir or $LEDGERSTORE_DIR", a.dir))
		if a.dir == "" {
			err = errors.New("--dir is empty")
		}
		started = err == nil
		a.limitHeap()
		return err
	}
	cmd, err := root.ExecuteContextC(progress.With(ctx, a.progress.report))
	a.progress.finish()
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && bad.GetFlag().Value.Type() == "URL" {
		err = fmt.Errorf("--%s: %w", bad.GetFlag().Name, bad.Unwrap()) // pflag quotes the value, which may hold a key
	}
	var usage usageError
	switch {
	case err != nil && (!started || errors.As(err, &usage) || errors.Is(err, server.ErrOptions)):
		return usageError{fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())}
	case errors.Is(err, context.Canceled):
		return cmp.Or(context.Cause(ctx), err)
	default:
		return err
	}
}

// limitHeap makes the collector keep to the budget, unless the operator has set GOMEMLIMIT.
func (a *app) limitHeap() {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(int64(a.memory) / 8 * heapEighths)
	}
}

func (a *app) storeOptions() *store.Options {
	return &store.Options{Memory: int64(a.memory) - splitHeapCost, Logger: a.log, Validators: a.validators, ConfirmedOnly: a.confirmedOnly}
}

// use returns a function that takes the result of opening a store, runs work on it and closes it.
func use(work func(*store.Store) error) func(*store.Store, error) error {
	return func(s *store.Store, err error) error {
		if err != nil {
			return err
		}
		err = work(s)
		return cmp.Or(err, s.Close())
	}
}
