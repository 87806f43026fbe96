package xdrjson

import (
	"encoding/base32"
	"encoding/binary"
	"reflect"

	"github.com/stellar/go-stellar-sdk/xdr"
)

const keySize, muxIDSize = 32, 8

type armOf struct {
	union reflect.Type
	value int32
}

// strkeyArms holds the arms that are written as a strkey alone, without their names. A nil function means that the
// arm's body is a strkey already. An arm that is missing here is written as any union's would be.
var strkeyArms = map[armOf]writeFunc{
	{reflect.TypeFor[xdr.AccountId](), 0}:          plainKey('G'),
	{reflect.TypeFor[xdr.NodeId](), 0}:             plainKey('G'),
	{reflect.TypeFor[xdr.ClaimableBalanceId](), 0}: claimableBalance,

	{reflect.TypeFor[xdr.ScAddress](), 0}: nil,
	{reflect.TypeFor[xdr.ScAddress](), 1}: nil,
	{reflect.TypeFor[xdr.ScAddress](), 2}: muxedKey('M'),
	{reflect.TypeFor[xdr.ScAddress](), 3}: nil,
	{reflect.TypeFor[xdr.ScAddress](), 4}: nil,
	{reflect.TypeFor[xdr.ScAddress](), 5}: muxedKey('W'),

	{reflect.TypeFor[xdr.SignerKey](), 0}: plainKey('G'),
	{reflect.TypeFor[xdr.SignerKey](), 1}: plainKey('T'),
	{reflect.TypeFor[xdr.SignerKey](), 2}: plainKey('X'),
	{reflect.TypeFor[xdr.SignerKey](), 3}: signedPayload,
}

func plainKey(letter byte) writeFunc {
	return func(dst, raw []byte) (out, rest []byte) {
		return appendStrkey(dst, letter, raw[:keySize], nil), raw[keySize:]
	}
}

// muxedKey swaps the two fields: XDR has the ID first, and a strkey has it last.
func muxedKey(letter byte) writeFunc {
	return func(dst, raw []byte) (out, rest []byte) {
		return appendStrkey(dst, letter, raw[muxIDSize:][:keySize], raw[:muxIDSize]), raw[muxIDSize+keySize:]
	}
}

// claimableBalance puts the arm's number in front of the hash.
func claimableBalance(dst, raw []byte) (out, rest []byte) {
	return appendStrkey(dst, 'B', []byte{0}, raw[:keySize]), raw[keySize:]
}

// signedPayload encodes all of the arm's XDR, with the payload's length and padding.
func signedPayload(dst, raw []byte) (out, rest []byte) {
	_, rest = counted(raw[keySize:])
	return appendStrkey(dst, 'P', raw[:len(raw)-len(rest)], nil), rest
}

var strkeyEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// appendStrkey writes the strkey that starts with letter and has a payload of two parts. The SDK's encoder refuses the
// letters that are newer than it.
func appendStrkey(dst []byte, letter byte, first, second []byte) []byte {
	plain := append(make([]byte, 0, 128), (letter-'A')<<3)
	plain = append(append(plain, first...), second...)
	var sum uint16
	for _, b := range plain {
		sum = sum<<8 ^ crcTable[byte(sum>>8)^b]
	}
	plain = binary.LittleEndian.AppendUint16(plain, sum)
	return append(strkeyEncoding.AppendEncode(append(dst, '"'), plain), '"')
}

// crcTable is that of CRC-16/XMODEM, a strkey's checksum.
var crcTable = func() (table [256]uint16) {
	const polynomial = 0x1021
	for i := range table {
		sum := uint16(i) << 8
		for range 8 {
			sum = sum<<1 ^ polynomial*(sum>>15)
		}
		table[i] = sum
	}
	return table
}()
