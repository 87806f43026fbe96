package source

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store/remote"
)

// WriteLedger adds one ledger's meta to a SEP-54 data lake, whole and durably on return, for followers to read with
// [Open]. Writing a ledger again replaces its file.
//
// Where there is no lake it starts one, with a file for each ledger. A lake of another network, or one with several
// ledgers in a file, is refused. Other errors are those of [remote.Tree.Put].
func WriteLedger(ctx context.Context, lake *remote.Tree, passphrase string, meta xdr.LedgerCloseMetaView) error {
	header, err := headerOf(meta)
	if err != nil {
		return fmt.Errorf("the meta to write: %w", err)
	}
	l, err := layoutToWrite(ctx, lake, passphrase)
	if err != nil {
		return err
	}
	ledger := header.Ledger()
	return lake.Put(ctx, l.stem(ledger)+extensions[0], func(w io.Writer) error {
		// A small window keeps the readers' memory small.
		batch, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		if err != nil {
			return err
		}
		// A LedgerCloseMetaBatch starts with its first ledger, its last and their count.
		if err = binary.Write(batch, binary.BigEndian, []uint32{ledger, ledger, 1}); err == nil {
			_, err = batch.Write(meta)
		}
		return cmp.Or(err, batch.Close())
	})
}

func layoutToWrite(ctx context.Context, lake *remote.Tree, passphrase string) (layout, error) {
	exists, err := lake.Has(ctx, configName)
	if err != nil {
		return layout{}, err
	}
	if !exists {
		config := struct {
			layout
			Version string `json:"version"`
		}{layout{passphrase, "zstd", LakeSizes{LedgersPerBatch: 1, BatchesPerPartition: 64_000}}, "1.0"}
		return config.layout, lake.Put(ctx, configName, func(w io.Writer) error { return json.NewEncoder(w).Encode(config) })
	}
	l, err := readLayout(ctx, lake)
	switch {
	case err != nil:
	case l.NetworkPassphrase != "" && l.NetworkPassphrase != passphrase:
		err = fmt.Errorf("the lake %s is of the network %q, not %q", lake, l.NetworkPassphrase, passphrase)
	case l.LedgersPerBatch != 1:
		err = fmt.Errorf("the lake %s has %d ledgers in each file, so they cannot be added one at a time", lake, l.LedgersPerBatch)
	}
	return l, err
}
