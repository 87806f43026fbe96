package storedir_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

func newManifest(t testing.TB) (m storedir.Manifest, raw []byte) {
	m = storedir.Manifest{Format: storedir.Format, Passphrase: "test", Sizes: storedir.Sizes{Data: 1, Code: 2}}
	m.Lists[bucketlist.Live][1] = bucketlist.Level{Curr: bucketlist.Hash{1}, Next: bucketlist.Inputs(1, xdr.Hash{1}, xdr.Hash{2})}
	header, err := rawxdr.EncodeHeader(xdr.LedgerHeader{LedgerSeq: 5, LedgerVersion: 25, BucketListHash: m.Lists.Hash(25)})
	m.Last = header
	raw, encodeErr := m.Encode()
	if err := errors.Join(err, encodeErr); err != nil {
		t.Fatal(err)
	}
	return m, raw
}

func TestManifestIsCheckedAgainstItsHeaderAndFormat(t *testing.T) {
	_, raw := newManifest(t)
	if _, err := storedir.DecodeManifest(bytes.Replace(raw, []byte(`"curr":"01`), []byte(`"curr":"03`), 1)); !errors.Is(err, fault.ErrCorrupt) {
		t.Errorf("a changed level gave %v", err)
	}
	if _, err := storedir.DecodeManifest([]byte(`{"format":99, "lists": "of another shape"}`)); !errors.Is(err, fault.ErrUnsupported) {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestSpareNoticesAnyChangedByte(t *testing.T) {
	m, _ := newManifest(t)
	spare := &storedir.Spare{Manifest: m, Headers: []rawxdr.Header{m.Last}}
	raw, _ := spare.Encode()
	if got, err := storedir.DecodeSpare(raw); err != nil || !reflect.DeepEqual(got, spare) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i := range raw {
		raw[i] ^= 1
		if _, err := storedir.DecodeSpare(raw); !errors.Is(err, fault.ErrCorrupt) {
			t.Fatalf("a change at byte %d gave %v", i, err)
		}
		raw[i] ^= 1
	}
}

func FuzzManifest(f *testing.F) {
	_, raw := newManifest(f)
	f.Add(raw)
	f.Fuzz(func(t *testing.T, raw []byte) {
		_, sealedErr := storedir.DecodeSealed(raw)
		_, spareErr := storedir.DecodeSpare(raw)
		m, err := storedir.DecodeManifest(raw)
		for _, err := range []error{err, sealedErr, spareErr} {
			if err != nil && !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrUnsupported) {
				t.Errorf("unclassified error: %v", err)
			}
		}
		if err != nil {
			return
		}
		encoded, err := m.Encode()
		if again, againErr := storedir.DecodeManifest(encoded); errors.Join(err, againErr) != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("the manifest changes when it is written and read (%v)", errors.Join(err, againErr))
		}
	})
}
