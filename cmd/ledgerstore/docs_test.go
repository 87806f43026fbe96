package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var (
	fence   = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	link    = regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	address = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
)

// TestDocs runs each page's sh blocks in a directory of its own, with the store that import.md's leave behind, and
// compares a text block with the output before it, at 100 columns. A console block needs the outside world, so only its
// flags are checked.
func TestDocs(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and shorter tests start the same goroutines")
	}
	root := filepath.Join("..", "..")
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	first, imported := filepath.Join(root, "docs", "import.md"), newDocReader(t)
	imported.read(first)
	for _, page := range append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md")) {
		if page != first {
			t.Run(filepath.Base(page), func(t *testing.T) {
				reader := newDocReader(t)
				reader.restore(imported.operator)
				reader.read(page)
			})
		}
	}
}

type docReader struct {
	*operator
	server string
	output string
}

func newDocReader(t *testing.T) *docReader {
	o := newOperator(t, "FUTURENET="+vectors.Futurenet(t))
	o.dir = filepath.Join(t.TempDir(), "ledgerstore-data") // the default, which is all that a reader has
	return &docReader{operator: o}
}

func (r *docReader) read(page string) {
	text, err := os.ReadFile(page)
	storetest.Check(r.t, err)
	for _, target := range link.FindAllStringSubmatch(string(text), -1) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(page), target[1])); err != nil {
			r.t.Errorf("broken link: %v", err)
		}
	}
	for _, block := range fence.FindAllStringSubmatch(string(text), -1) {
		r.follow(block[1], block[2])
	}
}

func (r *docReader) follow(kind, block string) {
	for line := range strings.Lines(block) {
		switch kind {
		case "sh":
			r.shell(strings.TrimSpace(line))
		case "console":
			checkUsage(r.t, line)
		case "text":
			if !strings.Contains(r.output, strings.TrimSpace(line)) {
				r.t.Errorf("the page shows %q, but the output is\n%s", line, r.output)
			}
		}
	}
}

func (r *docReader) shell(line string) {
	if checkUsage(r.t, line); strings.HasPrefix(line, "ledgerstore serve") {
		serving := r.start("serve", "--listen", "0")
		serving.awaitLog("http://")
		r.server = address.FindString(serving.stderr.String())
		return
	}
	if _, err := exec.LookPath("curl"); err != nil && strings.HasPrefix(line, "curl") {
		r.t.Logf("curl is not installed, so this is not run: %s", line)
		return
	}
	line = strings.Replace(address.ReplaceAllString(line, r.server), "curl ", "curl --fail --noproxy '*' ", 1)
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env = filepath.Dir(r.dir), slices.Concat(os.Environ(), r.env, []string{"LEDGERSTORE_DIR=", "COLUMNS=100"})
	output, err := cmd.CombinedOutput()
	if r.output = string(output); err != nil {
		r.t.Errorf("%s: %v\n%s", line, err, output)
	}
}
