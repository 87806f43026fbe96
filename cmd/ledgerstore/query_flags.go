package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/client"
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

func parseCount(least uint32) func(string) (uint32, error) {
	return func(text string) (uint32, error) {
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if err != nil || uint32(n) < least {
			return 0, fmt.Errorf("give a number from %d to 4294967295, in plain digits", least)
		}
		return uint32(n), nil
	}
}

func addServerFlag(cmd *cobra.Command, target **client.Client) {
	flag := newFlag("URL", client.New, func(c *client.Client) { *target = c })
	cmd.Flags().Var(flag, "server", "ask a running serve or follow --listen instead of opening the store")
}

func addListenFlag(cmd *cobra.Command, address *string) {
	flag := newFlag("address", client.ParseAddress, func(parsed string) { *address = parsed })
	cmd.Flags().Var(flag, "listen", "answer queries at this port on loopback, or at HOST:PORT; port 0 picks a free one")
}
