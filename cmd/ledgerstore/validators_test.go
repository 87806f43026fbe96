//go:build unix

package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// signedNetwork has ledgers 64 to 333, each of which confirms the fourth before it.
func signedNetwork(t *testing.T) (chain *chaintest.Chain, validators string) {
	return chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 270, Signed: true, Transactions: 1}), streamFile(t, signers.Config(signers.Listed))
}

func (s runProcess) send(metas chaintest.Metas) {
	_, err := s.stdin.Write(metas.Framed())
	storetest.Check(s.t, err)
}

func TestAForgerIsStoppedAndTheOperatorGoesBack(t *testing.T) {
	t.Parallel()
	chain, validators := signedNetwork(t)
	stream, account := chain.Write(t), chaintest.Forged.Data.Account.AccountId.Address()
	o := importing(t, stream)
	o.start("info").wantExit(0).wantOutput("nothing, since the store has no list")
	forged := streamFile(t, chain.Forge(t, 140, 3, chain.RealSets(t)).Framed())
	o.start("follow", "--from", forged, "--validators", validators).wantExit(exitDamage, "org2.example", "repair --to-checkpoint", "--validators")
	for _, args := range [][]string{{"get", account}, {"scan"}, {"stats"}, {"export", "--out", "-"}, {"follow", "--from", stream.File}} {
		o.start(args...).wantExit(exitDamage, "the ledgers after 137 are suspect")
	}
	o.start("info").wantExit(0).wantOutput("the ledgers after 137 are suspect")

	p := o.start("serve", "--listen", "0")
	p.await("an address", func() bool { return address.MatchString(listeningLine(p)) })
	s := runProcess{p, address.FindString(listeningLine(p))}
	s.awaitPage("/readyz", http.StatusServiceUnavailable, "suspect", `"confirmedLedger":137`)
	newOperator(t).start("get", account, "--server", s.url).wantExit(exitDamage, "suspect")
	if _, answer, _ := s.ask("/", getLatestLedger); !strings.Contains(answer, "suspect") {
		t.Errorf("getLatestLedger gives %s", answer)
	}
	s.end()

	o.start("repair", "--to-checkpoint").wantExit(0).wantOutput("ledger 127 is sound")
	o.run("follow", "--from", stream.File, "--until", "200")
	o.start("info").wantExit(0).wantOutput("up to ledger 200")
	o.start("follow", "--from", stream.File, "--validators", "absent.cfg").wantExit(exitUsage, "give a file, none or builtin")
}

func TestRunPublishesOnlyWhatIsConfirmedAndKeepsVouchersThroughAKill(t *testing.T) {
	t.Parallel()
	chain, validators := signedNetwork(t)
	o, target := importing(t, chain.Write(t)), filepath.Join(t.TempDir(), "archive")
	s := o.startRun("--from", "-", "--publish-to", target, "--validators", validators, "--max-lag", "none")
	s.send(chain.Between(64, 130))
	s.awaitPage("/metrics", http.StatusOK, "ledgerstore_confirmed_ledger 126\n", "ledgerstore_published_checkpoint 63\n")
	s.stop(syscall.SIGKILL)

	s = o.startRun("--from", "-", "--publish-to", target, "--max-lag", "none")
	s.awaitPage("/metrics", http.StatusOK, "ledgerstore_published_checkpoint 63\n")
	s.send(chain.Between(131, 131))
	s.awaitPage("/metrics", http.StatusOK, "ledgerstore_confirmed_ledger 127\n", "ledgerstore_published_checkpoint 127\n")
	s.end()
}

func TestRunWithConfirmedOnlyServesNothingElse(t *testing.T) {
	t.Parallel()
	chain, validators := signedNetwork(t)
	o := importing(t, chain.Write(t))
	s := o.startRun("--from", "-", "--confirmed-only", "--validators", validators, "--max-lag", "none")
	s.awaitPage("/readyz", http.StatusServiceUnavailable, "not confirmed")
	s.awaitPage("/scan", http.StatusServiceUnavailable, "have not confirmed ledger 63")
	o.start("scan").wantExit(exitFailed, "have not confirmed ledger 63")
	s.send(chain.Between(64, 80))
	s.awaitPage("/readyz", http.StatusOK, `"ledger":76,"confirmedLedger":76`)
	s.end()
	o.run("scan", "--confirmed-only")
}
