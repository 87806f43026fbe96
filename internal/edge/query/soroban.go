package query

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/store"
)

// A soroban-sdk has the number of its protocol. These are the first that read SEP-51's numbers, and entries as objects.
const oldestSDK, firstSDKWithObjects = 23, 25

// ExportSorobanSnapshot writes the file from which soroban-sdk starts a fork test, and returns the number of its entries.
// It holds each account with its trust lines, and each contract's instance, storage and Wasm. An account or a contract
// that the ledger lacks is an error. An SDK loads only its own protocol; zero stands for the ledger's.
func ExportSorobanSnapshot(ctx context.Context, out io.Writer, source Source, accounts []xdr.AccountId, contracts []xdr.ContractId, protocol uint32) (n int64, err error) {
	if protocol != 0 && protocol < oldestSDK {
		return 0, invalid("soroban-sdk %d spells numbers in another way; give a protocol from %d on", protocol, oldestSDK)
	}
	buffered := bufio.NewWriterSize(out, exportBuffer)
	if err := writeSnapshotHead(ctx, buffered, source, protocol); err != nil {
		return 0, err
	}
	var element bytes.Buffer
	separator := ""
	err = eachSnapshotRow(ctx, source, accounts, contracts, func(row Row) error {
		// The host requires a TTL of contract data and code. An archived entry has 0, so a test restores it on first use.
		liveUntil := "null"
		if HasTTL(row.Type()) {
			liveUntil = fmt.Sprint(row.LiveUntil)
		}
		compact := fmt.Appendf(nil, `{"entry":%s,"live_until":%s}`, row.EntryJSON, liveUntil)
		if protocol != 0 && protocol < firstSDKWithObjects {
			compact = fmt.Appendf(nil, `[%s,[%s,%s]]`, row.KeyJSON, row.EntryJSON, liveUntil)
		}
		element.Reset()
		if err := json.Indent(&element, compact, "    ", "  "); err != nil {
			return err
		}
		if _, err := fmt.Fprintf(buffered, "%s\n    %s", separator, element.Bytes()); err != nil {
			return err
		}
		n, separator = n+1, ","
		return nil
	})
	if err != nil {
		return n, err
	}
	fmt.Fprint(buffered, "\n  ]\n}\n")
	return n, buffered.Flush()
}

func writeSnapshotHead(ctx context.Context, out io.Writer, source Source, protocol uint32) error {
	header, err := ReadHeader(ctx, source)
	if err != nil {
		return err
	}
	entry, err := setting(ctx, source, xdr.ConfigSettingIdConfigSettingStateArchival)
	archival := entry.StateArchivalSettings
	switch {
	case err != nil:
		return err
	case archival == nil:
		return fmt.Errorf("ledger %d, of protocol %d, has no Soroban settings", header.Ledger, header.Protocol)
	case header.NetworkPassphrase == "":
		return errors.New("a snapshot needs the network's passphrase, and the store was imported without one")
	}
	_, err = fmt.Fprintf(out, `{
  "protocol_version": %d,
  "sequence_number": %d,
  "timestamp": %d,
  "network_id": "%x",
  "base_reserve": %d,
  "min_persistent_entry_ttl": %d,
  "min_temp_entry_ttl": %d,
  "max_entry_ttl": %d,
  "ledger_entries": [`, cmp.Or(protocol, header.Protocol), header.Ledger, header.CloseTime, sha256.Sum256([]byte(header.NetworkPassphrase)),
		header.BaseReserve, archival.MinPersistentTtl, archival.MinTemporaryTtl, archival.MaxEntryTtl)
	return err
}

// eachSnapshotRow visits each entry of a snapshot once.
func eachSnapshotRow(ctx context.Context, source Source, accounts []xdr.AccountId, contracts []xdr.ContractId, visit func(Row) error) error {
	// Of an account's entries, a contract can read only these.
	types := []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline}
	for i, account := range accounts {
		if slices.ContainsFunc(accounts[:i], account.Equals) {
			continue
		}
		missing := fmt.Errorf("the ledger has no account %s", account.Address())
		err := each(ctx, Rows(ctx, source, Query{Filter: store.Filter{Account: &account, Types: types}}), func(row Row) error {
			missing = nil
			return visit(row)
		})
		if err = cmp.Or(err, missing); err != nil {
			return err
		}
	}
	if len(contracts) == 0 {
		return nil
	}
	// What expires at any time, or has expired and can be restored, is all that the contracts can reach.
	return each(ctx, Rows(ctx, source, Query{Kind: ExpiringKind, Contracts: contracts, Within: Span{Ledgers: math.MaxUint32}}), func(row Row) error {
		// A balance is of no use without its token.
		if key, _ := ledgerkey.OfView(row.Key); ledgerkey.HolderOf(key) != nil && !slices.ContainsFunc(contracts, func(c xdr.ContractId) bool { return isStorageOf(c, row.Key) }) {
			return nil
		}
		return visit(row)
	})
}
