package rawxdr_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand"
	"testing"

	"github.com/stellar/go-stellar-sdk/gxdr"
	"github.com/stellar/go-stellar-sdk/randxdr"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

// randomMeta returns random LedgerCloseMeta values, which between them hold nearly every type that a ledger has.
func randomMeta(count int) (values [][]byte) {
	generator := randxdr.Generator{MaxBytesSize: 40, MaxVecLen: 2, Source: rand.NewSource(30)}
	for range count {
		var meta gxdr.LedgerCloseMeta
		generator.Next(&meta, randxdr.LedgerCloseMetaPresets)
		values = append(values, gxdr.Dump(&meta))
	}
	return values
}

var metaType = rawxdr.TypeOf[xdr.LedgerCloseMeta]()

func TestRandomValuesAreWalkedToTheirEnd(t *testing.T) {
	for i, raw := range randomMeta(300) {
		followed := append(bytes.Clone(raw), 0, 0, 0, 0)
		if n, err := metaType.Length(followed); n != len(raw) || err != nil {
			t.Fatalf("value %d: Length gave %d, %v; want %d", i, n, err, len(raw))
		}
		if err := metaType.Check(raw); err != nil {
			t.Fatalf("value %d: %v", i, err)
		}
		if metaType.Check(followed) == nil {
			t.Fatalf("value %d: Check accepted bytes after the end", i)
		}
	}
}

func TestCutInputAsksForMore(t *testing.T) {
	for i, raw := range randomMeta(30) {
		for n := 0; n < len(raw); n += 1 + len(raw)/300 {
			_, err := metaType.Length(raw[:n])
			if !errors.Is(err, io.ErrUnexpectedEOF) || !errors.Is(metaType.Check(raw[:n]), io.ErrUnexpectedEOF) {
				t.Fatalf("value %d cut to %d bytes: got %v", i, n, err)
			}
		}
	}
}

func TestDamagedValuesAreJudgedAsTheSDKJudgesThem(t *testing.T) {
	random := rand.New(rand.NewSource(31))
	refused := 0
	for i, raw := range randomMeta(100) {
		for range 100 {
			damaged := bytes.Clone(raw)
			at := random.Intn(len(raw)) | 3
			damaged[at] += byte(1 + random.Intn(70))
			checkErr, sdkErr := metaType.Check(damaged), xdr.SafeUnmarshal(damaged, new(xdr.LedgerCloseMeta))
			if checkErr != nil {
				refused++
			}
			if checkErr == nil && sdkErr != nil && rawxdr.DecodeNearest(damaged, new(xdr.LedgerCloseMeta)) == nil {
				continue // the damage made a newer arm
			}
			if (checkErr == nil) != (sdkErr == nil) {
				t.Fatalf("value %d, byte %d: Check gave %v and the SDK %v", i, at, checkErr, sdkErr)
			}
			if n, err := metaType.Length(damaged); checkErr == nil && (n != len(raw) || err != nil) {
				t.Fatalf("value %d, byte %d: Length gave %d, %v; want %d", i, at, n, err, len(raw))
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func BenchmarkSkipMeta(b *testing.B) {
	ledgers := vectors.Records(b, vectors.Path(b, "pubnet", "singles.xdr.gz"))
	size := 0
	for _, raw := range ledgers {
		size += len(raw)
	}
	for _, way := range []struct {
		name string
		walk func([]byte) error
	}{
		{"Length", func(raw []byte) error { _, err := metaType.Length(raw); return err }},
		{"SDKRaw", func(raw []byte) error { _, err := xdr.LedgerCloseMetaView(raw).Raw(); return err }},
		{"Check", metaType.Check},
		{"SDKValidateFull", func(raw []byte) error { return xdr.LedgerCloseMetaView(raw).ValidateFull() }},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				for _, raw := range ledgers {
					if err := way.walk(raw); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
