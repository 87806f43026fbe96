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

func variableOf(flag string) string {
	return "LEDGERSTORE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// takeFlagsFromEnvironment gives each flag that the command line lacks the value of its variable, unless that is empty.
// It comes after the command's Args are set, so that their checks see those values.
func takeFlagsFromEnvironment(cmd *cobra.Command) {
	cmd.Args = cobra.MatchAll(func(cmd *cobra.Command, _ []string) (err error) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { err = errors.Join(err, setFromEnvironment(flag)) })
		return err
	}, cmd.Args)
}

func setFromEnvironment(flag *pflag.Flag) error {
	variable := variableOf(flag.Name)
	text := strings.TrimSpace(os.Getenv(variable))
	if flag.Changed || text == "" || slices.Contains(flag.Annotations[readsVariable], variable) {
		return nil
	}
	if secret.Contains(text) {
		return fmt.Errorf("$%s looks like a secret key, which ledgerstore never needs", variable)
	}
	_, many := flag.Annotations[repeatable]
	_, isHeader := flag.Annotations[readsVariable]
	separates := func(r rune) bool { return many && (r == '\n' || r == ',' && !isHeader) }
	for value := range strings.FieldsFuncSeq(text, separates) {
		if err := flag.Value.Set(strings.TrimSpace(value)); err != nil {
			return fmt.Errorf("$%s: %w", variable, err)
		}
	}
	flag.Changed = true
	return nil
}
