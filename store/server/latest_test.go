package server

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
)

func TestGetLatestLedgerGivesOnlyRealMeta(t *testing.T) {
	plan := chaintest.Plan{Ledgers: 12}
	chain := chaintest.Generate(t, plan)
	plan.Seed++
	fork := chaintest.Generate(t, plan)
	r := &rig{t: t, node: chain.Import(t)}
	r.Handler, r.url = start(t, r.node.Store)
	metaOf := func(c *chaintest.Chain, ledger uint32) []byte { return bytes.Clone(c.Between(ledger, ledger)[0]) }
	apply := func(ledger uint32) { r.follow(chain.Between(ledger, ledger)) }
	want := func(ledger uint32, withMeta bool) {
		t.Helper()
		header, meta := chain.Header(ledger), ""
		if withMeta {
			meta = fmt.Sprintf(`,"metadataXdr":%q`, encodeBase64(metaOf(chain, ledger)))
		}
		r.want("/", call("getLatestLedger", "null"), 200, result(fmt.Sprintf(`{"id":%q,"protocolVersion":27,"sequence":%d,"closeTime":"%d","headerXdr":%q%s}`,
			header.Hash.HexString(), ledger, header.Header.ScpValue.CloseTime, b64(header.Header), meta)))
	}
	want(1, false)

	for _, span := range [][2]uint32{{2, 2}, {3, 5}} {
		r.follow(chain.Between(span[0], span[1]))
		want(span[1], true)
	}
	for _, wrong := range [][]byte{metaOf(chain, 4), metaOf(chain, 6), metaOf(fork, 5), metaOf(fork, 6), metaOf(chain, 5)[:40], {0, 0, 0, 9}, nil} {
		r.OfferMeta(wrong)
	}
	want(5, true)
	apply(6)
	r.node.Reopen()
	r.Handler, r.url = start(t, r.node.Store)
	want(6, true)
}

func TestGetVersionInfo(t *testing.T) {
	newRigWith(t, &Options{Version: "v1.2.3"}).want("/", call("getVersionInfo", "{}"), 200,
		result(`{"version":"v1.2.3","commitHash":"*","buildTimestamp":"*","captiveCoreVersion":"","protocolVersion":25}`))
}
