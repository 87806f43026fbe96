//go:build unix

package main

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

func TestSearchesGiveTheSameOutputWithIndexesAndThroughAServer(t *testing.T) {
	t.Parallel()
	graft := vectors.Graft(t)
	follow := func(flags ...string) *operator {
		o := newOperator(t)
		o.run("import", "--archive", graft.Archive, "--ledger", fmt.Sprint(graft.Start))
		o.run(append([]string{"follow", "--from", graft.File}, flags...)...)
		return o
	}
	plain, indexed := follow(), follow("--index", "offers,assets,signers", "--index", "sponsors,claimants")
	if listed := indexed.run("index", "list"); strings.Count(listed, "ready") != 5 {
		t.Fatalf("follow --index left\n%s", listed)
	}
	first := func(listing, pattern string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(plain.run("scan", "--json", "--type", listing))[1]
	}
	want := map[string]string{}
	for _, command := range []string{
		"asset " + exampleAsset, "asset --json native", "book native " + exampleAsset, "book --json " + exampleAsset + " XLM",
		"scan --asset " + exampleAsset, "export --out - --format csv --type trustline --asset " + exampleAsset,
		"scan --signer " + first("account", `"signers":\[\{"key":"(\w+)"`),
		"scan --sponsor " + first("trustline", `"sponsoring_id":"(\w+)"`),
		"scan --claimant " + first("claimable_balance", `"destination":"(\w+)"`),
	} {
		want[command] = plain.run(strings.Fields(command)...)
		if got := indexed.run(strings.Fields(command)...); got != want[command] || strings.Count(got, "G")+strings.Count(got, "accounts") == 0 {
			t.Errorf("%s with indexes:\n got %.300q\nwant %.300q", command, got, want[command])
		}
	}
	p := indexed.start("serve", "--listen", "0")
	address := p.listeningAt()
	for command := range want {
		if got := indexed.run(strings.Fields(command + " --server " + address)...); got != want[command] {
			t.Errorf("%s through a server:\n got %.300q\nwant %.300q", command, got, want[command])
		}
	}
	p.stop(syscall.SIGTERM)
	p.wantExit(0)
}
