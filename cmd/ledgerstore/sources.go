package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

func (a *app) fetchCorrections(ctx context.Context, location string) ([]byte, error) {
	if location == "" {
		return nil, nil
	}
	tree, err := a.openTree(ctx, location, nil)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	file, err := tree.Open(ctx, remote.Self)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, ledgerend.MaxCorrectionsSize))
}

func (a *app) openSource(ctx context.Context, flags followFlags, passphrase string) (source.Source, error) {
	ledgers, err := source.Open(ctx, flags.from, source.Options{
		Stdin: a.stdin, Passphrase: passphrase, Logger: a.log, Header: flags.header,
		Lake: source.LakeSizes{LedgersPerBatch: uint32(flags.ledgersPerBatch), BatchesPerPartition: uint32(flags.batchesPerPartition)},
	})
	if errors.Is(err, source.ErrNoLakeConfig) {
		err = fmt.Errorf("%w\nIf it is a lake without .config.json, give --ledgers-per-batch and --batches-per-partition", err)
	}
	return ledgers, err
}
