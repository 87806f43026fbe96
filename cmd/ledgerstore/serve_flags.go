package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
	"github.com/ledgerstore/ledgerstore/store/service"
)

// defaultMaxLag is for a process that follows a live source, and has no end.
const defaultMaxLag = 2 * time.Minute

// serveFlags are the flags of every command that listens.
type serveFlags struct {
	listen string
	maxLag *time.Duration // nil unless it is given; zero is no limit
	watch  []xdr.ContractId
	// The upstream's URL may hold a key, so it is parsed late: pflag's errors would quote it.
	upstream       server.Upstream
	upstreamHeader *headerFlag
}

// register comes after the command's Args are set, and adds to their checks.
func (f *serveFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(valueFlag("address", client.ParseAddress, &f.listen), "listen", "answer queries at this port on loopback, or at HOST:PORT; port 0 picks a free one")
	flags.Var(pointerFlag("duration", parseMaxLag, &f.maxLag), "max-lag",
		"fail /readyz and getHealth while the last ledger is older than this, or none (default: 2min when following a live source)")
	flags.Var(listFlag("C...", query.ParseContracts, &f.watch), "watch", "export this contract's soonest expiry at /metrics; repeatable")
	flags.StringVar(&f.upstream.URL, "upstream", "", "forward other JSON-RPC methods, and reads while the store is behind, to the stellar-rpc server at this `URL`")
	flags.StringArrayVar(&f.upstream.Origins, "upstream-origin", nil,
		"forward for web pages of this `origin` too, such as https://app.example.org, or * for all; repeatable")
	f.upstreamHeader = addNamedHeaderFlag(cmd, "upstream-header", "upstream")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		switch {
		case f.maxLag != nil && *f.maxLag > 0 && f.listen == "":
			return errors.New("--max-lag needs --listen")
		case len(f.watch) > 0 && f.listen == "":
			return errors.New("--watch needs --listen")
		case flags.Changed("upstream") && f.listen == "":
			return errors.New("--upstream needs --listen")
		case len(f.upstream.Origins) > 0 && !flags.Changed("upstream"):
			return errors.New("--upstream-origin needs --upstream")
		case flags.Changed("upstream") && f.upstream.URL == "":
			return errors.New("--upstream is empty")
		}
		return nil
	})
}

func parseMaxLag(text string) (time.Duration, error) {
	if word := strings.ToLower(strings.TrimSpace(text)); word == "none" || word == "0" {
		return 0, nil
	}
	return duration.Parse(strings.TrimSpace(text), 0)
}

// serviceOptions checks the flags, and leaves out the listener.
func (a *app) serviceOptions(f serveFlags) (o service.Options, err error) {
	o = service.Options{Watch: f.watch, Server: server.Options{Version: buildVersion(), Memory: int64(a.memory)}}
	if f.maxLag != nil {
		o.Server.MaxLag = *f.maxLag
	}
	if f.upstream.URL != "" {
		if f.upstream.Header, err = f.upstreamHeader.parse(); err != nil {
			return o, err
		}
		o.Server.Upstream = &f.upstream
	}
	_, err = server.NewMonitor(&o.Server) // so that bad usage is found before the store is touched
	return o, err
}

// listener returns nil without --listen.
func (f *serveFlags) listener() (net.Listener, error) {
	if f.listen == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen another address", err)
	}
	return listener, nil
}

// withService is [use] for work with a service on the store.
func (f *serveFlags) withService(o service.Options, work func(*service.Service) error) func(*store.Store, error) error {
	return use(func(s *store.Store) (err error) {
		if o.Listener, err = f.listener(); err != nil {
			return err
		}
		v, err := service.Start(s, o)
		if err != nil {
			return err
		}
		err = work(v)
		return cmp.Or(err, v.Close())
	})
}
