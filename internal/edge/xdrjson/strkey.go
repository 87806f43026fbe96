package xdrjson

import (
	"encoding/base32"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"
)

const keySize, muxIDSize = 32, 8

type armOf struct {
	union reflect.Type
	value int32
}

// strkeyArms holds the arms that are written as a strkey alone, without their names, and the strkey's first letter.
// An arm that is missing here is written as any union's would be.
var strkeyArms = map[armOf]byte{
	{reflect.TypeFor[xdr.AccountId](), 0}:          'G',
	{reflect.TypeFor[xdr.NodeId](), 0}:             'G',
	{reflect.TypeFor[xdr.ClaimableBalanceId](), 0}: 'B',

	{reflect.TypeFor[xdr.ScAddress](), 0}: bodyIsStrkey,
	{reflect.TypeFor[xdr.ScAddress](), 1}: bodyIsStrkey,
	{reflect.TypeFor[xdr.ScAddress](), 2}: 'M',
	{reflect.TypeFor[xdr.ScAddress](), 3}: bodyIsStrkey,
	{reflect.TypeFor[xdr.ScAddress](), 4}: bodyIsStrkey,
	{reflect.TypeFor[xdr.ScAddress](), 5}: 'W',

	{reflect.TypeFor[xdr.SignerKey](), 0}: 'G',
	{reflect.TypeFor[xdr.SignerKey](), 1}: 'T',
	{reflect.TypeFor[xdr.SignerKey](), 2}: 'X',
	{reflect.TypeFor[xdr.SignerKey](), 3}: 'P',
}

// bodyIsStrkey stands for the letter of an arm whose body is written as a strkey already.
const bodyIsStrkey = 0

// strkeyForm is the form of the strkeys that start with a letter.
func strkeyForm(letter byte) form {
	read := func(dst []byte, text string) ([]byte, error) { return readStrkey(dst, letter, text) }
	switch letter {
	case 'M', 'W':
		return form{keyWithID(letter, muxIDSize), read}
	case 'B':
		return form{claimableBalance, read}
	case 'P':
		return form{signedPayload, read}
	default:
		return form{keyWithID(letter, 0), read}
	}
}

// readStrkey appends the XDR that a strkey stands for.
func readStrkey(dst []byte, letter byte, text string) ([]byte, error) {
	const checksumSize = 2
	if plain, err := strkeyEncoding.DecodeString(text); err == nil && len(plain) > keySize+checksumSize {
		payload := plain[1 : len(plain)-checksumSize]
		// Writing the strkey again checks its letter and its checksum.
		switch extra := len(payload) - keySize; {
		case string(appendStrkey(nil, letter, payload, nil)) != `"`+text+`"`:
		case letter == 'M' || letter == 'W':
			if extra == muxIDSize {
				return append(append(dst, payload[keySize:]...), payload[:keySize]...), nil
			}
		case letter == 'B':
			if extra == 1 && payload[0] == 0 {
				return append(dst, payload[1:]...), nil
			}
		case letter == 'P', extra == 0:
			return append(dst, payload...), nil
		}
	}
	return nil, errAddress
}

// keyWithID writes a key that has an ID of that size, if any. XDR has the ID first, and a strkey has it last.
func keyWithID(letter byte, idSize int) writeFunc {
	return func(dst, raw []byte) (out, rest []byte) {
		return appendStrkey(dst, letter, raw[idSize:][:keySize], raw[:idSize]), raw[idSize+keySize:]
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

// appendStrkey writes the strkey that starts with letter and has a payload of two parts. It does not use the SDK's
// encoder, which refuses the letters that are newer than the SDK. Most of the time that JSON takes would go to
// addresses, so both the checksum and base32 work on several bytes at once.
func appendStrkey(dst []byte, letter byte, first, second []byte) []byte {
	plain := append(make([]byte, 0, 128), (letter-'A')<<3)
	plain = append(append(plain, first...), second...)
	plain = binary.LittleEndian.AppendUint16(plain, checksum(plain))
	return append(appendBase32(append(dst, '"'), plain), '"')
}

// appendBase32 encodes plain without padding. It overwrites the spare capacity of plain.
func appendBase32(dst, plain []byte) []byte {
	start, length := len(dst), strkeyEncoding.EncodedLen(len(plain))
	dst, plain = slices.Grow(dst, length+8), append(plain, 0, 0, 0, 0, 0, 0, 0)
	for out := dst[start : start+length+8]; len(plain) >= 8; out, plain = out[8:], plain[5:] {
		// Spread 40 bits over eight bytes, five bits in each.
		v := binary.BigEndian.Uint64(plain) >> 24
		v = v&0xFFFFF00000<<12 | v&0xFFFFF
		v = v&0x000FFC00000FFC00<<6 | v&0x000003FF000003FF
		v = v&0x03E003E003E003E0<<3 | v&0x001F001F001F001F
		// Values up to 25 become A to Z. The rest, which adding 6 carries into the sixth bit, become 2 to 7.
		const eachByte = 0x0101010101010101
		isDigit := (v + 6*eachByte) >> 5 & eachByte
		binary.BigEndian.PutUint64(out, v+'A'*eachByte-isDigit*('A'+26-'2'))
	}
	return dst[:start+length]
}

var strkeyEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// checksum is CRC-16/XMODEM.
func checksum(data []byte) (sum uint16) {
	t := &crcTables
	for ; len(data) >= 8; data = data[8:] {
		sum = t[7][data[0]^byte(sum>>8)] ^ t[6][data[1]^byte(sum)] ^
			(t[5][data[2]] ^ t[4][data[3]] ^ t[3][data[4]] ^ t[2][data[5]] ^ t[1][data[6]] ^ t[0][data[7]])
	}
	for _, b := range data {
		sum = sum<<8 ^ t[0][byte(sum>>8)^b]
	}
	return sum
}

// crcTables[n][b] is the checksum of the byte b followed by n zero bytes.
var crcTables = func() (tables [8][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		sum := uint16(b) << 8
		for n := range tables {
			for range 8 {
				sum = sum<<1 ^ polynomial*(sum>>15)
			}
			tables[n][b] = sum
		}
	}
	return tables
}()
