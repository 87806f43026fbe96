package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const helpWidth = 100

func init() { cobra.EnableCommandSorting = false }

// addGroup adds commands that the help lists under a title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// fitHelp makes every command's help fit helpWidth.
func fitHelp(root *cobra.Command) {
	plainHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		out := cmd.OutOrStdout()
		var help strings.Builder
		cmd.Long = joinSentences(cmd.Long)
		cmd.SetOut(&help)
		plainHelp(cmd, args)
		cmd.SetOut(out)
		for line := range strings.Lines(help.String()) {
			fmt.Fprintln(out, wrapHelp(strings.TrimRight(line, " \n")))
		}
	})
}

// joinSentences makes one line of each paragraph that has a line too long for the help, so that it wraps evenly.
func joinSentences(text string) string {
	paragraphs := strings.Split(text, "\n\n")
	for i, paragraph := range paragraphs {
		lines := strings.Split(paragraph, "\n")
		if !strings.Contains("\n"+paragraph, "\n ") && slices.ContainsFunc(lines, func(line string) bool { return len(line) > helpWidth }) {
			paragraphs[i] = strings.Join(lines, " ")
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

var (
	// helpTerm matches an indented flag or term, up to the description that follows it.
	helpTerm = regexp.MustCompile(`^ +\S.{0,40}?  +`)
	helpWord = regexp.MustCompile(`(?:'[^']*'|\S)+`)
)

// wrapHelp breaks a line between words. A description goes on below its start, and an example after a backslash.
func wrapHelp(line string) string {
	if len(line) <= helpWidth {
		return line
	}
	lead, lineEnd := helpTerm.FindString(line), ""
	indent, words := len(lead), strings.Fields(line[len(lead):])
	if strings.HasPrefix(line, "  ") && lead == "" {
		lead, indent, lineEnd, words = "  ", 4, ` \`, helpWord.FindAllString(line, -1)
	}
	var done strings.Builder
	last := lead + words[0]
	for _, word := range words[1:] {
		if len(last)+1+len(word)+len(lineEnd) > helpWidth {
			done.WriteString(last + lineEnd + "\n")
			last = strings.Repeat(" ", indent) + word
		} else {
			last += " " + word
		}
	}
	return done.String() + last
}
