package server

import (
	"cmp"
	"errors"
	"log/slog"
	"runtime"
	"time"

	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// ErrOptions marks a fault in the [Options].
var ErrOptions = errors.New("invalid server options")

// Options say how a server runs. Nil and the zero value give the defaults.
type Options struct {
	// Memory is the budget in bytes that the store was opened with: 512 MiB by default, and at least 16 MiB.
	// The server's buffers take shares of it. A request that does not fit waits briefly or gets a 503.
	Memory int64
	// Logger receives the failures that an operator should know of. Nil discards them.
	Logger *slog.Logger
	// Upstream, unless it is nil, receives the JSON-RPC calls whose methods the server does not have, and reads
	// while the store is behind it.
	Upstream *Upstream
	// MaxLag, unless it is zero, makes /readyz and getHealth fail while the last ledger closed longer ago than this.
	MaxLag time.Duration
	// Version is what getVersionInfo reports. The default is the version of the program's main module.
	Version string
}

// resolve fills in the defaults.
func (o *Options) resolve() (Options, error) {
	r := orZero(o)
	if r.Memory = cmp.Or(r.Memory, budget.Default); r.Memory < budget.Least {
		return r, fault.New(ErrOptions, "a memory budget of %d bytes is too small; give at least 16 MiB", r.Memory)
	}
	r.Logger = cmp.Or(r.Logger, slog.New(slog.DiscardHandler))
	return r, nil
}

func orZero[T any](given *T) (value T) {
	if given != nil {
		value = *given
	}
	return value
}

// limits bound requests. The first three are stellar-rpc's.
type limits struct {
	body     int64
	requests int64
	time     time.Duration
	answer   int // bytes of entries in one look-up's answer

	// Any request may hold a body or an answer of small bytes, so that large ones cannot crowd out a simple look-up.
	small      int64
	uploads    int64         // bytes in all larger bodies
	uploadWait time.Duration // how long such a body waits for memory
	unsent     int64         // bytes in all larger answers, until their clients have read them

	// A worker's page takes up to 16 MiB while it is encoded, so memory bounds the workers as the cores do.
	lookups, listings int
}

func limitsFor(memory int64) limits {
	cores := runtime.GOMAXPROCS(0)
	return limits{
		body: 512 << 10, requests: 1000, time: 5 * time.Second, answer: 16 << 20,
		small: budget.SmallMessage.Of(memory), uploads: budget.Uploads.Of(memory), uploadWait: 2 * time.Second, unsent: budget.Unsent.Of(memory),
		lookups:  min(2*cores, max(int(memory/(64<<20)), 2)),
		listings: max(min(cores/2, int(memory/(128<<20))), 1),
	}
}

// whole is stellar-rpc's limit for a request with all of its calls: 25 s.
func (l *limits) whole() time.Duration { return 5 * l.time }

// forwarded is stellar-rpc's limit for a method, 5, 10 or 15 s, and a second more for the way there and back.
func (l *limits) forwarded(method string) time.Duration {
	limit := l.time
	switch method {
	case rpc.SimulateTransactionMethodName, rpc.SendTransactionMethodName:
		limit *= 3
	case rpc.GetEventsMethodName, rpc.GetLedgersMethodName:
		limit *= 2
	}
	return limit + l.time/5
}
