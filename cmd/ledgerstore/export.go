package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

type exportResult struct {
	Ledger  uint32 `json:"ledger"`
	Entries int64  `json:"entries"`
	SHA256  string `json:"sha256"`
}

func (r exportResult) text(w io.Writer) {
	fmt.Fprintf(w, "exported %s at ledger %d, SHA-256 %s\n", count(r.Entries, "entry", "entries"), r.Ledger, r.SHA256)
}

var (
	exportFormats = []string{"xdr", "bucket", "jsonl", "csv", "wasm", "soroban-snapshot"}
	binaryFormats = []string{"xdr", "bucket", "wasm"}
	// exporters are the formats that hold what a filter picks.
	exporters = map[string]query.Exporter{"xdr": query.ExportXDR, "bucket": query.ExportBucket, "jsonl": query.ExportJSON, "csv": query.ExportCSV}
)

// An exportJob writes one export, and returns the number of its entries.
type exportJob func(context.Context, io.Writer, query.Source) (int64, error)

func (a *app) exportCommand() *cobra.Command {
	var f queryFlags
	var given addresses
	var format, out string
	var protocol uint32
	cmd := &cobra.Command{
		Use:   "export [C... | G... | HASH]...",
		Short: "Write the state, a contract's Wasm or a fork test's snapshot to a file",
		Long: `Write the state, or the part that the filters pick, to a file. An address is short for --contract or --account.

  xdr               the live list's entries, TTL entries included, each with its record mark
  bucket            the same entries as one bucket file
  jsonl             the rows of scan --json, archived entries included
  csv               flat columns for the entries of one type, archived ones included
  wasm              the code of one contract, or the Wasm that has a hash
  soroban-snapshot  one or more contracts and accounts, for a soroban-sdk test

The file is plain unless its name ends in .gz or .sz. The SHA-256 that is printed is of the plain bytes.`,
		Example: `  ledgerstore export --format xdr --out state.xdr
  ledgerstore export --format csv --type trustline --out -
  ledgerstore export --format wasm --out code.wasm CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB`,
		RunE: func(cmd *cobra.Command, args []string) error {
			format = strings.ToLower(format)
			out, err := a.output(out)
			switch {
			case err != nil:
				return err
			case !slices.Contains(exportFormats, format):
				return usagef("--format is %q; use %s", format, strings.Join(exportFormats, ", "))
			case protocol != 0 && format != "soroban-snapshot":
				return usagef("only the soroban-snapshot format takes --protocol")
			case out == "":
				return usagef("give the output's file with --out, or - for standard output")
			case out == "-" && slices.Contains(binaryFormats, format) && isTerminal(a.stdout):
				return usagef("the %s format is binary; give --out a file, or redirect standard output", format)
			}
			job, err := newExportJob(format, protocol, f.Query, given, args)
			if err != nil {
				return err
			}
			return a.withSource(cmd.Context(), &f, func(source query.Source) error { return a.export(cmd.Context(), job, source, out) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "xdr", "the `format`: "+strings.Join(exportFormats, ", "))
	cmd.Flags().StringVar(&out, "out", "", "the output `file`; - is standard output")
	cmd.Flags().Var(numberFlag("number", &protocol), "protocol",
		"the protocol of the soroban-sdk that will load the snapshot (default: the ledger's)")
	suggest(cmd, "format", exportFormats...)
	f.register(cmd, query.FilterFields...)
	given.collect(cmd.Flags())
	return cmd
}

func newExportJob(format string, protocol uint32, q query.Query, given addresses, args []string) (exportJob, error) {
	if export := exporters[format]; export != nil {
		return func(ctx context.Context, out io.Writer, source query.Source) (int64, error) {
			return export(ctx, out, source, q.Filter)
		}, given.narrow(&q.Filter, args)
	}
	for _, field := range query.FilterFields {
		if len(field.Get(&q)) > 0 {
			return nil, usagef("the %s format takes no --%s", format, field.Flag())
		}
	}
	if format == "wasm" {
		return wasmJob(given, args)
	}
	if err := given.add(args); err != nil {
		return nil, err
	}
	if len(given.accounts)+len(given.contracts) == 0 {
		return nil, usagef("give the contracts and accounts that the snapshot should hold")
	}
	return func(ctx context.Context, out io.Writer, source query.Source) (int64, error) {
		return query.ExportSorobanSnapshot(ctx, out, source, given.accounts, given.contracts, protocol)
	}, nil
}

func wasmJob(given addresses, args []string) (exportJob, error) {
	const wanted = "the wasm format takes one contract, or one Wasm's hash"
	for _, contract := range given.contracts {
		args = append(args, query.ContractAddress(contract))
	}
	if len(args) != 1 || len(given.accounts) > 0 {
		return nil, usagef(wanted)
	}
	key, err := query.ParseKey(args[0])
	if err != nil {
		return nil, usagef("%s: %w", wanted, err)
	}
	if !slices.Contains(query.TypesWithTTL, query.Row{Key: key}.Type()) {
		return nil, usagef(wanted)
	}
	return func(ctx context.Context, out io.Writer, source query.Source) (int64, error) {
		return 1, query.ExportWasm(ctx, out, source, key)
	}, nil
}

func (a *app) export(ctx context.Context, job exportJob, source query.Source, out string) error {
	header, err := query.ReadHeader(ctx, source)
	if err != nil {
		return err
	}
	if out == "-" {
		_, err := job(ctx, a.stdout, source)
		return err
	}
	result, sum := exportResult{Ledger: header.Ledger}, sha256.New()
	err = a.writeFile(out, compressedAs(out, func(file io.Writer) error {
		// The file comes last, since it may overwrite the bytes that it is given.
		return writeBehind(io.MultiWriter(sum, progress.Start(ctx, "exporting", 0), file), func(w io.Writer) (err error) {
			result.Entries, err = job(ctx, w, source)
			return err
		})
	}))
	if err != nil {
		return err
	}
	result.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return a.print(result)
}
