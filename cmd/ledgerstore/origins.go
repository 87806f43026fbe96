package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store/service"
)

// originFlags are --from and --header. A header belongs to the source before it, so that no key goes to another provider.
type originFlags struct {
	locations []string
	header    *headerFlag
	// starts has, for each source, the number of headers that came before it.
	starts []int
}

func (f *originFlags) register(cmd *cobra.Command) {
	cmd.Flags().Var(&funcFlag{kind: "source", repeats: true, set: func(location string) error {
		f.locations, f.starts = append(f.locations, location), append(f.starts, len(f.header.lines))
		return nil
	}}, "from", "a file, -, or the path or URL of a data lake or an RPC server; repeatable, best first")
	f.header = addHeaderFlag(cmd, "from")
}

// nextLocation finds the comma before a location in a variable. Any other comma is part of a path or a URL.
var nextLocation = regexp.MustCompile(`,\s*([a-zA-Z][a-zA-Z0-9]*://|\.{0,2}/)`)

func splitLocations(text string) string { return nextLocation.ReplaceAllString(text, "\n$1") }

// parse gives the headers of source N, from the second on, the variable of the first with _N after it.
func (f *originFlags) parse() (origins []service.Origin, err error) {
	switch {
	case len(f.locations) == 0 || f.locations[0] == "":
		return nil, usagef("give the ledgers' source with --from")
	case len(f.locations) > 1 && f.starts[0] > 0:
		return nil, usagef("with several sources, put each --header after the --from that it is for")
	case len(f.locations) > 1 && os.Getenv("LEDGERSTORE_HEADER") != "":
		return nil, usagef("$LEDGERSTORE_HEADER does not say which source it is for; use $%s for the first, and $%[1]s_2 for the second", f.header.variable)
	}
	for i, location := range f.locations {
		header := *f.header
		if i > 0 {
			header.variable = fmt.Sprint(header.variable, "_", i+1)
		}
		if ends := slices.Concat(f.starts[1:], []int{len(header.lines)}); len(f.locations) > 1 {
			header.lines = header.lines[f.starts[i]:ends[i]]
		}
		origin := service.Origin{Location: location}
		if origin.Header, err = header.parse(); err != nil {
			return nil, err
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

// isRegularFile reports whether a source is a recording, whose ledgers are old for a good reason.
func (a *app) isRegularFile(location string) bool {
	var info os.FileInfo
	if stdin, ok := a.stdin.(*os.File); location == "-" && ok {
		info, _ = stdin.Stat()
	} else if root, err := transfer.ParseLocation(location); err == nil && root.Scheme == "" {
		info, _ = os.Stat(root.Path) // opening the source reports any fault
	}
	return info != nil && info.Mode().IsRegular()
}
