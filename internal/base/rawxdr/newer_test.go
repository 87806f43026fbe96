package rawxdr_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

func word(n byte) []byte { return []byte{0, 0, 0, n} }

func TestArmsNewerThanTheSDK(t *testing.T) {
	number, hash := bytes.Repeat([]byte{7}, 8), bytes.Repeat([]byte{9}, 32)
	signature := slices.Concat(word(0), hash, word(64), hash, hash)
	dropped := slices.Concat(hash, hash, word(30), signature)

	checkArm[xdr.ScAddress](t, slices.Concat(word(5), number, hash), slices.Concat(word(1), hash))
	checkArm[xdr.StellarValueExt](t, slices.Concat(word(3), number, signature), slices.Concat(word(1), signature))
	checkArm[xdr.StellarValueExt](t, slices.Concat(word(4), number, dropped), slices.Concat(word(2), dropped))
	checkArm[xdr.ContractCostType](t, word(94), nil)

	// A second arm in one value must be found at its own offset.
	two := func(address []byte) []byte { return slices.Concat(word(2), word(18), address, word(18), address) }
	checkArm[xdr.ScVec](t, two(slices.Concat(word(5), number, hash)), two(slices.Concat(word(1), hash)))
}

// checkArm takes a value with a newer arm, and what DecodeNearest should make of it, if anything.
func checkArm[T any, P interface {
	*T
	xdr.DecoderFrom
	xdr.EncoderTo
}](t *testing.T, raw, nearest []byte) {
	t.Helper()
	checkWhole(t, rawxdr.TypeOf[T](), raw)
	value := P(new(T))
	if err := rawxdr.Decode(raw, value); !errors.Is(err, fault.ErrUnsupported) {
		t.Errorf("Decode of %x gave %v", raw, err)
	}
	err := rawxdr.DecodeNearest(raw, value)
	if nearest == nil {
		if !errors.Is(err, fault.ErrUnsupported) {
			t.Errorf("DecodeNearest of %x gave %v", raw, err)
		}
	} else if got, _ := rawxdr.Append(nil, value); err != nil || !bytes.Equal(got, nearest) {
		t.Errorf("DecodeNearest of %x gave %x, %v", raw, got, err)
	}
}

func checkWhole(t *testing.T, of *rawxdr.Type, raw []byte) {
	t.Helper()
	if n, err := of.Length(slices.Concat(raw, word(0))); n != len(raw) || err != nil || of.Check(raw) != nil {
		t.Errorf("%.40x: Length gave %d of %d bytes and %v, Check gave %v", raw, n, len(raw), err, of.Check(raw))
	}
}

func TestUnknownArmNamesItsOffset(t *testing.T) {
	raw, value := slices.Concat(word(18), word(6), make([]byte, 40)), rawxdr.TypeOf[xdr.ScVal]()
	_, lengthErr := value.Length(raw)
	for _, err := range []error{lengthErr, value.Check(raw), rawxdr.Decode(raw, new(xdr.ScVal))} {
		if !errors.Is(err, rawxdr.ErrUnknownArm) || !strings.Contains(err.Error(), "at byte 4: ScAddress has no case 6") {
			t.Errorf("got %v", err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	// A vector in a value is two levels.
	nested := func(vectors int) []byte {
		return append(bytes.Repeat(slices.Concat(word(16), word(1), word(1)), vectors), word(1)...)
	}
	value := rawxdr.TypeOf[xdr.ScVal]()
	checkWhole(t, value, nested(rawxdr.MaxDepth/2))
	deep := nested(rawxdr.MaxDepth/2 + 1)
	_, lengthErr := value.Length(deep)
	for _, err := range []error{lengthErr, value.Check(deep)} {
		if err == nil || !strings.Contains(err.Error(), "nested more than 1500") {
			t.Errorf("got %v", err)
		}
	}
}

func TestRealValuesOfProtocols29And30(t *testing.T) {
	types := map[string]*rawxdr.Type{
		"LedgerHeader":            rawxdr.TypeOf[xdr.LedgerHeader](),
		"TransactionEnvelope":     rawxdr.TypeOf[xdr.TransactionEnvelope](),
		"TransactionResultMetaV1": rawxdr.TypeOf[xdr.TransactionResultMetaV1](),
		"ConfigSettingEntry":      rawxdr.TypeOf[xdr.ConfigSettingEntry](),
	}
	file, err := os.ReadFile(vectors.Path(t, "recent", "values.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for line := range bytes.Lines(file) {
		var value struct {
			Kind, Hash string
			Ledger     uint32
			XDR        []byte
		}
		if err := json.Unmarshal(line, &value); err != nil || types[value.Kind] == nil {
			t.Fatalf("%.80s: %v", line, err)
		}
		seen[value.Kind] = true
		if checkWhole(t, types[value.Kind], value.XDR); value.Kind != "LedgerHeader" {
			continue
		}
		header, err := rawxdr.HashHeader(value.XDR)
		if err != nil {
			t.Fatal(err)
		}
		if hash := sha256.Sum256(header.Bare()); hex.EncodeToString(hash[:]) != value.Hash || header.Ledger() != value.Ledger {
			t.Errorf("ledger %d was read as ledger %d with hash %x", value.Ledger, header.Ledger(), hash)
		}
	}
	if len(seen) != len(types) {
		t.Errorf("the file has only %v", seen)
	}
}
