package main

import (
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
)

// addLogFormatFlag adds --log-format to a command that stays up. It takes effect at once, so that it covers usage errors.
func (a *app) addLogFormatFlag(cmd *cobra.Command) {
	set := func(format string) error {
		if format == "json" {
			a.logInJSON()
		} else if format != "text" {
			return errors.New("give text or json")
		}
		return nil
	}
	cmd.Flags().Var(&funcFlag{kind: "format", set: set}, "log-format", "text, or json for one object a line, which implies --json (default text)")
	suggest(cmd, "log-format", "text", "json")
}

// logInJSON covers the result too, since collectors read both streams.
func (a *app) logInJSON() {
	a.log = slog.New(slog.NewJSONHandler(hidingSeeds{aboveBar{a.progress}}, logOptions))
	a.progress.log, a.progress.terminal, a.json = a.log, false, true
	a.jsonLog.Store(a.log)
}

// logOptions give an error its next step, and spell a duration as "1.5s" in JSON too.
var logOptions = &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case error:
		return slog.String(attr.Key, withAdvice(value))
	case time.Duration:
		return slog.String(attr.Key, value.String())
	default:
		return attr
	}
}}
