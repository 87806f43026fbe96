package meta

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// The parts of the meta that the parser passes over whole.
var (
	contractEventType            = rawxdr.TypeOf[xdr.ContractEvent]()
	diagnosticEventType          = rawxdr.TypeOf[xdr.DiagnosticEvent]()
	extensionPointType           = rawxdr.TypeOf[xdr.ExtensionPoint]()
	hashType                     = rawxdr.TypeOf[xdr.Hash]()
	int64Type                    = rawxdr.TypeOf[xdr.Int64]()
	ledgerCloseMetaExtType       = rawxdr.TypeOf[xdr.LedgerCloseMetaExt]()
	ledgerEntryType              = rawxdr.TypeOf[xdr.LedgerEntry]()
	ledgerHeaderHistoryEntryType = rawxdr.TypeOf[xdr.LedgerHeaderHistoryEntry]()
	ledgerKeyType                = rawxdr.TypeOf[xdr.LedgerKey]()
	ledgerUpgradeType            = rawxdr.TypeOf[xdr.LedgerUpgrade]()
	scpHistoryEntryType          = rawxdr.TypeOf[xdr.ScpHistoryEntry]()
	sorobanTransactionMetaType   = rawxdr.TypeOf[xdr.SorobanTransactionMeta]()
	sorobanTransactionMetaV2Type = rawxdr.TypeOf[xdr.SorobanTransactionMetaV2]()
	transactionEnvelopeType      = rawxdr.TypeOf[xdr.TransactionEnvelope]()
	transactionEventType         = rawxdr.TypeOf[xdr.TransactionEvent]()
	transactionResultPairType    = rawxdr.TypeOf[xdr.TransactionResultPair]()
	transactionSetType           = rawxdr.TypeOf[xdr.TransactionSet]()
	txSetComponentType           = rawxdr.TypeOf[xdr.TxSetComponent]()
	uint64Type                   = rawxdr.TypeOf[xdr.Uint64]()
)
