package store_test

// The scripts in testdata/script show the engine's rules by example. Each step is a command, its input, a line of
// dashes and the output that it must give. The commands are:
//
//	import ledger=N protocol=N  starts a new store. Each input line, such as "level 3: ENTRY...", fills a level's curr.
//	                            scan-level, scan-bytes and max-evicted set the eviction scan.
//	close                       closes a ledger with the input's transactions: see script_ledger_test.go.
//	idle until=N                closes empty ledgers.
//	crash                       cuts the power and opens the store again.
//	lookup NAME...              shows committed entries.
//	levels                      shows the records in the live list's buckets, apart from the settings.
//	iterator                    shows where the next eviction scan starts.
//
// An ENTRY is account:7=100, persistent:a=text, temporary:b=text or ttl:a=200. Its NAME is the part before the "=".
//
// Write the expected output from the rule. After `go test -run TestScripts -rewrite`, check every line that changed.

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/script", func(t *testing.T, path string) {
		s := &script{t: t, data: map[string]xdr.LedgerEntry{}, names: map[string]string{}}
		datadriven.RunTest(t, path, s.run)
		s.node.MustVerify()
	})
}

type script struct {
	t     *testing.T
	node  *storetest.Node
	data  map[string]xdr.LedgerEntry // contract data by its symbol, for the TTL that names it
	names map[string]string          // by the key's XDR
}

func (s *script) run(t *testing.T, d *datadriven.TestData) string {
	switch d.Cmd {
	case "import":
		s.importState(d)
	case "close":
		return s.closeLedger(d.Input)
	case "idle":
		var until uint32
		d.ScanArgs(t, "until", &until)
		s.node.IdleUntil(until)
	case "crash":
		s.node.Crash()
	case "lookup":
		return s.lookup(d)
	case "levels":
		return s.levels()
	case "iterator":
		at := iteratorOf(s.node)
		return fmt.Sprintf("level %d %s, offset %d", at.BucketListLevel, map[bool]string{true: "curr", false: "snap"}[at.IsCurrBucket], at.BucketFileOffset)
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}
	return fmt.Sprint("at ledger ", s.node.Sequence())
}

func (s *script) importState(d *datadriven.TestData) {
	state := chaintest.Crafted{Curr: levels{}}
	d.ScanArgs(s.t, "ledger", &state.Ledger)
	d.ScanArgs(s.t, "protocol", &state.Protocol)
	for line := range strings.Lines(d.Input) {
		place, entries, _ := strings.Cut(line, ": ")
		level := int(s.number(strings.TrimPrefix(place, "level ")))
		for word := range strings.FieldsSeq(entries) {
			state.Curr[level] = append(state.Curr[level], s.entry(word))
		}
	}
	archival := sample.Archival(func(a *xdr.StateArchivalSettings) {
		d.MaybeScanArgs(s.t, "scan-level", (*uint32)(&a.StartingEvictionScanLevel))
		d.MaybeScanArgs(s.t, "scan-bytes", (*uint32)(&a.EvictionScanSize))
		d.MaybeScanArgs(s.t, "max-evicted", (*uint32)(&a.MaxEntriesToArchive))
	})
	for _, setting := range protocol.DefaultSettings(state.Protocol, *archival.Data.ConfigSetting.StateArchivalSettings) {
		state.Curr[0] = append(state.Curr[0], sample.Setting(setting))
	}
	if s.node != nil {
		s.node.MustVerify()
	}
	s.node = state.Import(s.t)
}

func (s *script) lookup(d *datadriven.TestData) string {
	var out strings.Builder
	for _, arg := range d.CmdArgs {
		item := s.node.Lookup(s.entry(arg.Key))
		switch {
		case item.Status == store.Absent:
			fmt.Fprintln(&out, arg.Key, "is absent")
		case item.LiveUntil == 0:
			fmt.Fprintf(&out, "%s is %v\n", s.describe(item.Entry), item.Status)
		default:
			fmt.Fprintf(&out, "%s is %v, with TTL %d\n", s.describe(item.Entry), item.Status, item.LiveUntil)
		}
	}
	return out.String()
}

func (s *script) levels() string {
	var out strings.Builder
	lists := chaintest.Lists(s.t, s.node)
	for i, hash := range lists[bucketlist.Live].Buckets() {
		var words []string
		for _, rec := range chaintest.Records(s.t, s.node, hash) {
			switch {
			case rec.DeadEntry != nil:
				words = append(words, "DEAD "+s.name(*rec.DeadEntry))
			case rec.LiveEntry == nil || rec.LiveEntry.Data.ConfigSetting != nil:
			case rec.Type == xdr.BucketEntryTypeInitentry:
				words = append(words, "INIT "+s.describe(*rec.LiveEntry))
			default:
				words = append(words, "LIVE "+s.describe(*rec.LiveEntry))
			}
		}
		if len(words) > 0 {
			fmt.Fprintf(&out, "level %d %s: %s\n", i/2, [...]string{"curr", "snap"}[i%2], strings.Join(words, ", "))
		}
	}
	return out.String()
}

// entry parses an ENTRY, or a NAME alone.
func (s *script) entry(word string) (entry xdr.LedgerEntry) {
	name, value, _ := strings.Cut(word, "=")
	switch kind, id, _ := strings.Cut(name, ":"); kind {
	case "account":
		entry = sample.Account(int(s.number(id)), int64(s.number("0"+value)))
	case "persistent", "temporary":
		entry = sample.Data(1, id, map[string]xdr.ContractDataDurability{"persistent": sample.Persistent, "temporary": sample.Temporary}[kind], value)
		s.data[id] = entry
	case "ttl":
		data, found := s.data[id]
		if !found {
			s.t.Fatalf("%s comes before its entry", word)
		}
		entry = sample.TTL(data, s.number("0"+value))
	default:
		s.t.Fatalf("%q is not an entry", word)
	}
	s.names[string(sample.XDR(sample.Key(entry)))] = name
	return entry
}

func (s *script) name(key xdr.LedgerKey) string { return s.names[string(sample.XDR(key))] }

// describe is the inverse of entry.
func (s *script) describe(entry xdr.LedgerEntry) string {
	switch name, data := s.name(sample.Key(entry)), entry.Data; data.Type {
	case xdr.LedgerEntryTypeAccount:
		return fmt.Sprintf("%s=%d", name, data.Account.Balance)
	case xdr.LedgerEntryTypeTtl:
		return fmt.Sprintf("%s=%d", name, data.Ttl.LiveUntilLedgerSeq)
	default:
		return fmt.Sprintf("%s=%s", name, *data.ContractData.Val.Str)
	}
}

func (s *script) number(text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 32)
	check(s.t, err)
	return uint32(n)
}
