package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// queryFlags are a command's question, and whom to ask.
type queryFlags struct {
	query.Query
	server *client.Server // nil for the store
	csv    bool
}

// register adds a flag for each field, and those that every query has.
func (f *queryFlags) register(cmd *cobra.Command, fields ...query.Field) {
	flags := cmd.Flags()
	flags.Var(valueFlag("URL", client.New, &f.server), "server", "ask a running serve or follow --listen instead of opening the store")
	if f.Kind != query.ChangesKind { // whose --until takes their place
		fields = slices.Concat(fields, query.MomentFields)
		defer cmd.MarkFlagsMutuallyExclusive("ledger", "at")
	} else {
		fields = slices.Concat(fields, []query.Field{query.ConfirmedField})
	}
	for _, field := range fields {
		if field.NoFlag {
			continue
		}
		flag := flags.VarPF(fieldFlag(field, &f.Query), field.Flag(), "", field.Usage)
		if field.Value == "" {
			flag.NoOptDefVal = "true"
		}
		if field.Required {
			_ = cmd.MarkFlagRequired(flag.Name)
		}
		if field.Choices != nil {
			suggest(cmd, flag.Name, field.Choices...)
		}
	}
}

// registerKind is register for a command that is one kind of query.
func (f *queryFlags) registerKind(cmd *cobra.Command, kind query.Kind) {
	f.Kind = kind
	if f.register(cmd, query.Routes[kind].Fields...); kind.HasCSV() {
		cmd.Flags().BoolVar(&f.csv, "csv", false, "print the rows as CSV, for a spreadsheet")
	}
}

// aboutOne completes the command for a kind of query whose one argument is its first field. show prints the answer.
func (a *app) aboutOne(kind query.Kind, show func(context.Context, query.Source, *queryFlags) error, cmd *cobra.Command) *cobra.Command {
	var f queryFlags
	f.registerKind(cmd, kind)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		field := query.Routes[kind].Fields[0]
		if len(args) != 1 {
			return usagef("give one argument: %s", field.Usage)
		}
		if err := field.Set(&f.Query, args[0]); err != nil {
			return asUsage(err)
		}
		return a.withSource(cmd.Context(), &f, func(source query.Source) error { return show(cmd.Context(), source, &f) })
	}
	return cmd
}

// whole shows an answer that has no pages, as the result that wrap makes of it.
func whole[A query.Answer](a *app, wrap func(A) result) func(context.Context, query.Source, *queryFlags) error {
	return func(ctx context.Context, source query.Source, f *queryFlags) error {
		if f.csv {
			_, err := query.WriteCSV(ctx, a.stdout, source, f.Query)
			return err
		}
		answer, err := query.First[A](ctx, source, f.Query)
		if err != nil {
			return err
		}
		return a.print(wrap(answer))
	}
}

func fieldFlag(field query.Field, q *query.Query) *funcFlag {
	return &funcFlag{kind: cmp.Or(field.Value, "bool"), repeats: field.Repeats, set: func(text string) error {
		if on, err := strconv.ParseBool(text); field.Value == "" && err == nil {
			text = strconv.FormatBool(on) // like any other switch, it takes 1 and TRUE too
		}
		return field.Set(q, text)
	}}
}

// withSource runs work at the ledger that the flags choose: against the server, or else on the store, or else against
// the process that holds the store.
func (a *app) withSource(ctx context.Context, f *queryFlags, work func(query.Source) error) (err error) {
	defer func() { err = asUsage(err) }()
	if err := f.Check(); err != nil {
		return err
	}
	if f.csv && a.json {
		return usagef("give --csv or --json, not both")
	}
	if f.server != nil {
		defer f.server.Close()
		f.server.Choose(f.Moment)
		return work(f.server)
	}
	s, beside, err := a.openOrHolder(ctx, forReading)
	if beside == nil {
		return use(func(s *store.Store) error { return withSnapshot(s, f.Moment, work) })(s, err)
	}
	holder, err := client.Hold(ctx, beside, f.Moment)
	if err != nil {
		return err
	}
	defer holder.Close()
	return work(holder)
}

func withSnapshot(s *store.Store, moment query.Moment, work func(query.Source) error) error {
	snapshot, err := moment.Snapshot(s)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return work(query.Local{Snapshot: snapshot, Store: s})
}

func asUsage(err error) error {
	if errors.Is(err, query.ErrInvalid) {
		return usageError{err}
	}
	return err
}
