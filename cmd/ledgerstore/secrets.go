package main

import (
	"io"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

// checkNoSeed refuses a secret seed before it can become a file's name or go to a server.
func checkNoSeed(args []string) error {
	if i := slices.IndexFunc(args, secret.Contains); i >= 0 {
		return usagef("argument %d looks like a secret key, which ledgerstore never needs; give a public G... address instead", i+1)
	}
	return nil
}

// hidingSeeds writes whole messages without the secret seeds that they may quote.
type hidingSeeds struct{ to io.Writer }

func (w hidingSeeds) Write(message []byte) (int, error) {
	_, err := io.WriteString(w.to, secret.Hide(string(message)))
	return len(message), err
}
