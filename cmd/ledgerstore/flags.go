package main

import (
	"encoding/hex"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// A funcFlag is a flag whose text goes to a function.
type funcFlag struct {
	kind    string // names its value in the help
	repeats bool   // its values add up
	set     func(string) error
}

func (f *funcFlag) Type() string          { return f.kind }
func (f *funcFlag) String() string        { return "" }
func (f *funcFlag) Set(text string) error { return f.set(text) }

// valueFlag sets target to what it parses.
func valueFlag[T any](kind string, parse func(string) (T, error), target *T) *funcFlag {
	return &funcFlag{kind: kind, set: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

// pointerFlag is for a value that stays nil unless the flag is given.
func pointerFlag[T any](kind string, parse func(string) (T, error), target **T) *funcFlag {
	return &funcFlag{kind: kind, set: func(text string) error {
		value, err := parse(text)
		*target = &value
		return err
	}}
}

// listFlag adds to target each time that it is given.
func listFlag[T any](kind string, parse func(string) ([]T, error), target *[]T) *funcFlag {
	return &funcFlag{kind: kind, repeats: true, set: func(text string) error {
		more, err := parse(text)
		*target = append(*target, more...)
		return err
	}}
}

func repeats(flag *pflag.Flag) bool {
	own, isOwn := flag.Value.(*funcFlag)
	return isOwn && own.repeats || flag.Value.Type() == "stringArray"
}

func suggest(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// addContracts takes each argument for a --contract.
func addContracts(target *[]xdr.ContractId, args []string) error {
	flag := listFlag("", query.ParseContracts, target)
	for _, arg := range args {
		if err := flag.Set(arg); err != nil {
			return usageError{err}
		}
	}
	return nil
}

// checkRepeats refuses a flag that is given twice, since the second value would silently replace the first.
// The flags cannot count for themselves: completion parses a line twice.
func checkRepeats(cmd *cobra.Command, args []string) (err error) {
	flags, given := pflag.NewFlagSet("", pflag.ContinueOnError), map[string]bool{}
	flags.AddFlagSet(cmd.Flags())
	_ = flags.ParseAll(args, func(flag *pflag.Flag, _ string) error { // cobra has reported any other fault
		if given[flag.Name] && !repeats(flag) {
			err = usagef("--%s is given twice; give it once", flag.Name)
		}
		given[flag.Name] = true
		return nil
	})
	return err
}

// checkLocal refuses a URL, which as a path would name a directory such as "s3:".
func checkLocal(flag, path string) error {
	if transfer.IsURL(path) {
		return usagef("%s is a URL, but it takes only a path on this machine; give a path", flag)
	}
	return nil
}

// A byteSize is the --memory flag.
type byteSize int64

func (b *byteSize) Type() string   { return "size" }
func (b *byteSize) String() string { return strings.ReplaceAll(size(int64(*b)), " ", "") }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 64<<20 || n > 1<<50 {
		return errors.New("give a size of at least 64MiB, such as 512MiB or 2GiB")
	}
	*b = byteSize(n)
	return nil
}

// numberFlag is for a number of at least 1, so zero means that it is not given. A leading zero does not make it octal.
func numberFlag(kind string, target *uint32) pflag.Value {
	return valueFlag(kind, query.ParseCount(1), target)
}

// parseHash refuses the zero hash, which means that none is given.
func parseHash(text string) (xdr.Hash, error) {
	raw, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != len(xdr.Hash{}) || xdr.Hash(raw) == (xdr.Hash{}) {
		return xdr.Hash{}, errors.New("give a ledger's hash as 64 hex digits")
	}
	return xdr.Hash(raw), nil
}

// A headerFlag is --header. Its values are secrets, so it is parsed late: pflag's errors would quote them.
type headerFlag struct {
	name     string
	lines    []string
	variable string // gives the lines if the flag does not
}

// addHeaderFlag adds --header for the location in another flag. Sources and archives
// have a variable each, so that the key for one provider does not go to another.
func addHeaderFlag(cmd *cobra.Command, locationFlag string) *headerFlag {
	cmd.Args = cobra.NoArgs
	return addNamedHeaderFlag(cmd, "header", locationFlag)
}

// addNamedHeaderFlag checks the arguments before cmd.Args does, whose error would quote a header that lacks its quotes.
func addNamedHeaderFlag(cmd *cobra.Command, name, locationFlag string) *headerFlag {
	h := &headerFlag{name: name, variable: "LEDGERSTORE_" + strings.ToUpper(locationFlag) + "_HEADER"}
	cmd.Flags().StringArrayVar(&h.lines, name, nil,
		"an HTTP `header` for the host of --"+locationFlag+", such as 'X-Api-Key: KEY'; repeatable; $"+h.variable+" sets the default")
	_ = cmd.Flags().SetAnnotation(name, readsVariable, []string{h.variable})
	cmd.Args = cobra.MatchAll(func(cmd *cobra.Command, args []string) error {
		switch {
		case len(h.lines) > 0 && len(args) > 0:
			return errors.New("there is a stray argument; put each header in quotes, as in --" + name + " 'X-Api-Key: KEY'")
		case len(h.lines) > 0 && !cmd.Flags().Changed(locationFlag):
			return errors.New("--" + name + " needs --" + locationFlag)
		}
		return nil
	}, cmd.Args)
	return h
}

func (h *headerFlag) parse() (http.Header, error) {
	origin, text := "--"+h.name, strings.Join(h.lines, "\n")
	if len(h.lines) == 0 {
		origin, text = "$"+h.variable, os.Getenv(h.variable)
	}
	header, err := transfer.ParseHeader(text)
	if err != nil {
		return nil, usagef("%s: %w", origin, err)
	}
	return header, nil
}
