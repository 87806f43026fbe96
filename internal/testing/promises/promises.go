// Package promises lets a test hold an interface to a recorded list of its features, one a line, as Go's own api
// files do. A change that could break a user alters or removes a line.
package promises

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "add new features to the lists of promises")

// Check fails the test if a recorded feature is gone or a new one is not recorded. Recording never removes a line.
func Check(t *testing.T, file string, features []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(features, line) {
			t.Errorf("incompatible change: users rely on\n\t%s", line)
		}
	}
	if *record && !t.Failed() {
		if err := os.WriteFile(file, []byte(strings.Join(slices.Sorted(slices.Values(features)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range features {
		if !slices.Contains(promised, line) {
			t.Errorf("new feature: if it is meant to last for good, run `make api-record`\n\t%s", line)
		}
	}
}
