package main

import "github.com/spf13/cobra"

// addCompletion adds cobra's completion and help commands, with the examples and the strictness of the others.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  ledgerstore help follow"
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			cmd.Example = "  source <(ledgerstore completion bash)"
			cmd.RunE = func(*cobra.Command, []string) error { return usagef("choose bash, zsh, fish or powershell") }
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath() + " > ledgerstore." + shell.Name()
			}
		}
	}
}
