package service

// This file tells the log and the health routes why no ledgers come.

import (
	"cmp"
	"errors"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

func (f *feeder) noteFailure(in *input) {
	if in.failure != nil && !in.ended {
		f.activity.SourceErrors.Inc()
	}
	switch next := f.store.Sequence() + 1; {
	case len(f.inputs) == 1, in.ended:
	case in.uphold != nil && in != f.supplier:
		f.log.Error("a source puts in doubt the unconfirmed ledgers that another gave; asking the others", "source", in.name, "ledger", next, "error", in.failure)
	case isWrong(in.failure):
		f.log.Error("a source is wrong; asking the others", "source", in.name, "ledger", next, "error", in.failure)
	default:
		f.log.Warn("a source does not give the next ledger; asking the others", "source", in.name, "ledger", next, "error", in.failure)
	}
}

func (v *Service) noteOutage(cause error, pause time.Duration) {
	v.log.Warn("a server is down; waiting for it", "error", cause, "pause", pause.Round(time.Millisecond))
}

// notePause leaves a server that is merely down to the limit on the lag, since it may be back in a moment.
func (f *feeder) notePause(cause error, pause time.Duration) {
	if errors.Is(cause, remote.ErrUnavailable) && !errors.Is(cause, source.ErrGone) {
		f.noteOutage(cause, pause)
		return
	}
	reason := cmp.Or(obstacleOf(cause), "a source gave a wrong ledger")
	f.activity.Stopped.Store(&activity.Stop{Reason: reason, IsFault: true})
	f.log.Error("no source gives the next ledger; serving the last one, and trying again", "reason", reason, "error", cause, "pause", pause.Round(time.Millisecond))
}

// noteEnd tells the health routes why following has ended.
func (f *feeder) noteEnd(cause error) {
	stop := activity.Stop{Reason: "the source has ended", IsFault: cause != nil}
	switch {
	case errors.Is(cause, fault.ErrUnvouched):
		stop.Reason = "validators do not vouch for the source's ledgers"
	case cause != nil:
		stop.Reason = cmp.Or(obstacleOf(cause), "a ledger could not be applied")
	case f.Until != 0:
		stop.Reason = "the store has reached --until"
	}
	f.activity.Stopped.Store(&stop)
	if cause == nil && f.serves {
		f.log.Info("following has ended; serving until a signal", "reason", stop.Reason)
	}
}

// obstacles are the errors of following that say nothing against the store. Any client may read a reason, so none
// quotes the error, which names the source. The first that matches counts.
var obstacles = []struct {
	class  error
	reason string
}{
	{fault.ErrReset, "the network has been reset, or its archive holds another history"},
	{errKeepsAll, "the source has moved past the store, and a jump would leave a gap in its history"},
	{fault.ErrNoRoom, "the source has moved past the store, and the disk lacks room for a jump"},
	{source.ErrGone, "the source has moved past the store"},
	{fault.ErrGap, "the source lacks the next ledger"},
	{ledgerend.ErrNoCorrections, "the next ledger needs --corrections"},
	{store.ErrUnsupported, "this release cannot follow the next ledger"},
	{store.ErrTooLarge, "the next ledger is too large"},
	{fault.ErrOtherNetwork, "the source is of another network"},
	{fault.ErrBadMeta, "the source gave a ledger that cannot be read"},
	{source.ErrFailed, "the source has failed"},
}

// obstacleOf says why following cannot go on. It returns nothing for an error that must end the program.
func obstacleOf(err error) string {
	for _, obstacle := range obstacles {
		if errors.Is(err, obstacle.class) && !errors.Is(err, store.ErrFailed) {
			return obstacle.reason
		}
	}
	return ""
}
