package source

import (
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

const wordSize = 4

var metaType = rawxdr.TypeOf[xdr.LedgerCloseMeta]()

// headerIn finds a meta's LedgerHeaderHistoryEntry. Nothing after it need be there, or be known.
func headerIn(meta []byte) rawxdr.Value {
	_, body := metaType.At(meta).Arm()
	return body.Field("LedgerHeader")
}

func headerOf(meta []byte) (rawxdr.Header, error) {
	raw, err := headerIn(meta).Raw()
	if err != nil {
		return rawxdr.Header{}, err
	}
	return rawxdr.ParseHeader(raw)
}

// ledgerOf returns a meta's ledger, or zero if its header cannot be read.
func ledgerOf(meta []byte) uint32 {
	header, _ := headerOf(meta)
	return header.Ledger()
}

// protocolOf returns a meta's protocol, or zero. It is a header's first field, so the others need not be known.
func protocolOf(meta []byte) uint32 {
	version, _ := headerIn(meta).Field("Header", "LedgerVersion").Uint()
	return uint32(version)
}

// isNewer reports whether a failure to read a meta may only mean that a later release made it.
func isNewer(meta []byte, cause error) bool {
	return errors.Is(cause, rawxdr.ErrUnknownArm) || errors.Is(cause, fault.ErrUnsupported) || protocolOf(meta) > protocol.Latest
}

// explainMeta names the ledger whose meta could not be read, unless it is zero.
// The error matches fault.ErrUnsupported if isNewer.
func explainMeta(meta []byte, ledger uint32, cause error) error {
	name := "a ledger"
	if ledger > 0 {
		name = fmt.Sprintf("ledger %d", ledger)
	}
	if !isNewer(meta, cause) {
		return fmt.Errorf("the meta of %s is malformed: %w", name, cause)
	}
	if version := protocolOf(meta); version > 0 {
		name += fmt.Sprintf(", at protocol %d,", version)
	}
	return fault.New(fault.ErrUnsupported, "%s has XDR that this ledgerstore does not know (%w); upgrade ledgerstore", name, cause)
}

// checkStart is called before more memory is spent on a meta. It refuses one that no further bytes could make sound.
func checkStart(start []byte, ledger uint32) error {
	if err := metaType.CheckStart(start, record.MaxMetaSize); err != nil {
		return explainMeta(start, ledger, err)
	}
	return nil
}

// checkSequence confirms that meta is ledger want's. One whose header is too new to read is left for the store to judge.
func checkSequence(meta []byte, want uint32) error {
	header, err := headerOf(meta)
	switch {
	case err != nil && isNewer(meta, err):
	case err != nil:
		return explainMeta(meta, want, err)
	case header.Ledger() != want:
		return fmt.Errorf("found ledger %d in the place of ledger %d", header.Ledger(), want)
	}
	return nil
}
