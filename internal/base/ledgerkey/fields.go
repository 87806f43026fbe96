package ledgerkey

import (
	"encoding/binary"
	"math"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

const (
	hashSize       = 32
	maxDataName    = 64
	maxSymbol      = 32
	unbounded      = math.MaxInt32
	costInputsSize = 4 + 4 + 10*4 // two extension points and ten counts
)

func (w *walker) entryType() xdr.LedgerEntryType {
	return xdr.LedgerEntryType(w.tag(int32(xdr.LedgerEntryTypeTtl)))
}

// entryHead encodes a LedgerEntry's type and moves to its key fields. Those are laid out just as in a LedgerKey.
func (w *walker) entryHead() xdr.LedgerEntryType {
	w.pos = min(4, len(w.in)) // lastModifiedLedgerSeq
	entryType := w.entryType()
	if entryType == xdr.LedgerEntryTypeContractData || entryType == xdr.LedgerEntryTypeContractCode {
		switch ext := w.uint32(); {
		case ext == 1 && entryType == xdr.LedgerEntryTypeContractCode:
			w.take(costInputsSize)
		case ext != 0:
			w.fail("unknown extension")
		}
	}
	return entryType
}

func (w *walker) fields(entryType xdr.LedgerEntryType) {
	switch entryType {
	case xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeClaimableBalance:
		w.taggedID()
	case xdr.LedgerEntryTypeTrustline:
		w.taggedID()
		w.asset()
	case xdr.LedgerEntryTypeOffer:
		w.taggedID()
		w.signed(8)
	case xdr.LedgerEntryTypeData:
		w.taggedID()
		w.text(maxDataName)
	case xdr.LedgerEntryTypeContractData:
		w.address()
		w.value(0)
		w.tag(int32(xdr.ContractDataDurabilityPersistent))
	case xdr.LedgerEntryTypeConfigSetting:
		w.signed(4)
	case xdr.LedgerEntryTypeLiquidityPool, xdr.LedgerEntryTypeContractCode, xdr.LedgerEntryTypeTtl:
		w.unsigned(hashSize)
	}
}

// taggedID encodes an AccountID or a ClaimableBalanceID: a union whose only arm is 32 bytes.
func (w *walker) taggedID() {
	// Nearly every key has one, so the well-formed case is a single copy: the tag's last byte, then the ID.
	if id := w.in[w.pos:]; len(id) >= 4+hashSize && binary.BigEndian.Uint32(id) == 0 {
		w.out = append(w.out, id[3:4+hashSize]...)
		w.pos += 4 + hashSize
		return
	}
	w.tag(0)
	w.unsigned(hashSize)
}

func (w *walker) asset() {
	switch xdr.AssetType(w.tag(int32(xdr.AssetTypeAssetTypePoolShare))) {
	case xdr.AssetTypeAssetTypeCreditAlphanum4:
		w.unsigned(4)
		w.taggedID()
	case xdr.AssetTypeAssetTypeCreditAlphanum12:
		w.unsigned(12)
		w.taggedID()
	case xdr.AssetTypeAssetTypePoolShare:
		w.unsigned(hashSize)
	}
}

var addressType = rawxdr.TypeOf[xdr.ScAddress]()

func (w *walker) address() {
	// Most addresses are contracts. The schema has the other arms, including those that are newer than the SDK.
	const contract = uint32(xdr.ScAddressTypeScAddressTypeContract)
	if id := w.in[w.pos:]; len(id) >= 4+hashSize && binary.BigEndian.Uint32(id) == contract {
		w.out = append(w.out, id[3:4+hashSize]...)
		w.pos += 4 + hashSize
		return
	}
	start := len(w.out)
	if w.shaped(addressType.Shape()); w.storage != nil && w.err == nil {
		w.checkAddress(xdr.ScAddressType(w.out[start]))
	}
}

// shaped encodes a value by its schema. It handles only the kinds of value that occur in an address.
func (w *walker) shaped(s *rawxdr.Shape) {
	switch s.Kind {
	case rawxdr.Uint32:
		w.unsigned(4)
	case rawxdr.Uint64:
		w.unsigned(8)
	case rawxdr.FixedOpaque:
		w.unsigned(int(s.Size))
	case rawxdr.Struct:
		for _, field := range s.Fields {
			w.shaped(field.Shape)
		}
	case rawxdr.Union:
		if arm := s.Arm(w.tag(s.Arms[len(s.Arms)-1].Value)); arm == nil {
			w.fail("a union's tag is unknown")
		} else if arm.Body != nil {
			w.shaped(arm.Body)
		}
	default:
		w.fail("a field has no ordered form")
	}
}

func (w *walker) value(depth int) {
	if depth > rawxdr.MaxDepth {
		w.fail("it is nested more than 1500 deep")
		return
	}
	switch xdr.ScValType(w.tag(int32(xdr.ScValTypeScvExecutableTag))) {
	case xdr.ScValTypeScvBool:
		w.flag()
	case xdr.ScValTypeScvError:
		if xdr.ScErrorType(w.tag(int32(xdr.ScErrorTypeSceAuth))) == xdr.ScErrorTypeSceContract {
			w.unsigned(4)
		} else {
			w.tag(int32(xdr.ScErrorCodeScecUnexpectedSize))
		}
	case xdr.ScValTypeScvU32:
		w.unsigned(4)
	case xdr.ScValTypeScvI32:
		w.signed(4)
	case xdr.ScValTypeScvU64, xdr.ScValTypeScvTimepoint, xdr.ScValTypeScvDuration:
		w.unsigned(8)
	case xdr.ScValTypeScvI64, xdr.ScValTypeScvLedgerKeyNonce:
		w.signed(8)
	case xdr.ScValTypeScvU128:
		w.unsigned(16)
	case xdr.ScValTypeScvI128:
		w.signed(16)
	case xdr.ScValTypeScvU256:
		w.unsigned(32)
	case xdr.ScValTypeScvI256:
		w.signed(32)
	case xdr.ScValTypeScvBytes, xdr.ScValTypeScvString, xdr.ScValTypeScvExecutableTag:
		w.text(unbounded)
	case xdr.ScValTypeScvSymbol:
		w.text(maxSymbol)
	case xdr.ScValTypeScvVec:
		w.collection(1, false, depth)
	case xdr.ScValTypeScvMap:
		w.collection(2, false, depth)
	case xdr.ScValTypeScvAddress:
		w.address()
	case xdr.ScValTypeScvContractInstance:
		w.executable()
		w.collection(2, true, depth)
	}
}

// collection encodes an optional vector whose elements each hold width values: one for SCVec, two for SCMap.
func (w *walker) collection(width int, ofInstance bool, depth int) {
	if !w.flag() {
		if w.storage != nil && !ofInstance {
			w.refuse("a vector or map that is absent")
		}
		return
	}
	if w.storage != nil && width == 2 {
		w.checkMap(w.uint32(), ofInstance, depth)
		return
	}
	for n := w.uint32(); n > 0 && w.err == nil; n-- {
		w.out = append(w.out, 0x01)
		for range width {
			w.value(depth + 1)
		}
	}
	w.out = append(w.out, 0x00)
}

func (w *walker) executable() {
	switch xdr.ContractExecutableType(w.tag(int32(xdr.ContractExecutableTypeContractExecutableExternalRef))) {
	case xdr.ContractExecutableTypeContractExecutableWasm:
		w.unsigned(hashSize)
	case xdr.ContractExecutableTypeContractExecutableExternalRef:
		w.address()
		w.text(unbounded)
	}
}
