//go:build integration

package xdrjson_test

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// A sample is a value and the JSON to compare with Rust's.
type sample struct {
	source string
	value  encoding.BinaryMarshaler
	json   string
}

func encoded[T encoding.BinaryMarshaler](source string, encode func(T) (json.RawMessage, error), value T) sample {
	return sample{source, value, string(must(encode(value)))}
}

func exampleSamples[T encoding.BinaryMarshaler](examples []example[T]) (samples []sample) {
	for _, e := range examples {
		samples = append(samples, sample{"example", e.value, e.want})
	}
	return samples
}

func TestMatchesRust(t *testing.T) {
	samples := randomSamples()
	samples = append(samples, assetCodeSamples()...)
	samples = append(samples, futurenetSamples(t)...)
	samples = append(samples, exampleSamples(dataExamples)...)
	samples = append(samples, exampleSamples(extExamples)...)
	samples = append(samples, exampleSamples(keyExamples)...)

	counts, compared := map[string]int{}, coverage{}
	for i, want := range askRust(t, samples) {
		s := samples[i]
		switch {
		case s.json == want:
			counts[s.source+" "+reflect.TypeOf(s.value).Name()]++
			compared.add(reflect.ValueOf(s.value))
		case strings.HasPrefix(want, "refused: ") && usesProtocol28(s.json):
			counts["not compared: protocol 28"]++
		default:
			t.Fatalf("%s sample %d, %T\n got %s\nwant %s", s.source, i, s.value, s.json, want)
		}
	}
	t.Log(counts)
	for _, name := range compared.missing() {
		if name != "ScVal 22" && name != "ContractExecutable 2" { // the arms of protocol 28
			t.Errorf("never compared: %s", name)
		}
	}
	for _, source := range []string{"random LedgerEntry", "random LedgerKey", "futurenet LedgerEntry", "futurenet LedgerKey"} {
		if counts[source] == 0 {
			t.Errorf("never compared: %s", source)
		}
	}
}

func usesProtocol28(json string) bool {
	return strings.Contains(json, `{"executable_tag":`) || strings.Contains(json, `{"external_ref":`)
}

// askRust returns the npm package's answer to each sample.
func askRust(t *testing.T, samples []sample) []string {
	t.Helper()
	var questions strings.Builder
	for _, s := range samples {
		fmt.Fprintln(&questions, reflect.TypeOf(s.value).Name(), base64.StdEncoding.EncodeToString(must(s.value.MarshalBinary())))
	}
	answers := strings.Split(run(t, questions.String(), "node", "testdata/decode.mjs"), "\n")
	if len(answers) != len(samples) {
		t.Fatalf("node gave %d answers to %d samples", len(answers), len(samples))
	}
	return answers
}

func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v; `make test-integration` sets up the tools", cmd, err)
	}
	return strings.TrimSpace(string(out))
}

// futurenetSamples returns every entry and key in the buckets of the SDK's test archive.
func futurenetSamples(t *testing.T) (samples []sample) {
	t.Helper()
	sdk := run(t, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/stellar/go-stellar-sdk")
	archive := filepath.Join(sdk, "historyarchive/testdata/futurenet-2025-12-10-last-100")
	for _, path := range must(filepath.Glob(filepath.Join(archive, "bucket/*/*/*/*.xdr.gz"))) {
		entries, keys := readBucket(t, path)
		for _, entry := range entries {
			samples = append(samples, encoded("futurenet", entryJSON, entry))
			keys = append(keys, must(entry.LedgerKey()))
		}
		for _, key := range keys {
			samples = append(samples, encoded("futurenet", keyJSON, key))
		}
	}
	return samples
}

// readBucket reads a bucket of either list: the hot archive's records have the
// same layouts, and the same discriminants, as live and dead ones.
func readBucket(t *testing.T, path string) (entries []xdr.LedgerEntry, tombstones []xdr.LedgerKey) {
	t.Helper()
	stream := must(xdr.NewGzStream(must(os.Open(path))))
	defer stream.Close()
	for {
		var record xdr.BucketEntry
		switch err := stream.ReadOne(&record); {
		case errors.Is(err, io.EOF):
			return entries, tombstones
		case err != nil:
			t.Fatalf("%s: %v", path, err)
		case record.LiveEntry != nil:
			entries = append(entries, *record.LiveEntry)
		case record.DeadEntry != nil:
			tombstones = append(tombstones, *record.DeadEntry)
		}
	}
}
