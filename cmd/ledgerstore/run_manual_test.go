//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// manualBlock returns the block of a kind from the page on run.
func manualBlock(t *testing.T, kind string) string {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "running.md"))
	storetest.Check(t, err)
	for _, block := range fence.FindAllStringSubmatch(string(page), -1) {
		if block[1] == kind {
			return block[2]
		}
	}
	t.Fatalf("the page has no %s block", kind)
	return ""
}

func TestTheManualsUnitPassesSystemdAnalyze(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("systemd-analyze is not installed; it is in Debian's systemd package")
	}
	program, err := exec.LookPath("ledgerstore")
	storetest.Check(t, err)
	// The program must exist. Most faults are only warnings, so any output fails the test.
	unit := strings.ReplaceAll(manualBlock(t, "ini"), "/usr/local/bin/ledgerstore", program)
	verify := func(unit string) (string, error) {
		path := filepath.Join(t.TempDir(), "ledgerstore.service")
		storetest.Check(t, os.WriteFile(path, []byte(unit), 0o600))
		output, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", "--recursive-errors=no", path).CombinedOutput()
		return string(output), err
	}
	if output, err := verify(unit); err != nil || output != "" {
		t.Errorf("%v\n%s", err, output)
	}
	if output, _ := verify(strings.Replace(unit, "RestartSec", "RestartPause", 1)); !strings.Contains(output, "RestartPause") {
		t.Errorf("a misspelt setting went unnoticed: %q", output)
	}

	run, _, _ := newRoot().Find([]string{"run"})
	known := map[string]bool{}
	for _, flags := range []*pflag.FlagSet{run.LocalFlags(), run.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) { known[variableOf(run, flag.Name)] = true })
	}
	for _, variable := range regexp.MustCompile(`LEDGERSTORE_\w+`).FindAllString(unit, -1) {
		if !known[variable] {
			t.Errorf("run has no flag for %s", variable)
		}
	}
}

func TestTheManualsAlertsNameRealMetrics(t *testing.T) {
	record, err := os.ReadFile(filepath.Join("..", "..", "store", "server", "testdata", "interface.txt"))
	storetest.Check(t, err)
	names := regexp.MustCompile(`ledgerstore_\w+`).FindAllString(manualBlock(t, "yaml"), -1)
	if len(names) == 0 {
		t.Fatal("the rules name no metric")
	}
	record = append(record, "metric ledgerstore_disk_free_bytes "...) // the recorded store is in memory, and has none
	for _, name := range names {
		if !strings.Contains(string(record), "metric "+name+" ") {
			t.Errorf("there is no metric %s", name)
		}
	}
}
