package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// version is set by the linker in `make build` and `make dist`.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

type versionResult struct {
	Version     string `json:"version"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	Format      int    `json:"format"`
	MinProtocol int    `json:"minProtocol"`
	MaxProtocol int    `json:"maxProtocol"`
}

func (r versionResult) text(w io.Writer) {
	fmt.Fprintf(w, "ledgerstore %s (%s, %s)\nstore format %d\nfollows protocols %d to %d\n", r.Version, r.Go, r.Platform, r.Format, r.MinProtocol, r.MaxProtocol)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the build, the store format and the protocols",
		Example: "  ledgerstore version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.print(versionResult{
				Version: buildVersion(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
				Format: storedir.Format, MaxProtocol: protocol.Latest,
			})
		},
	}
}
