package protocol

import (
	"encoding/binary"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// ParseHeader is rawxdr.ParseHeader, but it gives ErrUnsupported for the unknown XDR of a later protocol.
func ParseHeader(entry []byte) (rawxdr.Header, error) {
	// The protocol is the header's first field, so it can be read whatever follows. A huge one means that this is no header.
	const start, implausible = len(xdr.Hash{}), 1000
	header, err := rawxdr.ParseHeader(entry)
	if errors.Is(err, rawxdr.ErrUnknownArm) && len(entry) >= start+4 {
		if version := binary.BigEndian.Uint32(entry[start:]); version > Latest && version < implausible {
			err = fault.New(fault.ErrUnsupported, "its header is at protocol %d and has XDR that is not known, since this ledgerstore knows protocols up to %d; upgrade ledgerstore",
				version, Latest)
		}
	}
	return header, err
}
