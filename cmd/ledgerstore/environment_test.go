package main

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestAVariableHasOneMeaning(t *testing.T) {
	meanings := map[string]string{}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			variable := variableOf(cmd, flag.Name)
			// These name the archives that the store writes and reads, whichever command does that.
			isArchive := variable == "LEDGERSTORE_PUBLISH_TO" || variable == "LEDGERSTORE_ARCHIVE"
			if other, taken := meanings[variable]; taken && other != flag.Usage && !isArchive {
				t.Errorf("$%s means both %q and %q", variable, other, flag.Usage)
			}
			meanings[variable] = flag.Usage
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot())
}

func TestRunAndPublishTakeTheirArchiveFromOneVariable(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LEDGERSTORE_PUBLISH_TO", filepath.Join(dir, "archive"))
	for flag, args := range map[string][]string{"--to": {"publish"}, "--publish-to": {"run", "--from", "-"}} {
		err := newApp(nil, io.Discard, io.Discard).run(t.Context(), append(args, "--dir", dir))
		if !errors.As(err, new(usageError)) || !strings.HasPrefix(err.Error(), flag+": ") {
			t.Errorf("%s did not refuse an archive inside the store: %v", args[0], err)
		}
	}
}
