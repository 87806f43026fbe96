package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
	"github.com/ledgerstore/ledgerstore/store"
)

// A dumpedRecord has a key if it is a tombstone, and otherwise an entry.
type dumpedRecord struct {
	Record    string          `json:"record"`
	Key       []byte          `json:"key,omitempty"`
	KeyJSON   json.RawMessage `json:"keyJson,omitempty"`
	Entry     []byte          `json:"entry,omitempty"`
	EntryJSON json.RawMessage `json:"entryJson,omitempty"`
}

func (a *app) bucketDumpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dump FILE",
		Short: "Print a bucket file's records, one a line",
		Long: `Print a bucket file's records, one a line: the kind, then the entry or the tombstone's key.

The kinds are init, live and dead; in the hot archive, archived and restored.`,
		Example: "  ledgerstore bucket dump bucket.xdr.gz --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := readBucket(args[0], io.Discard, func(records *buckets.Reader) error {
				out := bufio.NewWriter(a.stdout)
				err := a.dump(cmd.Context(), out, args[0], records)
				return cmp.Or(err, out.Flush())
			})
			if errors.Is(err, rawxdr.ErrUnknownArm) {
				// The cause is kept as text alone, since its class would say that the file is damaged.
				return fault.New(store.ErrUnsupported, "%s; this release does not know that XDR, which may be from a later protocol", err.Error())
			}
			return err
		},
	}
}

func (a *app) dump(ctx context.Context, out io.Writer, path string, records *buckets.Reader) error {
	kinds := []string{"live", "dead", "init"}
	if isHotArchive(records) {
		kinds = []string{"archived", "restored"}
	}
	encoder := newJSONEncoder(out)
	for ctx.Err() == nil {
		offset := records.Offset()
		rec, err := records.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		dumped, err := render(kinds[rec.Type()], rec)
		if err != nil {
			return fault.New(store.ErrCorrupt, "%s: the record at offset %d cannot be read: %w", path, offset, err)
		}
		if a.json {
			err = encoder.Encode(dumped)
		} else {
			_, err = fmt.Fprintf(out, "%-8s  %s%s\n", dumped.Record, dumped.KeyJSON, dumped.EntryJSON)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func render(kind string, rec buckets.Record) (dumped dumpedRecord, err error) {
	dumped.Record = kind
	if rec.IsTombstone() {
		dumped.Key = rec.Body()
		dumped.KeyJSON, err = xdrjson.AppendKey(nil, dumped.Key)
	} else {
		dumped.Entry = rec.Body()
		dumped.EntryJSON, err = xdrjson.AppendEntry(nil, dumped.Entry)
	}
	return dumped, err
}
