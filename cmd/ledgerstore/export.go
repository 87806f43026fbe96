package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

type exportResult struct {
	Ledger  uint32 `json:"ledger"`
	Entries int64  `json:"entries"`
	SHA256  string `json:"sha256"`
}

func (r exportResult) text(w io.Writer) {
	fmt.Fprintf(w, "exported %s at ledger %d, SHA-256 %s\n", count(r.Entries, "entry", "entries"), r.Ledger, r.SHA256)
}

var exporters = map[string]query.Exporter{"xdr": query.ExportXDR, "jsonl": query.ExportJSON, "bucket": query.ExportBucket}

func (a *app) exportCommand() *cobra.Command {
	var filter store.Filter
	var format, out string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the state, or part of it, to a file",
		Long: `Write the state, or the part that the filters pick, to a file in key order.

  xdr     the live list's entries, TTL entries included, each with its record mark
  bucket  the same entries as one bucket file
  jsonl   the rows of scan --json, archived entries included

The file is plain unless its name ends in .gz or .sz. The SHA-256 that is printed is of the plain bytes.`,
		Example: `  ledgerstore export --format xdr --out state.xdr
  ledgerstore export --format jsonl --type account --out -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			format = strings.ToLower(format)
			out, err := a.output(out)
			switch {
			case err != nil:
				return err
			case exporters[format] == nil:
				return usagef("--format is %q; use xdr, jsonl or bucket", format)
			case out == "":
				return usagef("give the output's file with --out, or - for standard output")
			case out == "-" && format != "jsonl" && isTerminal(a.stdout):
				return usagef("the %s format is binary; give --out a file, or redirect standard output", format)
			}
			return a.export(cmd.Context(), exporters[format], filter, out)
		},
	}
	cmd.Flags().StringVar(&format, "format", "xdr", "the `format`: xdr, jsonl or bucket")
	cmd.Flags().StringVar(&out, "out", "", "the output `file`; - is standard output")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(slices.Sorted(maps.Keys(exporters)), cobra.ShellCompDirectiveNoFileComp))
	addFilterFlags(cmd, &filter)
	return cmd
}

func (a *app) export(ctx context.Context, export query.Exporter, filter store.Filter, out string) error {
	return a.withSnapshot(func(snapshot *store.Snapshot) error {
		result, sum := exportResult{Ledger: snapshot.Sequence()}, sha256.New()
		if out == "-" {
			_, err := export(ctx, a.stdout, snapshot, filter)
			return err
		}
		err := a.writeFile(out, compressedAs(out, func(w io.Writer) (err error) {
			// The file comes last, since it may overwrite the bytes that it is given.
			result.Entries, err = export(ctx, io.MultiWriter(sum, a.progress.meter("exporting"), w), snapshot, filter)
			return err
		}))
		if err != nil {
			return err
		}
		result.SHA256 = hex.EncodeToString(sum.Sum(nil))
		return a.print(result)
	})
}
