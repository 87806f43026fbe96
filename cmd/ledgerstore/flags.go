package main

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/remote"
)

// repeatable annotates a flag whose values add up.
const repeatable = "repeatable"

// checkRepeats refuses a flag that is given twice, since the second value would silently replace the first.
// The flags cannot count for themselves: completion parses a line twice.
func checkRepeats(cmd *cobra.Command, args []string) (err error) {
	flags, given := pflag.NewFlagSet("", pflag.ContinueOnError), map[string]bool{}
	flags.AddFlagSet(cmd.Flags())
	_ = flags.ParseAll(args, func(flag *pflag.Flag, _ string) error { // cobra has reported any other fault
		if _, many := flag.Annotations[repeatable]; given[flag.Name] && !many {
			err = usagef("--%s is given twice; give it once", flag.Name)
		}
		given[flag.Name] = true
		return nil
	})
	return err
}

// checkLocal refuses a URL, which as a path would name a directory such as "s3:".
func checkLocal(flag, path string) error {
	if remote.IsURL(path) {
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

// A ledgerFlag is a ledger's number. Zero means that the flag is not given. A leading zero does not make it octal.
type ledgerFlag uint32

func (l *ledgerFlag) Type() string   { return "ledger" }
func (l *ledgerFlag) String() string { return strconv.FormatUint(uint64(*l), 10) }

func (l *ledgerFlag) Set(text string) error {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	if err != nil || n == 0 {
		return errors.New("give a ledger number from 1 to 4294967295, in plain digits")
	}
	*l = ledgerFlag(n)
	return nil
}

// A hashFlag is a hash in hex. The zero hash means that the flag is not given.
type hashFlag xdr.Hash

func (h *hashFlag) Type() string { return "hash" }

func (h *hashFlag) String() string {
	if *h == (hashFlag{}) {
		return ""
	}
	return hex.EncodeToString(h[:])
}

func (h *hashFlag) Set(text string) error {
	raw, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != len(h) || hashFlag(raw) == (hashFlag{}) {
		return errors.New("give a ledger's hash as 64 hex digits")
	}
	*h = hashFlag(raw)
	return nil
}
