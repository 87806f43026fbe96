package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ledgerstore/ledgerstore/internal/edge/keepalive"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/promises"
	"github.com/ledgerstore/ledgerstore/store"
)

func newRoot() *cobra.Command { return newApp(nil, io.Discard, io.Discard).rootCommand() }

func allCommands() []*cobra.Command {
	commands := []*cobra.Command{newRoot()}
	for i := 0; i < len(commands); i++ {
		commands = append(commands, commands[i].Commands()...)
	}
	return commands
}

// checkUsage fails unless each use of ledgerstore in a shell line names a real command, and only flags that it has.
func checkUsage(t *testing.T, line string) {
	t.Helper()
	for step := range strings.SplitSeq(strings.ReplaceAll(line, "<(", "|"), "|") {
		step, _, _ = strings.Cut(strings.NewReplacer(">", "<", "#", "<", ")", "<").Replace(step), "<")
		words := strings.Fields(step)
		if len(words) == 0 || words[0] != "ledgerstore" {
			continue
		}
		shown, args, err := newRoot().Find(words[1:])
		if err == nil {
			err = shown.ParseFlags(args)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a flag may name a file of the reader's
			t.Errorf("%q: %v", step, err)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range allCommands() {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || !strings.Contains(cmd.UsageString(), cmd.Example) {
			t.Errorf("the help of %q has no example of it", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			checkUsage(t, line)
		}
	}
}

func TestHelpFitsATerminalAndLosesNoWord(t *testing.T) {
	for _, cmd := range allCommands() {
		var out strings.Builder
		root := newApp(nil, &out, io.Discard).rootCommand()
		root.SetArgs(append(strings.Fields(cmd.CommandPath())[1:], "--help"))
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(out.String()) {
			if len(line) > helpWidth+len("\n") {
				t.Errorf("%s: %q has %d columns", cmd.CommandPath(), line, len(line)-1)
			}
		}
		words := func(text string) string {
			return strings.Join(strings.Fields(strings.ReplaceAll(text, "\\\n", "")), " ")
		}
		for _, part := range []string{cmd.Long, cmd.Example} {
			if !strings.Contains(words(out.String()), words(part)) {
				t.Errorf("the help of %s lacks %q", cmd.CommandPath(), part)
			}
		}
	}
}

func TestFlagsAndFieldsOnlyGrow(t *testing.T) {
	var features []string
	for _, cmd := range allCommands() {
		features = append(features, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { features = append(features, cmd.CommandPath()+" --"+f.Name) })
	}
	for output, result := range map[string]reflect.Type{
		"info, import": reflect.TypeFor[infoResult](), "follow": reflect.TypeFor[followResult](), "verify": reflect.TypeFor[verifyResult](),
		"compact": reflect.TypeFor[compactResult](), "backup, publish": reflect.TypeFor[copyResult](), "repair": reflect.TypeFor[repairResult](),
		"bucket merge": reflect.TypeFor[mergeResult](), "bucket stat": reflect.TypeFor[statResult](), "bucket stat types": reflect.TypeFor[typeStat](),
		"bucket dump": reflect.TypeFor[dumpedRecord](), "version": reflect.TypeFor[versionResult](), "export": reflect.TypeFor[exportResult](),
		"keep-alive": reflect.TypeFor[keepAliveResult](), "plan": reflect.TypeFor[keepalive.Plan](),
		"plan cost": reflect.TypeFor[keepalive.Cost](), "plan omission": reflect.TypeFor[keepalive.Omission](),
		"row": reflect.TypeFor[query.Row](), "page": reflect.TypeFor[query.Page](), "header": reflect.TypeFor[query.Header](),
		"stats": reflect.TypeFor[query.Stats](), "stats group": reflect.TypeFor[query.Group](), "tally": reflect.TypeFor[query.Tally](),
		"asset": reflect.TypeFor[query.Supply](), "asset place": reflect.TypeFor[query.Holding](),
		"index": reflect.TypeFor[indexesResult](), "index row": reflect.TypeFor[store.IndexStats](),
		"change": reflect.TypeFor[query.ChangeRow](), "page of changes": reflect.TypeFor[query.ChangePage](),
	} {
		for field := range result.Fields() {
			if name := field.Tag.Get("json"); name != "" && name != "-" {
				features = append(features, fmt.Sprintf("json of %s: %s %s", output, name, field.Type.Kind()))
			}
		}
	}
	promises.Check(t, "testdata/interface.txt", features)
}
