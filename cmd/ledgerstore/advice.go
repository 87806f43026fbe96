package main

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
	"github.com/ledgerstore/ledgerstore/internal/edge/keepalive"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// remedies give the next step for an error of the library, which states only the facts. The first that matches is shown.
var remedies = []struct {
	class    error
	nextStep string
}{
	{syscall.EMFILE, "The process has run out of file descriptors. Raise its limit to 4096 with `ulimit -n`, or LimitNOFILE under systemd, and run the command again."},
	{syscall.ENFILE, "The whole system has run out of file descriptors. Stop what holds them or raise the system's limit, and run the command again."},
	{fault.ErrNoStore, "Check the path, or create a store with `ledgerstore import`."},
	{fault.ErrUnfinished, "Run that command again to finish it."},
	{fault.ErrBeingRead, "Wait for the commands that are reading it, or stop them. `ledgerstore serve` is one."},
	{fault.ErrLocked, "Wait for that process or stop it. Once `run`, `follow` or a node's service has the store open, queries, verify,\nbackup, publish and compact work beside it."},
	{socket.ErrCutOff, "Run the command again."},
	{fault.ErrReset, "If the network was reset, import it into a new directory."},
	{fault.ErrDisowned, "If the source of that ledger was false, run `ledgerstore repair --to-checkpoint` and follow another. If the archive is, give another."},
	{fault.ErrNoRoom, "Free that much disk, and run the command again."},
	{fault.ErrIndexerBehind, "Have the indexer call Store.Jump with its hook."},
	{fault.ErrFailingDisk, "Check the disk, then run `ledgerstore repair --archive ARCHIVE`."},
	{fault.ErrOnlyWithGap, "Restore a backup, or run `ledgerstore repair`, which accepts that gap in the history."},
	{fault.ErrBadArchive, "Try again with another archive of this network. The buckets fetched so far are kept."},
	{fault.ErrNewestUntrusted, "The newest checkpoint moves on, so give the ledger of the trusted hash with --ledger."},
	{fault.ErrMustGoBack, "Give --archive an archive that has the buckets, or run `ledgerstore repair --to-checkpoint` to go back to that\ncheckpoint and follow the later ledgers again."},
	{fault.ErrRecordsLost, "Restore a backup, or add --drop-records to go on without the node's records."},
	{fault.ErrHistoryLost, "Restore a backup, or add --drop-history to go on without those ledgers."},
	{fault.ErrWouldTrim, "Add --trim-history to drop them, or give a longer window."},
	{fault.ErrOnlyNet, "Add --net, or list the ledgers on one side of the gap with --since and --until."},
	{fault.ErrUnmendable, "Give --archive an archive that has the buckets, restore a backup, or import into a new directory."},
	{fault.ErrBucketDamaged, "Run `ledgerstore repair --archive ARCHIVE`."},
	{fault.ErrPebbleDamaged, "Run `ledgerstore repair` to rebuild Pebble from the buckets."},
	{fault.ErrFileDamaged, "Run `ledgerstore repair`."},
	{fault.ErrSuspect, suspectRemedy},
	{fault.ErrUnvouched, "If the source is false, follow another one.\n" + outdatedRemedy},
	{fault.ErrNoSafeLedger, "Import into a new directory, from another archive or with --trusted-hash."},
	{fault.ErrWrongLedger, "Check the source of the ledger, and check the store with `ledgerstore verify`."},
	{fault.ErrNoHistory, "To keep past ledgers from now on, follow with --keep-history."},
	{fault.ErrNoCheckpoint, "Reach it with `ledgerstore follow --until LEDGER`, then publish."},
	{scan.ErrNoPassphrase, "Import again with --network, or leave contracts out with `scan --type trustline,claimable_balance,liquidity_pool`."},
	{fault.ErrBadBatch, "Export that batch again, or follow another source."},
	{fault.ErrOtherNetwork, "Follow a source of the store's network."},
	{keepalive.ErrTooMany, "Plan fewer contracts at a time, or a shorter time, or give --skip-temporary."},
	{fault.ErrNoLakeConfig, "If it is a lake without .config.json, give --ledgers-per-batch and --batches-per-partition."},
	{fault.ErrHistoryArchive, "Give it to `ledgerstore import`, and follow a stream, a data lake or an RPC server."},
	{ledgerend.ErrNoCorrections, "Give that URL, or the path of a copy, to `ledgerstore follow --corrections`."},
}

// withAdvice returns an error's text, and the next step on a line of its own.
func withAdvice(err error) string {
	if !errors.Is(err, ledgerend.ErrNoCorrections) { // that one names a public URL
		err = fault.New(err, "%s", secret.HideURLs(err.Error())) // a URL in the wrong place is quoted like any argument
	}
	if gone, ok := errors.AsType[*source.GoneError](err); ok && !errors.Is(err, fault.ErrReset) {
		return fmt.Sprintf("%v\nFollow a source with more history, or run `ledgerstore jump --ledger %d`.", err, gone.Checkpoint)
	}
	if errors.As(err, new(*socket.VersionError)) {
		return err.Error() + "\nRestart that process with this version, or run the command with that one."
	}
	for _, remedy := range remedies {
		if errors.Is(err, remedy.class) {
			return err.Error() + "\n" + remedy.nextStep
		}
	}
	return err.Error()
}
