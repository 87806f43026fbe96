package protocol

import (
	"encoding/binary"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// ParseHeader is rawxdr.ParseHeader, except for a header of a protocol after Latest. Unknown XDR in such a header gives
// ErrUnsupported, since it is probably new and not damaged.
func ParseHeader(entry []byte) (rawxdr.Header, error) {
	// The protocol is the header's first field, so it can be read even if the rest cannot.
	// A huge number there means that the bytes are not a header at all.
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
