//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// listeningAt waits for the server's address in the log.
func (p *process) listeningAt() string {
	p.t.Helper()
	line := regexp.MustCompile(`msg=listening url=http://(127\.0\.0\.1:\d+)\n`)
	p.await("a loopback address", func() bool { return line.MatchString(p.stderr.String()) })
	return line.FindStringSubmatch(p.stderr.String())[1]
}

func TestServeGivesTheStoresOutput(t *testing.T) {
	t.Parallel()
	const contract = "CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB"
	o := importing(t, futurenetCheckpoint(t))
	local := map[string]string{}
	for _, command := range []string{
		"info --json", "get " + contract, "scan --type trustline,ttl --limit 1200", "scan --json --contract " + contract,
		"expiring --within 30000 --extend-to 50000 --contract " + contract,
		"expiring --within 2d --extend-to 180d CBKUABBILEFGWGEZWYVWZQGL7DFEJJHOISGVV73C32RZ2ZWRPDXT7QTD " + contract,
		"expiring --within 30d --sort CBKUABBILEFGWGEZWYVWZQGL7DFEJJHOISGVV73C32RZ2ZWRPDXT7QTD CAQ26M5VE4L3ZT4KC4PCPLIALIXYZOWFKFCZPDYSOBIINFOPQWCNXP2T",
		"expiring --within 7d --sort --limit 1200",
		"contract " + contract, "contract --json " + contract, "contract --csv " + contract, "holdings --json " + contract,
		"holders native --limit 20", "holders native --csv", "asset native", "holdings GAACPBHVYFWHGPTUZUMFIHIZBSPBV5H4K7ZEEVJ4EE2UZ6CBJN3A7Z5X",
		"keep-alive --for 90d CBKUABBILEFGWGEZWYVWZQGL7DFEJJHOISGVV73C32RZ2ZWRPDXT7QTD " + contract,
		"keep-alive --for 90d --out - --source GAE5LSQAYG3IWHK3RVAGZZ7LEFAQ2ZMDAPMHRCPFOK7DSXDSLDGTHTUV " + contract,
	} {
		local[command] = o.run(strings.Fields(command)...)
	}
	p := o.start("serve", "--listen", "0")
	address := p.listeningAt()
	for command, want := range local {
		free := regexp.MustCompile(`"freeBytes":\d+`)
		if got := o.run(strings.Fields(command + " --server http://" + address)...); free.ReplaceAllString(got, "") != free.ReplaceAllString(want, "") {
			t.Errorf("%s:\n got %.300s\nwant %.300s", command, got, want)
		}
	}
	if got := o.run("get", contract); got != local["get "+contract] {
		t.Errorf("get beside the server gives %.300s", got)
	}
	o.start("expiring", "--within", "1", "--contract", "CAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABSC4", "--server", address).
		wantExit(exitFailed, "no instance and no storage")
	o.start("expiring", "--within", "1", "--extend-to", "9999999", "--server", address).wantExit(exitUsage, "allows at most")

	// A client that never finishes its request does not keep the server up.
	stalled, err := net.Dial("tcp", address)
	storetest.Check(t, err)
	defer stalled.Close()
	fmt.Fprint(stalled, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n")
	p.stop(syscall.SIGTERM)
	p.wantExit(0)
}

func TestFollowServesBeforeAndAfterItsSource(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	o := importing(t, stream)
	wantLedger := func(address string, ledger int) {
		o.start("scan", "--limit", "1", "--server", address).wantExit(0).wantOutput(fmt.Sprintf("at ledger %d\n", ledger))
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	storetest.Check(t, err)
	defer taken.Close()
	o.start("follow", "--from", stream.File, "--listen", taken.Addr().String()).wantExit(exitFailed, "give --listen another address")

	p := o.start("follow", "--from", "-", "--listen", "0")
	address := p.listeningAt()
	wantLedger(address, 63)
	_, err = p.stdin.Write(metas(64, 66).Framed())
	storetest.Check(t, err)
	storetest.Check(t, p.stdin.Close())
	p.awaitLog("serving until a signal")
	wantLedger(address, 66)
	p.stop(os.Interrupt)
	p.wantExit(0).wantOutput("applied 3 ledgers")

	p = o.start("follow", "--from", stream.File, "--until", "70", "--listen", "0")
	p.awaitLog("serving until a signal")
	wantLedger(p.listeningAt(), 70)
	p.stop(syscall.SIGTERM)
	p.wantExit(0)

	// A failure of following ends the server too.
	o.start("follow", "--from", "-", "--until", "64", "--listen", "0").wantExit(exitFailed, "cannot stop at ledger 64")
}
