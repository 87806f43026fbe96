package main

import (
	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/store"
)

// A parsedFlag hands its parsed value to a function.
type parsedFlag[T any] struct {
	kind  string
	parse func(string) (T, error)
	keep  func(T)
}

func newFlag[T any](kind string, parse func(string) (T, error), keep func(T)) *parsedFlag[T] {
	return &parsedFlag[T]{kind: kind, parse: parse, keep: keep}
}

// pointerFlag is newFlag for a value that stays nil unless the flag is given.
func pointerFlag[T any](kind string, parse func(string) (T, error), target **T) *parsedFlag[T] {
	return newFlag(kind, parse, func(value T) { *target = &value })
}

func (f *parsedFlag[T]) Type() string   { return f.kind }
func (f *parsedFlag[T]) String() string { return "" }

func (f *parsedFlag[T]) Set(text string) error {
	value, err := f.parse(text)
	if err == nil {
		f.keep(value)
	}
	return err
}

func addListenFlag(cmd *cobra.Command, address *string) {
	flag := newFlag("address", client.ParseAddress, func(parsed string) { *address = parsed })
	cmd.Flags().Var(flag, "listen", "answer queries at this port on loopback, or at HOST:PORT; port 0 picks a free one")
}

func addKeepHistoryFlag(cmd *cobra.Command, target **store.Retention) {
	cmd.Flags().Var(pointerFlag("window", store.ParseRetention, target), "keep-history",
		"keep past ledgers: all, a number of ledgers, or a duration such as 7d or 6mo; the setting is stored, and none drops the history")
	_ = cmd.RegisterFlagCompletionFunc("keep-history", cobra.FixedCompletions([]string{"all", "none", "7d"}, cobra.ShellCompDirectiveNoFileComp))
}
