package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

const lastLedger = 130

// TestMain lets the test binary stand in for the network's.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_EXAMPLE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A program is run again and again with the same arguments.
type program []string

func network(dir string, more ...string) program {
	return append(program{os.Args[0], "-dir", dir, "-listen", "127.0.0.1:0", "-pace", "0", "-until", fmt.Sprint(lastLedger)}, more...)
}

func (p program) command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p[0], p[1:]...)
	cmd.Env = append(os.Environ(), "RUN_EXAMPLE=1")
	return cmd
}

// killUntilDone kills the program a moment after a random number of its lines, so a slow machine gets as many kills as
// a fast one. It stops when a run ends by itself.
func (p program) killUntilDone(ctx context.Context, rng *rand.Rand) (kills int, err error) {
	for ; ; kills++ {
		var stderr bytes.Buffer
		cmd := p.command(ctx)
		cmd.Stderr = &stderr
		lines := bufio.NewScanner(must(cmd.StdoutPipe()))
		if err := cmd.Start(); err != nil {
			return kills, err
		}
		wait, pause := rng.IntN(9), 5*time.Millisecond
		if wait == 0 {
			pause = 60 * time.Millisecond // to land somewhere in opening or creating the store
		}
		for wait > 0 && lines.Scan() {
			wait--
		}
		if wait == 0 {
			time.Sleep(time.Duration(rng.Int64N(int64(pause))))
			_ = cmd.Process.Kill() // it may have ended
		}
		if err := cmd.Wait(); err == nil {
			return kills, nil
		} else if cmd.ProcessState.Exited() {
			return kills, fmt.Errorf("%s: %w\n%s", p[0], err, &stderr)
		}
	}
}

// A state is what a closed store holds.
type state struct {
	header   xdr.LedgerHeaderHistoryEntry
	rows     map[string]string
	archived int
	lumens   xdr.Int64
	dollars  xdr.Int64
}

func stateIn(t *testing.T, dir string) state {
	s := must(store.Open(filepath.Join(dir, "store"), nil))
	defer s.Close()
	must(s.Verify(t.Context()))
	snapshot := must(s.Snapshot())
	defer snapshot.Close()
	found := state{header: snapshot.Header(), rows: map[string]string{}}
	for item, err := range snapshot.Scan(store.Filter{}) {
		check(err)
		switch data := item.Entry.Data; {
		case item.Status == store.Archived:
			found.archived++
			continue
		case data.Account != nil:
			found.lumens += data.Account.Balance
		case data.TrustLine != nil:
			found.dollars += data.TrustLine.Balance
		case data.Offer != nil:
			found.dollars += data.Offer.Amount
		}
		found.rows[string(must(keyOf(item.Entry).MarshalBinary()))] = string(must(item.Entry.MarshalBinary()))
	}
	return found
}

func tableIn(dir string) map[string]string {
	db := must(pebble.Open(filepath.Join(dir, "table"), &pebble.Options{ReadOnly: true}))
	defer db.Close()
	rows, iter := map[string]string{}, must(db.NewIter(nil))
	defer iter.Close()
	for found := iter.First(); found; found = iter.Next() {
		rows[string(iter.Key())] = string(iter.Value())
	}
	delete(rows, "ledger")
	return rows
}

func TestKillingTheNodeAndTheIndexerChangesNothing(t *testing.T) {
	t.Parallel()
	calmDir, nodeDir, indexerDir := t.TempDir(), t.TempDir(), t.TempDir()
	indexer := program{
		filepath.Join(t.TempDir(), "indexer"), "-dir", indexerDir, "-from", "63", "-until", fmt.Sprint(lastLedger),
		"-archive", filepath.Join(nodeDir, "archive"), "-lake", filepath.Join(nodeDir, "lake"),
	}
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", indexer[0], "github.com/ledgerstore/ledgerstore/docs/examples/indexer").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	torment := func(name string, p program, seed uint64) {
		kills, err := p.killUntilDone(ctx, rand.New(rand.NewPCG(seed, 0)))
		if t.Logf("%s was killed %d times", name, kills); err != nil || kills == 0 {
			t.Errorf("%s: %v", name, err)
			cancel()
		}
	}
	var running sync.WaitGroup
	running.Go(func() {
		if output, err := network(calmDir).command(ctx).CombinedOutput(); err != nil {
			t.Errorf("without kills: %v\n%s", err, output)
		}
	})
	// The indexer needs a published checkpoint. From there on both run at once.
	torment("the node", network(nodeDir, "-until", "63"), 1)
	running.Go(func() { torment("the node", network(nodeDir), 2) })
	torment("the indexer", indexer, 3)
	if running.Wait(); t.Failed() {
		return
	}

	calm, node, follower := stateIn(t, calmDir), stateIn(t, nodeDir), stateIn(t, indexerDir)
	if node.header.Hash != calm.header.Hash || follower.header.Hash != calm.header.Hash {
		t.Errorf("the node ends with %x, the indexer with %x, and a node without kills with %x", node.header.Hash, follower.header.Hash, calm.header.Hash)
	}
	if table := tableIn(indexerDir); !maps.Equal(table, node.rows) {
		t.Errorf("the table's %d rows are not the node's %d entries", len(table), len(node.rows))
	}
	header := node.header.Header
	if header.LedgerSeq != lastLedger || header.LedgerVersion != 23 || node.archived == 0 {
		t.Errorf("ledger %d is at protocol %d, with %d archived entries", header.LedgerSeq, header.LedgerVersion, node.archived)
	}
	if header.FeePool == 0 || node.lumens+header.FeePool != accounts*firstBalance || node.dollars != accounts*firstBalance {
		t.Errorf("there are %d lumens, %d in the fee pool, and %d dollars", node.lumens, header.FeePool, node.dollars)
	}
}

func TestTheNodeAnswersLookUps(t *testing.T) {
	t.Parallel()
	cmd := network(t.TempDir(), "-pace", "1h").command(t.Context())
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	address := strings.TrimSpace(strings.TrimPrefix(must(output.ReadString('\n')), "serving at"))

	entry := holding(account(1), dollar, firstBalance)
	call := fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "getLedgerEntries", "params": {"keys": [%q]}}`, must(xdr.MarshalBase64(keyOf(entry))))
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address, strings.NewReader(call)))
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	check(err)
	defer reply.Body.Close()
	if body := must(io.ReadAll(reply.Body)); !bytes.Contains(body, []byte(must(xdr.MarshalBase64(entry.Data)))) {
		t.Errorf("the answer is %s", body)
	}
}
