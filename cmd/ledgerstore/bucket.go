package main

import (
	"cmp"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/buckets"
)

func (a *app) bucketCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bucket",
		Short:   "Merge and inspect bucket files",
		Long:    "Merge and inspect bucket files, which may be plain, gzip or Snappy. No store is needed.",
		Example: "  ledgerstore bucket stat bucket.xdr.gz",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("choose merge, stat or dump") },
	}
	cmd.AddCommand(a.bucketMergeCommand(), a.bucketStatCommand(), a.bucketDumpCommand())
	return cmd
}

// readBucket runs work on a file's records, and shows meter the bytes as they are read.
func readBucket(path string, meter io.Writer, work func(*buckets.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	records, err := buckets.NewReader(path, io.TeeReader(file, meter))
	if err != nil {
		return err
	}
	err = work(records)
	return cmp.Or(err, records.Close())
}

// sizeOf leaves a file that is missing for its reader to report.
func sizeOf(paths []string) (total int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}
