package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store"
)

const (
	outdatedRemedy = "If the list is outdated, follow again with --validators and a current stellar-core configuration.\n" +
		"If a test network was reset, import it into a new directory."
	suspectRemedy = "If the source is false, run `ledgerstore repair --to-checkpoint`, and follow another source.\n" + outdatedRemedy
)

func (a *app) addValidatorsFlag(cmd *cobra.Command) {
	cmd.Flags().Var(pointerFlag("file", readValidators, &a.validators), "validators",
		"a stellar-core configuration whose validators confirm ledgers, or none, or builtin; the choice is stored")
}

func (a *app) addConfirmedOnlyFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.confirmedOnly, "confirmed-only", false, "show only the ledgers that validators have confirmed, which takes about half a minute")
}

func readValidators(path string) (store.Validators, error) {
	switch path {
	case "none":
		return store.NoValidators(), nil
	case "builtin":
		return store.Validators{}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return store.Validators{}, fmt.Errorf("%w; give a file, none or builtin", err)
	}
	defer file.Close()
	return store.ReadValidators(file)
}
