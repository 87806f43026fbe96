package rawxdr

import (
	"reflect"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// An addition is a union's arm, or an enum's value, that the network has and the SDK may lack.
type addition struct {
	to    reflect.Type // the union or the enum; a union's new arm is also a new value of its enum
	value int32
	name  string       // as the SDK would spell the constant, without the enum's name in front
	body  reflect.Type // what follows the discriminant, or nil if nothing does
	older *olderArm    // what DecodeNearest makes of the arm, or nil if no older arm is near
}

// An olderArm is an arm that the SDK knows, whose body is the newer arm's body without its first dropped bytes.
type olderArm struct {
	value   int32
	dropped int
}

// additions is the one list of the XDR that is newer than the SDK. A row that the SDK knows has no effect.
var additions = []addition{
	// Protocol 30, CAP-84.
	{reflect.TypeFor[xdr.ScAddress](), 5, "ScAddressTypeMuxedContract", reflect.TypeFor[struct {
		Id         xdr.Uint64
		ContractId xdr.ContractId
	}](), &olderArm{value: 1, dropped: 8}},

	// Protocol 30, CAP-87.
	{to: costType, value: 86, name: "MlDsa44DecodeVerifyingKey"},
	{to: costType, value: 87, name: "MlDsa65DecodeVerifyingKey"},
	{to: costType, value: 88, name: "MlDsa87DecodeVerifyingKey"},
	{to: costType, value: 89, name: "MlDsa44DecodeSignature"},
	{to: costType, value: 90, name: "MlDsa65DecodeSignature"},
	{to: costType, value: 91, name: "MlDsa87DecodeSignature"},
	{to: costType, value: 92, name: "VerifyMlDsa44Sig"},
	{to: costType, value: 93, name: "VerifyMlDsa65Sig"},
	{to: costType, value: 94, name: "VerifyMlDsa87Sig"},

	// Protocol 30, CAP-88.
	{reflect.TypeFor[xdr.StellarValueExt](), 3, "StellarValueSignedMs", reflect.TypeFor[struct {
		CloseTimeMs      xdr.Uint64
		LcValueSignature xdr.LedgerCloseValueSignature
	}](), &olderArm{value: 1, dropped: 8}},
	{reflect.TypeFor[xdr.StellarValueExt](), 4, "StellarValueEmptyTxSetMs", reflect.TypeFor[struct {
		CloseTimeMs           xdr.Uint64
		TxSetHash             xdr.Hash
		PreviousLedgerHash    xdr.Hash
		PreviousLedgerVersion xdr.Uint32
		LcValueSignature      xdr.LedgerCloseValueSignature
	}](), &olderArm{value: 2, dropped: 8}},
}

var costType = reflect.TypeFor[xdr.ContractCostType]()
