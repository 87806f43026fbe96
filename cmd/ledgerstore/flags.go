package main

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/stellar/go-stellar-sdk/xdr"
)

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
