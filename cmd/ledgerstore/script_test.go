package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

type scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)

// scriptCommands are what scripts have besides testscript's own.
func scriptCommands(t *testing.T) map[string]scriptCommand {
	plain := func(count int, usage string, run func(testing.TB, *testscript.TestScript, []string)) scriptCommand {
		return func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) < count {
				ts.Fatalf("usage: %s", usage)
			}
			run(scriptTB{t, ts}, ts, args)
		}
	}
	return map[string]scriptCommand{
		"exits":   exits,
		"at":      plain(2, "at ARCHIVE LEDGER [FLAG...]", scriptAt),
		"ledgers": plain(4, "ledgers STREAM FIRST LAST OUT [FORGED]", scriptLedgers),
		"damage":  plain(2, "damage flip|cut|delete PATTERN", scriptDamage),
	}
}

// scriptTB makes a helper's failure the script's.
type scriptTB struct {
	testing.TB
	ts *testscript.TestScript
}

func (s scriptTB) Fatal(args ...any)                 { s.ts.Fatalf("%v", args) }
func (s scriptTB) Fatalf(format string, args ...any) { s.ts.Fatalf(format, args...) }

func scriptLedger(ts *testscript.TestScript, text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 32)
	ts.Check(err)
	return uint32(n)
}

// scriptAt checks that the store is at a ledger, with the hashes that the archive has for it.
func scriptAt(t testing.TB, ts *testscript.TestScript, args []string) {
	var info infoResult
	ts.Check(ts.Exec("ledgerstore", append([]string{"info", "--json"}, args[2:]...)...))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &info))
	ts.Check(checkInfo(info, archivedHeader(t, args[0], scriptLedger(ts, args[1]))))
}

// scriptLedgers copies part of a stream, compressed as the output's name says.
// A forged ledger gets a well-formed header with a wrong bucket list hash.
func scriptLedgers(t testing.TB, ts *testscript.TestScript, args []string) {
	first, last, out := scriptLedger(ts, args[1]), scriptLedger(ts, args[2]), ts.MkAbs(args[3])
	var metas chaintest.Metas
	for _, meta := range vectors.Ledgers(t, args[0]) {
		if len(args) > 4 && meta.LedgerSequence() == scriptLedger(ts, args[4]) {
			entry := &meta.V2.LedgerHeader
			entry.Header.BucketListHash[0]++
			entry.Hash = sha256.Sum256(sample.XDR(entry.Header))
		}
		if meta.LedgerSequence() >= first && meta.LedgerSequence() <= last {
			metas = append(metas, sample.XDR(meta))
		}
	}
	content := metas.Framed()
	if filepath.Ext(out) == ".zst" {
		content = testenv.Zstd(t, content)
	}
	var file bytes.Buffer
	ts.Check(compressedAs(out, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})(&file))
	ts.Check(os.WriteFile(out, file.Bytes(), 0o600))
}

// scriptDamage flips a bit in the middle of each matching file, cuts off its last bytes, or deletes it.
func scriptDamage(_ testing.TB, ts *testscript.TestScript, args []string) {
	paths, _ := filepath.Glob(ts.MkAbs(args[1]))
	if len(paths) == 0 {
		ts.Fatalf("no file matches %s", args[1])
	}
	for _, path := range paths {
		content := []byte(ts.ReadFile(path))
		ts.Check(os.Remove(path))
		switch args[0] {
		case "flip":
			content[len(content)/2] ^= 1
		case "cut":
			content = content[:len(content)-10]
		case "delete":
			continue
		default:
			ts.Fatalf("unknown damage %q", args[0])
		}
		ts.Check(os.WriteFile(path, content, 0o600))
	}
}

// quietT denies that a run is verbose, since a script would then start its log with its whole environment.
type quietT struct{ *testing.T }

func (quietT) Verbose() bool { return false }

func (t quietT) Run(name string, script func(testscript.T)) {
	t.T.Run(name, func(t *testing.T) { script(quietT{t}) })
}
