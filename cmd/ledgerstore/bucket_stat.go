package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

type statResult struct {
	Hash       string     `json:"hash"`
	Bytes      int64      `json:"bytes"`
	Protocol   uint32     `json:"protocol"`
	HotArchive bool       `json:"hotArchive"`
	Records    int64      `json:"records"`
	Types      []typeStat `json:"types"`
}

type typeStat struct {
	Type       string `json:"type"`
	Entries    int64  `json:"entries"`
	Tombstones int64  `json:"tombstones"`
	Bytes      int64  `json:"bytes"`
}

func (r statResult) text(w io.Writer) {
	list := "live"
	if r.HotArchive {
		list = "hot archive"
	}
	fmt.Fprintf(w, "hash\t%s\nlist\t%s\nprotocol\t%d\nbytes\t%d\nrecords\t%d\n", r.Hash, list, r.Protocol, r.Bytes, r.Records)
	fmt.Fprintln(w, "\nTYPE\tENTRIES\tTOMBSTONES\tBYTES")
	for _, t := range r.Types {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\n", t.Type, t.Entries, t.Tombstones, t.Bytes)
	}
}

func (a *app) bucketStatCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stat FILE",
		Short:   "Show a bucket file's hash, and its records by type",
		Example: "  ledgerstore bucket stat bucket.xdr.gz",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return readBucket(args[0], progress.Start(cmd.Context(), "reading", sizeOf(args)), func(records *buckets.Reader) error {
				r := statResult{Protocol: uint32(records.Metadata().LedgerVersion), HotArchive: isHotArchive(records), Types: []typeStat{}}
				hash, err := buckets.Write(cmd.Context(), io.Discard, counted{Reader: records, tally: &r})
				if err != nil {
					return err
				}
				r.Hash, r.Bytes = hash.HexString(), records.Offset()
				return a.print(r)
			})
		},
	}
}

func isHotArchive(records *buckets.Reader) bool {
	list, _ := records.Metadata().Ext.GetBucketListType()
	return list == xdr.BucketListTypeHotArchive
}

// counted tallies the records that pass through it.
type counted struct {
	*buckets.Reader
	record.Trusted
	tally *statResult
}

func (c counted) Next() (buckets.Record, error) {
	rec, err := c.Reader.Next()
	if err != nil {
		return rec, err
	}
	r := c.tally
	if name := ledgerkey.TypeName(ledgerkey.Type(rec.Key)); len(r.Types) == 0 || r.Types[len(r.Types)-1].Type != name {
		r.Types = append(r.Types, typeStat{Type: name})
	}
	t := &r.Types[len(r.Types)-1]
	r.Records++
	t.Bytes += int64(len(rec.Raw))
	if rec.IsTombstone() {
		t.Tombstones++
	} else {
		t.Entries++
	}
	return rec, nil
}
