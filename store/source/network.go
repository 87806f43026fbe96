package source

import (
	"github.com/stellar/go-stellar-sdk/network"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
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
	for _, passphrase := range knownNetworks {
		if trust.IsSigned(passphrase, header) {
			return passphrase
		}
	}
	return ""
}
