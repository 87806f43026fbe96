package main

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// Each example must name a real command, and only flags that it has.
func TestEveryCommandHasAnExample(t *testing.T) {
	newRoot := func() *cobra.Command { return newApp(nil, io.Discard, io.Discard).rootCommand() }
	for pending := []*cobra.Command{newRoot()}; len(pending) > 0; pending = append(pending[1:], pending[0].Commands()...) {
		cmd := pending[0]
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || !strings.Contains(cmd.UsageString(), cmd.Example) {
			t.Errorf("the help of %q has no example of it", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			for step := range strings.SplitSeq(line, "|") {
				step, _, _ = strings.Cut(strings.ReplaceAll(step, ">", "<"), "<")
				words := strings.Fields(step)
				if len(words) == 0 || words[0] != "ledgerstore" {
					continue
				}
				shown, args, err := newRoot().Find(words[1:])
				if err == nil {
					err = shown.ParseFlags(args)
				}
				if err != nil {
					t.Errorf("the example %q: %v", step, err)
				}
			}
		}
	}
}
