// Package vectors finds and reads test data whose expected values come from outside this project.
package vectors

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// All reports whether the exhaustive form of each test should run, as under `make test-all`.
func All() bool { return os.Getenv("LEDGERSTORE_TEST_ALL") != "" }

// Root returns the folder of recorded data, ../shared/vectors, or "" if tests must do without it: where it is absent,
// and under -short. If CI=true, its absence fails the test.
func Root(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		return ""
	}
	goMod, err := goModPath()
	check(t, "finding the checkout", err)
	root := filepath.Join(filepath.Dir(string(goMod)), "..", "shared", "vectors")
	if _, err := os.Stat(root); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs the test vectors in ../shared/vectors, beside the checkout: %v", err)
		}
		return ""
	}
	return root
}

// Path returns a path under [Root], or skips the test if there is none. Only tests of agreement with recorded data may
// call it. Any other test takes its ledgers from chaintest.Generate or from [Futurenet].
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	root := Root(t)
	if root == "" {
		t.Skip("needs the recorded data in ../shared/vectors, and a run without -short")
	}
	return filepath.Join(append([]string{root}, elem...)...)
}

var goModPath = sync.OnceValues(func() ([]byte, error) { return exec.Command("go", "env", "GOMOD").Output() })

var sdkDir = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/stellar/go-stellar-sdk").Output()
})

// Futurenet returns the futurenet archive inside the SDK module: checkpoints 247359, 247423 and 247487.
func Futurenet(t testing.TB) string {
	t.Helper()
	dir, err := sdkDir()
	check(t, "finding the SDK module", err)
	return filepath.Join(strings.TrimSpace(string(dir)), "historyarchive", "testdata", "futurenet-2025-12-10-last-100")
}

// JSON decodes a JSON file.
func JSON[T any](t testing.TB, path string) (v T) {
	t.Helper()
	raw, err := os.ReadFile(path)
	check(t, path, err)
	check(t, path, json.Unmarshal(raw, &v))
	return v
}

// Records returns the bodies of the records in a file, which may be compressed.
func Records(t testing.TB, path string) (bodies [][]byte) {
	t.Helper()
	raw, err := os.ReadFile(path)
	check(t, path, err)
	plain, err := record.Decompress(bytes.NewReader(raw))
	check(t, path, err)
	defer plain.Close()
	scanner := record.NewScanner(plain, record.MaxMetaSize)
	defer scanner.Release()
	for {
		marked, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			return bodies
		}
		check(t, path, err)
		bodies = append(bodies, bytes.Clone(marked[record.MarkSize:]))
	}
}

// Ledgers decodes a stream of LedgerCloseMeta.
func Ledgers(t testing.TB, path string) (ledgers []xdr.LedgerCloseMeta) {
	t.Helper()
	for _, body := range Records(t, path) {
		var ledger xdr.LedgerCloseMeta
		check(t, path, ledger.UnmarshalBinary(body))
		ledgers = append(ledgers, ledger)
	}
	return ledgers
}

// check is not storetest.Check, since the tests of the packages below the store use this one too.
func check(t testing.TB, subject string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", subject, err)
	}
}
