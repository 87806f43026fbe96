package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// netChanges hold each key's last value, which is nil for a removal.
type netChanges map[string]*xdr.LedgerEntry

// followBare writes one synced batch a ledger.
func (j *job) followBare() error { return j.followBareSyncing(func(uint32) bool { return true }) }

// followBareInGroups writes one synced batch for each group that the store made in its latest run.
func (j *job) followBareInGroups() error {
	var lasts []uint32
	list, err := os.ReadFile(j.groups)
	if err == nil {
		err = json.Unmarshal(list, &lasts)
	}
	if err != nil {
		return err
	}
	return j.followBareSyncing(func(ledger uint32) bool { return slices.Contains(lasts, ledger) })
}

// followBareSyncing decodes each ledger with the SDK, and writes the net changes at the end of each group. Like the
// store, it decodes ahead on a second goroutine, writes a key once in a group, and writes in key order.
func (j *job) followBareSyncing(endsGroup func(ledger uint32) bool) error {
	return j.withBare(func(b *bare) error {
		stages, ctx := errgroup.WithContext(j.ctx)
		decoded := make(chan netChanges, 2)
		stages.Go(func() error {
			defer close(decoded)
			return j.decodeLedgers(ctx, decoded)
		})
		stages.Go(func() error {
			group, ledger := netChanges{}, uint32(workload.Checkpoint)
			for net := range decoded {
				maps.Copy(group, net)
				if ledger++; endsGroup(ledger) {
					if err := b.write(group); err != nil {
						return err
					}
					clear(group)
				}
			}
			return nil
		})
		return stages.Wait()
	})
}

func (j *job) decodeLedgers(ctx context.Context, decoded chan<- netChanges) error {
	file, err := os.Open(filepath.Join(j.in, ledgersFile))
	if err != nil {
		return err
	}
	defer file.Close()
	// The SDK's stream would hash what it reads, which this baseline must not pay for.
	records, decoder, keys := record.NewScanner(file, record.MaxMetaSize), xdr.NewBytesDecoder(), xdr.NewEncodingBuffer()
	var seen mix
	for {
		raw, err := records.Next()
		if errors.Is(err, io.EOF) {
			j.Note = fmt.Sprintf("a ledger has %d kB of meta and %v", int(records.Offset())/j.ledgers/1000, &seen)
			return nil
		}
		var meta xdr.LedgerCloseMeta
		if err == nil {
			_, err = decoder.DecodeBytes(&meta, raw[record.MarkSize:])
		}
		if err != nil {
			return err
		}
		net, err := fold(meta.V2, keys)
		if err != nil {
			return err
		}
		seen.add(net, len(meta.V2.EvictedKeys))
		select {
		case decoded <- net:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func fold(meta *xdr.LedgerCloseMetaV2, keys *xdr.EncodingBuffer) (net netChanges, err error) {
	net = make(netChanges, 4*len(meta.TxProcessing))
	set := func(key xdr.LedgerKey, entry *xdr.LedgerEntry) {
		raw, encodeErr := keys.UnsafeMarshalBinary(&key)
		net[string(raw)], err = entry, errors.Join(err, encodeErr)
	}
	take := func(changes xdr.LedgerEntryChanges) {
		for _, change := range changes {
			if change.Removed != nil {
				set(*change.Removed, nil)
			} else if entry := cmp.Or(change.Updated, change.Created, change.Restored); entry != nil {
				key, keyErr := entry.LedgerKey()
				set(key, entry)
				err = errors.Join(err, keyErr)
			}
		}
	}
	for _, tx := range meta.TxProcessing {
		take(tx.FeeProcessing)
	}
	for _, tx := range meta.TxProcessing {
		take(tx.TxApplyProcessing.V4.TxChangesBefore)
		for _, op := range tx.TxApplyProcessing.V4.Operations {
			take(op.Changes)
		}
		take(tx.TxApplyProcessing.V4.TxChangesAfter)
	}
	for _, tx := range meta.TxProcessing {
		take(tx.PostTxApplyFeeProcessing)
	}
	for _, key := range meta.EvictedKeys {
		set(key, nil)
	}
	return net, err
}

func (b *bare) write(net netChanges) (err error) {
	batch := b.db.NewBatch()
	defer batch.Close()
	for _, key := range slices.Sorted(maps.Keys(net)) {
		entry := net[key]
		if entry == nil {
			err = errors.Join(err, batch.Delete([]byte(key), nil))
			continue
		}
		raw, encodeErr := b.values.UnsafeMarshalBinary(entry)
		err = errors.Join(err, encodeErr, batch.Set([]byte(key), raw, nil))
	}
	return errors.Join(err, batch.Commit(pebble.Sync))
}

// A mix counts the keys that ledgers change, so that the traffic can be compared with a real network's.
type mix struct {
	ledgers, keys, evicted int
	byType                 [xdr.LedgerEntryTypeTtl + 1]int
}

func (m *mix) add(net netChanges, evicted int) {
	m.ledgers, m.keys, m.evicted = m.ledgers+1, m.keys+len(net), m.evicted+evicted
	for key := range net {
		m.byType[key[3]]++
	}
}

func (m *mix) String() string {
	share := func(types ...xdr.LedgerEntryType) (percent float64) {
		for _, t := range types {
			percent += 100 * float64(m.byType[t]) / float64(m.keys)
		}
		return percent
	}
	return fmt.Sprintf("%d distinct keys: %.0f%% trust lines, %.0f%% accounts, %.0f%% offers, %.0f%% claimable balances, %.0f%% pools, %.0f%% Soroban; %d keys evicted in all",
		m.keys/m.ledgers, share(xdr.LedgerEntryTypeTrustline), share(xdr.LedgerEntryTypeAccount), share(xdr.LedgerEntryTypeOffer),
		share(xdr.LedgerEntryTypeClaimableBalance), share(xdr.LedgerEntryTypeLiquidityPool),
		share(xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode, xdr.LedgerEntryTypeTtl), m.evicted)
}
