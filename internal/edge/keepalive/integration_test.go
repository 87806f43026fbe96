//go:build integration

package keepalive

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestJavaScriptParsesAndSignsTheTransactions(t *testing.T) {
	r := futurenet(t)
	plan := r.plan(Request{Contracts: r.largestContracts(3), For: query.Span{Duration: 180 * day}})
	cmd := exec.CommandContext(t.Context(), "node", "testdata/sign.cjs")
	cmd.Stdin, cmd.Stderr = strings.NewReader(r.lines(plan)), t.Output()
	out, err := cmd.Output()
	storetest.Check(t, err)
	var want strings.Builder
	for i, tx := range plan.transactions {
		operation := fmt.Sprintf("extendFootprintTtl 3110399 %d 0", len(tx.entries))
		if tx.restore {
			operation = fmt.Sprintf("restoreFootprint - 0 %d", len(tx.entries))
		}
		fmt.Fprintln(&want, payer.Address(), firstSequence+i, tx.maxFee, operation, tx.declared.size)
	}
	if string(out) != want.String() || plan.Restores.Transactions == 0 || plan.Extensions.Transactions == 0 {
		t.Errorf("got\n%swant\n%s", out, &want)
	}
}
