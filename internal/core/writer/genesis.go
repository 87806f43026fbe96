package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Genesis is the first ledger of a new network, checked and ready to close.
type Genesis struct {
	zero     *storedir.Manifest // an empty ledger 0, which is never written
	protocol uint32
	entries  map[string][]byte // by ordered key
}

// NewGenesis checks the first entries, and adds the settings that they lack.
func NewGenesis(passphrase string, first uint32, entries []xdr.LedgerEntry, indexes index.Records) (*Genesis, error) {
	if passphrase == "" {
		return nil, errors.New("a network needs a passphrase")
	}
	zero := &storedir.Manifest{Format: storedir.Format, Passphrase: passphrase, Indexes: indexes}
	// Ledger 0 has no hash, and these fields pass to ledger 1. Constants cannot fail to encode.
	zero.Last, _ = rawxdr.EncodeHeader(xdr.LedgerHeader{TotalCoins: 1e18, BaseFee: 100, BaseReserve: 100_000_000, MaxTxSetSize: 100})
	zero.Last.Hash = xdr.Hash{}
	g := &Genesis{zero: zero, protocol: first, entries: make(map[string][]byte, len(entries))}

	archival := protocol.DefaultArchival
	for i, entry := range entries {
		key, raw, err := ledgerkey.EncodeEntry(entry)
		if err == nil {
			err = protocol.CheckEntry(first, key, raw)
		}
		if err == nil && g.entries[string(key)] != nil {
			err = fmt.Errorf("%s is given twice", ledgerkey.Describe(key))
		}
		if err != nil {
			return nil, fmt.Errorf("genesis entry %d: %w", i, err)
		}
		g.entries[string(key)] = rawxdr.Stamp(raw, 1)
		if slices.Equal(key, ledgerkey.Setting(xdr.ConfigSettingIdConfigSettingStateArchival)) {
			archival = *entry.Data.ConfigSetting.StateArchivalSettings
		}
	}
	if err := cmp.Or(protocol.CheckArchival(archival), checkKnown(1, first)); err != nil {
		return nil, err
	}
	for _, setting := range protocol.DefaultSettings(first, archival) {
		key, raw, err := ledgerkey.EncodeEntry(protocol.SettingEntry(setting, 1))
		if err != nil {
			return nil, err
		}
		if g.entries[string(key)] == nil {
			g.entries[string(key)] = raw
		}
	}
	return g, nil
}

// Empty gives a directory the ledger before the first.
func (g *Genesis) Empty(dir *version.Directory) (*version.Storage, *version.Version, error) {
	storage, err := dir.CreateStorage(storedir.Genesis)
	if err != nil {
		return nil, nil, err
	}
	zero := version.New(g.zero, nil, nil)
	zero.View = storage.DB.NewView()
	return storage, zero, nil
}

// Close closes ledger 1 like any other, in a writer that is at the ledger from Empty.
func (g *Genesis) Close(ctx context.Context, w *Writer) error {
	_, err := w.gather(ctx, func(ctx context.Context) error {
		run := overlay.NewRun(w.Acquire().View, w.recent, 1)
		for key, entry := range g.entries {
			if err := run.Put([]byte(key), entry, false); err != nil {
				run.Close()
				return err
			}
		}
		p, err := w.sealRun(ctx, run, g.protocol, false)
		if err != nil {
			return err
		}
		header, err := rawxdr.EncodeHeader(p.Header())
		if err == nil {
			err = p.joinGroup(header)
		}
		if err != nil {
			p.release()
		}
		return err
	})
	return err
}
