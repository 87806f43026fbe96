package meta

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
)

// The parts of the meta that the parser passes over whole.
var (
	contractEventType            = xdrcodec.TypeOf[xdr.ContractEvent]()
	diagnosticEventType          = xdrcodec.TypeOf[xdr.DiagnosticEvent]()
	extensionPointType           = xdrcodec.TypeOf[xdr.ExtensionPoint]()
	hashType                     = xdrcodec.TypeOf[xdr.Hash]()
	int64Type                    = xdrcodec.TypeOf[xdr.Int64]()
	ledgerCloseMetaExtType       = xdrcodec.TypeOf[xdr.LedgerCloseMetaExt]()
	ledgerEntryType              = xdrcodec.TypeOf[xdr.LedgerEntry]()
	ledgerHeaderHistoryEntryType = xdrcodec.TypeOf[xdr.LedgerHeaderHistoryEntry]()
	ledgerKeyType                = xdrcodec.TypeOf[xdr.LedgerKey]()
	ledgerUpgradeType            = xdrcodec.TypeOf[xdr.LedgerUpgrade]()
	scpHistoryEntryType          = xdrcodec.TypeOf[xdr.ScpHistoryEntry]()
	sorobanTransactionMetaType   = xdrcodec.TypeOf[xdr.SorobanTransactionMeta]()
	sorobanTransactionMetaV2Type = xdrcodec.TypeOf[xdr.SorobanTransactionMetaV2]()
	transactionEnvelopeType      = xdrcodec.TypeOf[xdr.TransactionEnvelope]()
	transactionEventType         = xdrcodec.TypeOf[xdr.TransactionEvent]()
	transactionResultPairType    = xdrcodec.TypeOf[xdr.TransactionResultPair]()
	transactionSetType           = xdrcodec.TypeOf[xdr.TransactionSet]()
	txSetComponentType           = xdrcodec.TypeOf[xdr.TxSetComponent]()
	uint64Type                   = xdrcodec.TypeOf[xdr.Uint64]()
)
