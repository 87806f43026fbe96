package source

import (
	"crypto/ed25519"
	"encoding/binary"
	"slices"

	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// knownNetworks are the public networks, and the local one that stellar/quickstart runs.
var knownNetworks = []string{
	network.PublicNetworkPassphrase, network.TestNetworkPassphrase, network.FutureNetworkPassphrase, "Standalone Network ; February 2017",
}

func (o Options) checkNetwork(source, passphrase string) error {
	if o.Passphrase == "" || passphrase == "" || passphrase == o.Passphrase {
		return nil
	}
	return fault.New(fault.ErrOtherNetwork, "%s serves the network %q, but the store holds %q", source, passphrase, o.Passphrase)
}

// networkOf returns the known network for which a validator signed the header's value, or nothing.
// A stream has no passphrase, but the signature covers the passphrase's hash.
func networkOf(header rawxdr.Header) string {
	value := header.Header.ScpValue
	signature, txSet := value.Ext.LcValueSignature, value.TxSetHash
	if dropped := value.Ext.ProposedValue; dropped != nil {
		signature, txSet = &dropped.LcValueSignature, dropped.TxSetHash
	}
	if signature == nil || signature.NodeId.Ed25519 == nil {
		return ""
	}
	for _, passphrase := range knownNetworks {
		id := network.ID(passphrase)
		inSeconds := binary.BigEndian.AppendUint32(id[:], uint32(xdr.EnvelopeTypeEnvelopeTypeScpvalue))
		inSeconds = binary.BigEndian.AppendUint64(append(inSeconds, txSet[:]...), uint64(value.CloseTime))
		inMilliseconds := binary.BigEndian.AppendUint64(inSeconds, header.CloseTimeMs()) // from protocol 30
		if slices.ContainsFunc([][]byte{inSeconds, inMilliseconds}, func(message []byte) bool {
			return ed25519.Verify(signature.NodeId.Ed25519[:], message, signature.Signature)
		}) {
			return passphrase
		}
	}
	return ""
}
