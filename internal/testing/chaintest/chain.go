package chaintest

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// Passphrase names the network of every generated chain.
const Passphrase = "Generated Test Network"

// DeepStart is a checkpoint at which every level of both lists holds entries. The next ledger spills levels 0 to 3.
const DeepStart = 2_000_127

// A Plan describes a chain at protocol 27. Equal plans give the same bytes, and a plan with more Ledgers continues the same chain.
type Plan struct {
	// Seed picks the entries and the traffic. Chains with different seeds are different histories of one network.
	Seed uint64
	// Start is the ledger of the first state. It defaults to 1, a genesis. A later state has entries in each level that
	// a network of that age would have filled, in the hot archive too.
	Start uint32
	// Ledgers is how many ledgers follow Start.
	Ledgers uint32
	// Keys is how many keys the traffic draws from. About two thirds of them exist at Start. It defaults to 120.
	Keys int
	// Transactions is the number in each ledger. It defaults to 4.
	Transactions int
	// Signed has the organisations of package signers sign in turn, so each ledger confirms the fourth before it.
	Signed bool
}

// A Chain is a first state and the ledgers after it, as one node closed them without interruption. Its ledgers create,
// change and delete accounts, trust lines, offers, pools, contract data and code; they extend TTLs, evict and restore.
//
// A store that is crashed, damaged or restarted on the way must still match every header. Since this project's code
// computed those headers, a chain cannot show that a protocol rule is right: that takes recorded ledgers.
//
// Tests share chains, so they must not change one.
type Chain struct {
	Start, Last uint32
	// Metas holds the LedgerCloseMeta of each ledger after Start.
	Metas Metas

	archive storetest.Archive
	headers []rawxdr.Header // from Start on
}

var chains sync.Map // from Plan to *cachedChain

type cachedChain struct {
	sync.Mutex
	chain *Chain
}

// Generate returns a plan's chain. Each process generates it once.
func Generate(t testing.TB, plan Plan) *Chain {
	t.Helper()
	plan.Start, plan.Keys, plan.Transactions = cmp.Or(plan.Start, 1), cmp.Or(plan.Keys, 120), cmp.Or(plan.Transactions, 4)
	entry, _ := chains.LoadOrStore(plan, new(cachedChain))
	cached := entry.(*cachedChain)
	cached.Lock()
	defer cached.Unlock()
	if cached.chain == nil {
		cached.chain = generate(t, plan)
	}
	return cached.chain
}

func generate(t testing.TB, plan Plan) *Chain {
	c := &Chain{Start: plan.Start, Last: plan.Start + plan.Ledgers}
	traffic := newTraffic(plan)
	c.headers = append(c.headers, traffic.writeFirstState(t, &c.archive))
	node := c.Import(t)
	for ledger := c.Start + 1; ledger <= c.Last; ledger++ {
		header, meta := traffic.closeLedger(t, node)
		c.headers, c.Metas = append(c.headers, header), append(c.Metas, meta)
		if ledger == archive.Checkpoint(ledger) {
			_, err := node.Publish(t.Context(), &c.archive)
			storetest.Check(t, err)
		}
	}
	storetest.Check(t, node.Close())

	// The last headers belong to no published checkpoint, but tests look them up in the archive.
	first := max(c.Start, c.Last-c.Last%archive.CheckpointSize)
	storetest.Check(t, c.archive.Put(t.Context(), archive.HeadersPath(c.Last), func(w io.Writer) error {
		return archive.WriteHeaders(w, c.headers[first-c.Start:])
	}))
	return c
}

// Checkpoint returns the state at Start. The same archive has each checkpoint that the chain passes, and every header.
func (c *Chain) Checkpoint() store.Checkpoint {
	return store.Checkpoint{Archive: &c.archive, Ledger: c.Start}
}

// Import returns a new store at Start.
func (c *Chain) Import(t testing.TB) *storetest.Node {
	t.Helper()
	return storetest.Import(t, c.Checkpoint())
}

// Header returns the header of a ledger from Start to Last.
func (c *Chain) Header(ledger uint32) xdr.LedgerHeaderHistoryEntry {
	return c.headers[ledger-c.Start].Entry()
}

// Meta decodes a ledger after Start. The result belongs to the caller.
func (c *Chain) Meta(t testing.TB, ledger uint32) (meta xdr.LedgerCloseMeta) {
	t.Helper()
	storetest.Check(t, meta.UnmarshalBinary(c.Metas[ledger-c.Start-1]))
	return meta
}

// Between returns ledgers first to last.
func (c *Chain) Between(first, last uint32) Metas {
	return slices.Clip(c.Metas[first-c.Start-1 : last-c.Start])
}

// Write saves the archive and the ledgers in a temporary directory, for a command or anything else that takes paths.
func (c *Chain) Write(t testing.TB) vectors.Stream {
	t.Helper()
	dir := t.TempDir()
	stream := vectors.Stream{
		Name: "generated", File: filepath.Join(dir, "ledgers.xdr"), Archive: filepath.Join(dir, "archive"), Start: c.Start, Last: c.Last,
	}
	storetest.Check(t, os.CopyFS(stream.Archive, c.archive.Files()))
	storetest.Check(t, os.WriteFile(stream.File, c.Metas.Framed(), 0o600))
	return stream
}

// Framed returns the ledgers as stellar-core streams them, each after a record mark.
func (m Metas) Framed() (stream []byte) {
	for _, raw := range m {
		stream = record.Append(stream, raw)
	}
	return stream
}
