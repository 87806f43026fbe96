package query

import (
	"context"
	"fmt"
	"io"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/store"
)

// ExportWasm writes a Wasm module, whether it is live or archived. The key is the module's own, or that of the
// instance of a contract that runs it.
func ExportWasm(ctx context.Context, out io.Writer, source Source, key xdr.LedgerKeyView) error {
	var d describer
	name := d.name(Row{Key: key}, nil)
	item, err := lookup(ctx, source, key)
	if err != nil {
		return err
	}
	if item.Status == store.Absent {
		return fault.New(ErrNoContract, "the ledger has no entry %s", name)
	}
	if id, err := keyType.At(key).Field("ContractData", "Contract", "ContractId").Bytes(); err == nil {
		if isAssetContract(item) {
			return fmt.Errorf("%s is an asset's contract, which is built into the network and has no Wasm", name)
		}
		code, err := codeOf(ctx, source, xdr.ContractId(id))
		if err != nil {
			return err
		}
		if len(code) > 0 {
			item = code[len(code)-1]
		}
	}
	wasm, err := entryType.At(item.Entry).Field("Data", "ContractCode", "Code").Bytes()
	if err != nil {
		return fmt.Errorf("the ledger has no Wasm for %s", name)
	}
	_, err = out.Write(wasm)
	return err
}
