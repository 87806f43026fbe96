package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store"
)

type infoResult struct {
	Ledger            uint32 `json:"ledger"`
	Protocol          uint32 `json:"protocol"`
	LedgerHash        string `json:"ledgerHash"`
	BucketListHash    string `json:"bucketListHash"`
	CloseTime         int64  `json:"closeTime"`
	NetworkPassphrase string `json:"networkPassphrase"`
	BucketBytes       int64  `json:"bucketBytes"`
	PebbleBytes       int64  `json:"pebbleBytes"`
}

func (r infoResult) text(w io.Writer) {
	fmt.Fprintf(w, "network\t%s\n", printable(r.NetworkPassphrase))
	fmt.Fprintf(w, "ledger\t%d\n", r.Ledger)
	fmt.Fprintf(w, "closed\t%s\n", time.Unix(r.CloseTime, 0).UTC().Format(time.RFC3339))
	fmt.Fprintf(w, "protocol\t%d\n", r.Protocol)
	fmt.Fprintf(w, "ledger hash\t%s\n", r.LedgerHash)
	fmt.Fprintf(w, "bucket list hash\t%s\n", r.BucketListHash)
	fmt.Fprintf(w, "disk\t%s of buckets, %s of Pebble\n", size(r.BucketBytes), size(r.PebbleBytes))
}

func (a *app) infoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "info",
		Short:   "Show the store's ledger, hashes and size",
		Example: "  ledgerstore info --json",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.reading(a.printInfo) },
	}
}

func (a *app) printInfo(s *store.Store) error {
	stats, err := s.Stats()
	if err != nil {
		return err
	}
	snapshot, err := s.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	last := snapshot.Header()
	return a.print(infoResult{
		Ledger: snapshot.Sequence(), Protocol: snapshot.Protocol(), NetworkPassphrase: snapshot.Passphrase(),
		LedgerHash: last.Hash.HexString(), BucketListHash: last.Header.BucketListHash.HexString(), CloseTime: int64(last.Header.ScpValue.CloseTime),
		BucketBytes: stats.BucketBytes, PebbleBytes: stats.PebbleBytes,
	})
}
