// Package signers makes up validators, and signs generated ledgers with their keys.
package signers

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"

	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
)

// As on the public network, ten organisations have three keys each, so four organisations confirm a ledger.
// Key n belongs to organisation n modulo Organisations, and keys from Listed on are in no list.
const (
	Organisations = 10
	Listed        = 3 * Organisations
)

func key(n int) ed25519.PrivateKey {
	seed := sha256.Sum256(fmt.Append(nil, "validator ", n))
	return ed25519.NewKeyFromSeed(seed[:])
}

// ID returns the public half of key n.
func ID(n int) xdr.AccountId {
	return xdr.AccountId{Ed25519: new(xdr.Uint256(key(n).Public().(ed25519.PublicKey)))}
}

// Config returns a stellar-core configuration that lists the first keys.
func Config(keys int) (config []byte) {
	for n := range keys {
		config = fmt.Appendf(config, "[[VALIDATORS]]\nHOME_DOMAIN = \"org%d.example\"\nPUBLIC_KEY = %q\n\n", n%Organisations, ID(n).Address())
	}
	return config
}

// Validators returns the whole list.
func Validators() *store.Validators {
	list, _ := store.ReadValidators(bytes.NewReader(Config(Listed))) // Config's text is well formed
	return &list
}

// Sign gives a header the hashes of a meta's transactions and results, and the signature of key n.
// The header must have its close time.
func Sign(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2, passphrase string, n int) {
	var results xdr.TransactionResultSet
	for _, processed := range meta.TxProcessing {
		results.Results = append(results.Results, processed.Result)
	}
	value := &header.ScpValue
	value.TxSetHash, header.TxSetResultHash = sha256.Sum256(sample.XDR(meta.TxSet)), sha256.Sum256(sample.XDR(results))
	message := bytes.Join([][]byte{
		sample.XDR(xdr.Hash(network.ID(passphrase))), sample.XDR(xdr.EnvelopeTypeEnvelopeTypeScpvalue), value.TxSetHash[:], sample.XDR(value.CloseTime),
	}, nil)
	value.Ext = xdr.StellarValueExt{V: xdr.StellarValueTypeStellarValueSigned, LcValueSignature: &xdr.LedgerCloseValueSignature{
		NodeId: xdr.NodeId(ID(n)), Signature: ed25519.Sign(key(n), message),
	}}
}
