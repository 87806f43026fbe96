//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"
)

func TestNamesExportsAndStatsWorkThroughAServer(t *testing.T) {
	t.Parallel()
	const contract, account = "CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB", "GAE5LSQAYG3IWHK3RVAGZZ7LEFAQ2ZMDAPMHRCPFOK7DSXDSLDGTHTUV"
	o := importing(t, futurenetCheckpoint(t))
	local := map[string]string{}
	for _, command := range []string{
		`get --contract ` + contract + ` ["TreeDepth",1] [1,2,3,4,5]`, "get state_archival", "scan " + account, "stats", "stats --json " + contract,
		"export --out - --type contract_code,ttl", "export --out - --format bucket --type contract_code", "export --out - --format jsonl --type contract_data",
		"export --out - --format csv --type contract_data", "export --out - --format wasm " + contract,
		"export --out - --format soroban-snapshot " + contract + " " + account,
	} {
		local[command] = o.run(strings.Fields(command)...)
	}
	p := o.start("serve", "--listen", "0")
	address := p.listeningAt()
	for command, want := range local {
		if got := o.run(strings.Fields(command + " --server " + address)...); got != want || want == "" {
			t.Errorf("%s:\n got %.300q\nwant %.300q", command, got, want)
		}
	}
	p.stop(syscall.SIGTERM)
	p.wantExit(0)
}
