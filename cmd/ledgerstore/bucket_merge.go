package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
)

type mergeResult struct {
	Hash string `json:"hash"`
}

func (r mergeResult) text(w io.Writer) { fmt.Fprintln(w, r.Hash) }

func (a *app) bucketMergeCommand() *cobra.Command {
	var out string
	var dropTombstones bool
	cmd := &cobra.Command{
		Use:   "merge OLD NEW",
		Short: "Merge two bucket files and print the hash",
		Long: `Merge two bucket files as stellar-core does, and print the result's hash.

An empty file is the empty bucket. The output is plain unless its name ends in .gz or .sz.`,
		Example: "  ledgerstore bucket merge old.xdr.gz new.xdr.gz --out merged.xdr",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			out, err := a.output(out)
			if err != nil {
				return err
			}
			if out == "" || out == "-" {
				return usagef("give the output's file with --out; standard output is for the hash")
			}
			var hash xdr.Hash
			read := a.progress.meter("merging", args...)
			err = readBucket(args[0], read, func(older *buckets.Reader) error {
				return readBucket(args[1], read, func(newer *buckets.Reader) error {
					return a.writeFile(out, compressedAs(out, func(w io.Writer) (err error) {
						hash, err = buckets.Merge(cmd.Context(), w, older, newer, buckets.MergeOptions{KeepTombstones: !dropTombstones})
						return err
					}))
				})
			})
			if err != nil {
				return err
			}
			return a.print(mergeResult{Hash: hash.HexString()})
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the output `file`")
	cmd.Flags().BoolVar(&dropTombstones, "drop-tombstones", false, "leave out tombstones, as a merge into the last level does")
	return cmd
}

// compressedAs makes write's output match the extension of the file that it goes to.
func compressedAs(path string, write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		var compressor io.WriteCloser
		switch filepath.Ext(path) {
		case ".gz":
			compressor = gzip.NewWriter(w)
		case ".sz":
			compressor = snappy.NewBufferedWriter(w)
		default:
			return write(w)
		}
		err := write(compressor)
		return cmp.Or(err, compressor.Close())
	}
}
