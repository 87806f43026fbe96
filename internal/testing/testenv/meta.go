package testenv

import (
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// EmptyMetas returns the raw meta of ledgers first to last. They hold their numbers and
// nothing else, so they suit a test of a source but no store would apply them.
func EmptyMetas(t testing.TB, first, last uint32) (metas [][]byte) {
	t.Helper()
	for i := range last - first + 1 {
		meta := xdr.LedgerCloseMeta{V0: &xdr.LedgerCloseMetaV0{}}
		meta.V0.LedgerHeader.Header.LedgerSeq = xdr.Uint32(first + i)
		metas = append(metas, must(meta.MarshalBinary())(t))
	}
	return metas
}

func sequence(t testing.TB, meta []byte) uint32 {
	t.Helper()
	_, body := rawxdr.TypeOf[xdr.LedgerCloseMeta]().At(meta).Arm()
	return uint32(must(body.Field("LedgerHeader", "Header", "LedgerSeq").Uint())(t))
}
