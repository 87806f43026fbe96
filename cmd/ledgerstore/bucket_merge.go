package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
)

type mergeResult struct {
	Hash string `json:"hash"`
}

func (r mergeResult) text(w io.Writer) { fmt.Fprintln(w, r.Hash) }

func (a *app) bucketMergeCommand() *cobra.Command {
	var out string
	var shadows []string
	var dropTombstones bool
	cmd := &cobra.Command{
		Use:   "merge OLD NEW",
		Short: "Merge two bucket files and print the hash",
		Long: `Merge two bucket files as stellar-core does, and print the result's hash.

An empty file is the empty bucket. The output is plain unless its name ends in .gz or .sz.

Before protocol 12, a merge into level N also leaves out what its shadows hold newer
versions of. They are the curr and snap of levels 0 to N-2; give each with --shadow.`,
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
			paths := slices.Concat(args, shadows)
			err = readBuckets(paths, progress.Start(cmd.Context(), "merging", sizeOf(paths)), nil, func(inputs []buckets.Iterator) error {
				a.warnOfShadows(inputs[0], inputs[1], len(shadows))
				return a.writeFile(out, compressedAs(out, func(w io.Writer) (err error) {
					hash, err = buckets.Merge(cmd.Context(), w, inputs[0], inputs[1], buckets.MergeOptions{KeepTombstones: !dropTombstones}, inputs[2:]...)
					return err
				}))
			})
			if err != nil {
				return err
			}
			return a.print(mergeResult{Hash: hash.HexString()})
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the output `file`")
	cmd.Flags().BoolVar(&dropTombstones, "drop-tombstones", false, "leave out tombstones, as a merge into the last level does")
	cmd.Flags().StringArrayVar(&shadows, "shadow", nil, "a bucket `file` that shadows a merge from before protocol 12; repeat it for each")
	return cmd
}

// readBuckets gives work the open buckets, followed by those at the paths.
func readBuckets(paths []string, meter io.Writer, open []buckets.Iterator, work func([]buckets.Iterator) error) error {
	if len(paths) == 0 {
		return work(open)
	}
	return readBucket(paths[0], meter, func(records *buckets.Reader) error {
		return readBuckets(paths[1:], meter, append(open, records), work)
	})
}

func (a *app) warnOfShadows(older, newer buckets.Iterator, shadows int) {
	switch version := newer.Metadata().LedgerVersion; {
	case shadows > 0 && version >= protocol.NoShadows:
		a.log.Warn("ignoring the shadows, as the network does from protocol 12 on", "protocol", version)
	case shadows == 0 && max(version, older.Metadata().LedgerVersion) < protocol.NoShadows:
		a.log.Warn("the inputs are from before protocol 12, so the network's merge may have had shadows and another hash; give each with --shadow")
	}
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
