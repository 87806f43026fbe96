package main

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/remote/gcs"
	"github.com/ledgerstore/ledgerstore/store/remote/s3"
)

// clouds take their credentials and endpoints from the environment.
var clouds = []remote.Cloud{s3.Cloud(s3.Options{}), gcs.Cloud(gcs.Options{})}

func (a *app) openTree(ctx context.Context, location string, header http.Header) (*remote.Tree, error) {
	return remote.Open(ctx, location, remote.Options{Clouds: clouds, Header: header, Logger: a.log})
}

func (a *app) fetchCorrections(ctx context.Context, location string) (table []byte, err error) {
	if location == "" {
		return nil, nil
	}
	defer func() {
		if err != nil {
			table, err = nil, fmt.Errorf("reading --corrections: %w", err)
		}
	}()
	tree, err := a.openTree(ctx, location, nil)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	file, err := tree.Open(ctx, ".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, ledgerend.MaxCorrectionsSize))
}
