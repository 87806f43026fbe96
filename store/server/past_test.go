package server

import (
	"fmt"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestEveryDialectReachesBackIntoHistory(t *testing.T) {
	upstream := newProvider(t)
	defer func() {
		if upstream.calls.Load() > 0 {
			t.Error("a call about the past was forwarded")
		}
	}()
	r := &rig{t: t, node: storetest.Genesis(t, 25)}
	r.node.Keep(store.Retention{Ledgers: 15})
	r.Handler, r.url = startWith(t, r.node.Store, &Options{Upstream: &Upstream{URL: upstream.URL}})
	for ledger := int64(2); ledger <= 20; ledger++ {
		r.commit(sample.Account(1, ledger))
	}
	then := sample.Account(1, 7)
	then.LastModifiedLedgerSeq = 7
	key := keyForm(then)

	r.want("/info", "", 200, `*"oldestLedger":5,*"keepHistory":"15"*`)
	r.want("/get", key+"&ledger=7", 200, `{"ledger":7,*"entry":"`+b64(then)+`"*`)
	r.want("/get", key+"&ledger=4", 410, `*ledger 4 is not kept*ledgers 5 to 20*`)
	r.want("/get", key+"&at=2030-01-01", 410, `*after the store's last ledger, 20*`)
	r.want("/get", key+"&at=2030-01-01&ledger=7", 400, `*not both*`)
	r.want("/getledgerentry", key+"&ledgerSeq=7", 200, `*"`+b64(then)+`"*"ledgerSeq":7}*`)
	r.want("/getledgerentry", key+"&ledgerSeq=21", 404, "Ledger not found\n")

	call := func(method, params string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, params)
	}
	entries := call("getLedgerEntries", fmt.Sprintf(`"keys":[%q]`, qt.Keys(then)[0]))
	r.want("/ledger/7", entries, 200, `*"xdr":"`+b64(then.Data)+`"*"latestLedger":7}*`)
	r.want("/ledger/7/", call("getLatestLedger", ""), 200, `*"sequence":7,*`)
	r.want("/ledger/7", call("getHealth", ""), 200, `*"latestLedger":7,*`)
	r.want("/ledger/7", call("simulateTransaction", ""), 200, `*"code":-32601*`)
	r.want("/ledger/4", entries, 200, `*"id":1,"error"*ledgers 5 to 20*`)
	r.want("/ledger/latest", entries, 404, `*must end in a ledger*`)

	r.want("/changes", key+"&since=6&until=7", 200, `{"ledger":7,"since":6,"rows":[{"ledger":7,*"change":"updated",*"after":"`+b64(then)+`"*}]}`+"\n")
	r.want("/changes", key+"&limit=1", 200, `{"ledger":20,"since":5,"rows":[{"ledger":6,*"cursor":*`)
	r.want("/changes", "since=4", 410, `*ledgers 5 to 20*`)
	r.want("/changes", "since=9&until=8", 400, `*earlier*`)
	r.want("/changes", "cursor=AAA=", 400, `*not a cursor*`)
}

func TestChangesWithoutHistoryAreRefused(t *testing.T) {
	r := &rig{t: t, node: storetest.Genesis(t, 25)}
	r.Handler, r.url = startWith(t, r.node.Store, &Options{})
	r.commit(sample.Account(1, 1))
	r.want("/changes", "", 410, `*keeps no history*`)
}
