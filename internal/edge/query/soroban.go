package query

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

// ExportSorobanSnapshot writes the file from which soroban-sdk 25 and later start a fork test, and returns the number
// of its entries. It holds each account with its trust lines, and each contract's instance, storage and Wasm.
// An account or a contract that the ledger lacks is an error.
func ExportSorobanSnapshot(ctx context.Context, out io.Writer, source Source, accounts []xdr.AccountId, contracts []xdr.ContractId) (n int64, err error) {
	buffered := bufio.NewWriterSize(out, exportBuffer)
	if err := writeSnapshotHead(ctx, buffered, source); err != nil {
		return 0, err
	}
	var element bytes.Buffer
	separator := ""
	for row, err := range snapshotRows(ctx, source, accounts, contracts) {
		if err != nil {
			return n, err
		}
		// The host requires a TTL of contract data and code. An archived entry has 0, so a test restores it on first use.
		liveUntil := "null"
		if t := row.Type(); t == xdr.LedgerEntryTypeContractData || t == xdr.LedgerEntryTypeContractCode {
			liveUntil = fmt.Sprint(row.LiveUntil)
		}
		element.Reset()
		if err := json.Indent(&element, fmt.Appendf(nil, `{"entry":%s,"live_until":%s}`, row.EntryJSON, liveUntil), "    ", "  "); err != nil {
			return n, err
		}
		if _, err := fmt.Fprintf(buffered, "%s\n    %s", separator, element.Bytes()); err != nil {
			return n, err
		}
		n, separator = n+1, ","
	}
	fmt.Fprint(buffered, "\n  ]\n}\n")
	return n, buffered.Flush()
}

func writeSnapshotHead(ctx context.Context, out io.Writer, source Source) error {
	header, err := source.Header(ctx)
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
  "ledger_entries": [`, header.Protocol, header.Ledger, header.CloseTime, sha256.Sum256([]byte(header.NetworkPassphrase)),
		header.BaseReserve, archival.MinPersistentTtl, archival.MinTemporaryTtl, archival.MaxEntryTtl)
	return err
}

// snapshotRows yields each entry of a snapshot once. An error ends the iteration.
func snapshotRows(ctx context.Context, source Source, accounts []xdr.AccountId, contracts []xdr.ContractId) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		// Of an account's entries, a contract can read only these.
		types := []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline}
		for i, account := range accounts {
			found := slices.ContainsFunc(accounts[:i], account.Equals)
			if found {
				continue
			}
			for row, err := range rowsOf(ctx, source, Listing{Filter: store.Filter{Account: &account, Types: types}}) {
				if found = true; !yield(row, err) || err != nil {
					return
				}
			}
			if !found {
				yield(Row{}, fmt.Errorf("the ledger has no account %s", account.Address()))
				return
			}
		}
		shared := map[string]bool{} // the entries outside a contract's storage, such as Wasm that several contracts run
		for i, contract := range contracts {
			if slices.Contains(contracts[:i], contract) {
				continue
			}
			// What expires at any time, or has expired and can be restored, is all that the contract can reach.
			for row, err := range rowsOf(ctx, source, Listing{Expiry: &Expiry{Contracts: []xdr.ContractId{contract}, Within: math.MaxUint32}}) {
				if err == nil && !isStorageOf(contract, row.Key) {
					if shared[string(row.Key)] || slices.ContainsFunc(contracts, func(c xdr.ContractId) bool { return isStorageOf(c, row.Key) }) {
						continue
					}
					shared[string(row.Key)] = true
				}
				if !yield(row, err) || err != nil {
					return
				}
			}
		}
	}
}
