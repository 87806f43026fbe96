package archive_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

func futurenetState(t testing.TB) string {
	text, err := os.ReadFile(filepath.Join(vectors.Futurenet(t), archive.StatePath(247359)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestStateFileReadsTheSameAsAnEditorSavesIt(t *testing.T) {
	text := futurenetState(t)
	want, err := archive.ReadState(strings.NewReader(text))
	// The hash is that of futurenet's header 247359.
	if err != nil || want.Ledger != 247359 || want.Lists.Hash(25).HexString() != "1ca9f488c769c1020ef226610b0af7d969c57fbcaff25cdfdbc58468860d6742" {
		t.Fatalf("got %+v, %v", want, err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"byte order mark": "\ufeff" + text,
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n") + "\r\n\r\n",
		"tabs":            strings.ReplaceAll(text, "    ", "\t"),
		"upper-case hex":  regexp.MustCompile(`[0-9a-f]{64}`).ReplaceAllStringFunc(text, strings.ToUpper),
		"unknown fields":  strings.ReplaceAll(text, "{", `{"note": {"a": [1]},`),
	} {
		if got, err := archive.ReadState(strings.NewReader(saved)); err != nil || got != want {
			t.Errorf("%s: reads differently (%v)", name, err)
		}
	}
}

func TestBadStateFilesAreRefusedByCause(t *testing.T) {
	text := futurenetState(t)
	for want, bad := range map[string]string{
		"not a history state file": "<html>",
		"no currentBuckets":        "{}",
		"11 levels, not 1":         `{"currentBuckets": [{}]}`,
		"64 hex digits":            strings.Replace(text, `"curr": "`, `"curr": "0`, 1),
		"version 3":                strings.Replace(text, `"version": 2`, `"version": 3`, 1),
		"cannot be in state":       strings.Replace(text, `"state": 0`, `"state": 4`, 1),
		"larger than 1 MiB":        text + strings.Repeat(" ", 1<<20),
	} {
		if _, err := archive.ReadState(strings.NewReader(bad)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzState(f *testing.F) {
	f.Add(futurenetState(f))
	f.Fuzz(func(t *testing.T, text string) {
		state, err := archive.ReadState(strings.NewReader(text))
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := archive.WriteState(&written, state, true); err != nil {
			t.Fatal(err)
		}
		if again, err := archive.ReadState(&written); err != nil || again != state {
			t.Errorf("the state changes when it is written and read (%v)", err)
		}
	})
}
