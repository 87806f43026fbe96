package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

// readsVariable annotates a header's flag with the variable that it reads for itself.
const readsVariable = "readsVariable"

// variableOf returns the variable that gives a flag. Those that describe an installation mean the same to every command
// that has them, and share one variable. Any other has its command's name, so that what is set for one command, such as
// run's --ledger or scan's --limit, changes no other's answer.
func variableOf(cmd *cobra.Command, flag string) string {
	command := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	shared := flag == "server" || flag == "archive" || cmd.Root().PersistentFlags().Lookup(flag) != nil || slices.Contains([]string{"run", "import", "follow", "serve"}, command)
	// The --header of import goes to another host than that of run.
	if !shared || command == "import" && flag == "header" {
		flag = command + " " + flag
	}
	return "LEDGERSTORE_" + strings.ToUpper(strings.NewReplacer("-", "_", " ", "_").Replace(flag))
}

// takeFlagsFromEnvironment gives each flag that the command line lacks the value of its variable, unless that is empty.
// It comes after the commands' Args are set, so that their checks see those values.
func takeFlagsFromEnvironment(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		takeFlagsFromEnvironment(cmd)
		checkArgs := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
			namesStore := cmd.Flags().Changed("dir") // and then no server may answer in its place
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				if flag.Name != "server" || !namesStore {
					err = errors.Join(err, setFromEnvironment(flag, variableOf(cmd, flag.Name)))
				}
			})
			if err != nil || checkArgs == nil {
				return err
			}
			return checkArgs(cmd, args)
		}
	}
}

func setFromEnvironment(flag *pflag.Flag, variable string) error {
	text := strings.TrimSpace(os.Getenv(variable))
	if flag.Changed || text == "" || slices.Contains(flag.Annotations[readsVariable], variable) {
		return nil
	}
	if secret.Contains(text) {
		return fmt.Errorf("$%s looks like a secret key, which ledgerstore never needs", variable)
	}
	_, isHeader := flag.Annotations[readsVariable]
	hasCommas := isHeader || flag.Name == "from"
	if flag.Name == "from" {
		text = splitLocations(text)
	}
	separates := func(r rune) bool { return repeats(flag) && (r == '\n' || r == ',' && !hasCommas) }
	for value := range strings.FieldsFuncSeq(text, separates) {
		if err := flag.Value.Set(strings.TrimSpace(value)); err != nil {
			return fmt.Errorf("$%s: %w", variable, err)
		}
	}
	flag.Changed = true
	return nil
}
