package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/upkeep"
	"github.com/ledgerstore/ledgerstore/store"
)

type compactResult struct {
	BytesBefore       int64 `json:"bytesBefore"`
	BytesAfter        int64 `json:"bytesAfter"`
	BucketBytesBefore int64 `json:"bucketBytesBefore"`
	BucketBytesAfter  int64 `json:"bucketBytesAfter"`
	PebbleBytesBefore int64 `json:"pebbleBytesBefore"`
	PebbleBytesAfter  int64 `json:"pebbleBytesAfter"`
}

func (r compactResult) text(w io.Writer) {
	fmt.Fprintln(w, "\tbytes before\tbytes after")
	row := func(name string, before, after int64) {
		fmt.Fprintf(w, "%s\t%d (%s)\t%d (%s)\n", name, before, size(before), after, size(after))
	}
	row("buckets", r.BucketBytesBefore, r.BucketBytesAfter)
	row("Pebble", r.PebbleBytesBefore, r.PebbleBytesAfter)
	row("total", r.BytesBefore, r.BytesAfter)
}

func (a *app) compactCommand() *cobra.Command {
	var options store.CompactOptions
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Finish pending merges, delete unneeded files and compact Pebble",
		Long: `Finish pending merges, delete unneeded files and compact Pebble.

No level and no hash changes. Each finished merge is one more file, so a store can grow.
Buckets of over 16 MiB are compressed as they are written. --compress does the same for the files that are still plain.`,
		Example: "  ledgerstore compact --compress",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.upkeep(cmd.Context(), forWriting, func(s upkeep.Store) (result, error) {
				stats, err := s.Compact(cmd.Context(), options)
				before, after := stats.Before, stats.After
				return compactResult{
					BytesBefore: before.BucketBytes + before.PebbleBytes, BytesAfter: after.BucketBytes + after.PebbleBytes,
					BucketBytesBefore: before.BucketBytes, BucketBytesAfter: after.BucketBytes,
					PebbleBytesBefore: before.PebbleBytes, PebbleBytesAfter: after.PebbleBytes,
				}, err
			})
		},
	}
	cmd.Flags().BoolVar(&options.Compress, "compress", false, "also compress the bucket files with Snappy")
	return cmd
}
