package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Network describes the first ledger of a new network.
type Network struct {
	Passphrase string
	// Protocol is that of ledger 1.
	Protocol uint32
	// Entries are the first state, and are stamped as last modified in ledger 1. From protocol 20, each archival, size
	// and fee setting that is not among them gets a working default.
	Entries []xdr.LedgerEntry
	// Indexes are those that the store starts with. A node that crosses offers needs [IndexOffers].
	Indexes []Index
}

// Genesis creates a store in dir at ledger 1 of a new network, and opens it. The header has stellar-core's first fee,
// reserve and coins. The store is durable on return. A directory that is neither new nor empty gives fs.ErrExist.
func Genesis(ctx context.Context, dir string, network Network, o *Options) (*Store, error) {
	before := newHead(&storedir.Manifest{Format: storedir.Format, Passphrase: network.Passphrase}, nil, nil)
	// Ledger 0 has no hash, and these fields pass to ledger 1. Constants cannot fail to encode.
	before.Last, _ = rawxdr.EncodeHeader(xdr.LedgerHeader{TotalCoins: 1e18, BaseFee: 100, BaseReserve: 100_000_000, MaxTxSetSize: 100})
	before.Last.Hash = xdr.Hash{}
	entries, err := network.encode()
	if err = errors.Join(err, before.checkKnown(network.Protocol)); err != nil {
		return nil, err
	}
	if before.Indexes, err = indexRecords(network.Indexes); err != nil {
		return nil, err
	}
	site, err := lock(dir, o, storedir.Genesis)
	if err != nil {
		return nil, err
	}
	s, err := site.handOver(site.startEmpty(before))
	if err != nil {
		return nil, err
	}
	if err := s.closeFirstLedger(ctx, entries, network.Protocol); err != nil {
		err = s.explain(err)
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// startEmpty returns a store at an empty ledger 0, which is never written.
func (s *site) startEmpty(zero *head) (*Store, error) {
	b, err := s.newBuilder(storedir.Genesis)
	if err != nil {
		return nil, err
	}
	zero.view = b.db.NewView()
	return b.start(zero)
}

// closeFirstLedger closes ledger 1 like any other.
func (s *Store) closeFirstLedger(ctx context.Context, entries map[string][]byte, version uint32) error {
	run := overlay.NewRun(s.acquireHead().view, 1)
	for key, entry := range entries {
		if err := run.Put([]byte(key), entry, false); err != nil {
			run.Close()
			return err
		}
	}
	sealed, err := s.seal(ctx, run, version, false)
	if err != nil {
		return err
	}
	header, err := rawxdr.EncodeHeader(sealed.Header())
	if err == nil {
		err = sealed.commit(header)
	}
	if err == nil {
		err = s.retainHistory()
	}
	if err != nil {
		return err
	}
	return s.dir.Finish()
}

// encode returns the first entries, defaults included, by ordered key.
func (n Network) encode() (map[string][]byte, error) {
	if n.Passphrase == "" {
		return nil, errors.New("a network needs a passphrase")
	}
	encoded := make(map[string][]byte, len(n.Entries))
	archival := protocol.DefaultArchival
	for i, entry := range n.Entries {
		key, raw, err := ledgerkey.EncodeEntry(entry)
		if err == nil {
			err = protocol.CheckEntry(n.Protocol, key, raw)
		}
		if err == nil && encoded[string(key)] != nil {
			err = fmt.Errorf("%s is given twice", ledgerkey.Describe(key))
		}
		if err != nil {
			return nil, fmt.Errorf("genesis entry %d: %w", i, err)
		}
		encoded[string(key)] = rawxdr.Stamp(raw, 1)
		if slices.Equal(key, ledgerkey.Setting(xdr.ConfigSettingIdConfigSettingStateArchival)) {
			archival = *entry.Data.ConfigSetting.StateArchivalSettings
		}
	}
	if err := protocol.CheckArchival(archival); err != nil {
		return nil, err
	}
	for _, setting := range protocol.DefaultSettings(n.Protocol, archival) {
		key, raw, err := ledgerkey.EncodeEntry(protocol.SettingEntry(setting, 1))
		if err != nil {
			return nil, err
		}
		if encoded[string(key)] == nil {
			encoded[string(key)] = raw
		}
	}
	return encoded, nil
}
