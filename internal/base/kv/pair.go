package kv

import "encoding/binary"

// AppendPair packs a key and its value after others, each with a length of four bytes in front of both.
func AppendPair(packed []byte, space Space, key, value []byte) []byte {
	packed = binary.BigEndian.AppendUint32(packed, uint32(1+len(key)))
	packed = binary.BigEndian.AppendUint32(packed, uint32(len(value)))
	return append(append(append(packed, byte(space)), key...), value...)
}

// CutPair takes the first pair that AppendPair packed. The key is nil if there is no whole one.
func CutPair(packed []byte) (spacedKey, value, rest []byte) {
	const lengths = 8
	if len(packed) < lengths {
		return nil, nil, nil
	}
	keyEnd := lengths + int(binary.BigEndian.Uint32(packed))
	valueEnd := keyEnd + int(binary.BigEndian.Uint32(packed[4:]))
	if valueEnd > len(packed) {
		return nil, nil, nil
	}
	return packed[lengths:keyEnd], packed[keyEnd:valueEnd], packed[valueEnd:]
}
