package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"text/tabwriter"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A result is what a command prints: itself as JSON, or its text for people. Its JSON fields are a promise to users.
type result interface {
	// text writes lines in which tabs separate columns.
	text(w io.Writer)
}

func (a *app) print(r result) error {
	a.progress.finish()
	if a.json {
		return newJSONEncoder(a.stdout).Encode(r)
	}
	columns := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	r.text(columns)
	return columns.Flush()
}

func newJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// output checks the path that an --out flag gives, and returns "-" if it is standard output by another name.
func (a *app) output(path string) (string, error) {
	if a.isStdout(path) {
		return "-", nil
	}
	if path == "" || path == "-" {
		return path, nil
	}
	return path, cmp.Or(checkLocal("--out", path), a.checkOutside("--out", path))
}

// checkOutside refuses an output inside any store.
func (a *app) checkOutside(flag, path string) error {
	if err := storedir.CheckOutside(vfs.Default, path, a.dir); err != nil {
		return usagef("%s: %v", flag, err)
	}
	return nil
}

// checkArchiveOutside is checkOutside for the folders of an archive, if it is on this machine.
func (a *app) checkArchiveOutside(flag, location string) error {
	root, err := transfer.ParseLocation(location)
	if err != nil || root.Scheme != "" {
		return nil // opening it names a malformed one
	}
	err = a.checkOutside(flag, root.Path)
	for _, folder := range archive.Folders {
		err = cmp.Or(err, a.checkOutside(flag, filepath.Join(root.Path, folder)))
	}
	return err
}

func (a *app) isStdout(path string) bool {
	stdout, isFile := a.stdout.(*os.File)
	if !isFile || path == os.DevNull {
		return false
	}
	open, _ := stdout.Stat()
	named, err := os.Stat(path)
	return err == nil && os.SameFile(named, open)
}

// writeFile writes the file that an --out flag names, whole or not at all, and durably. "-" is standard output.
func (a *app) writeFile(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(a.stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// A pipe or a device must be written to, not replaced.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		err = write(file)
		return cmp.Or(err, file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp := path + disk.TempSuffix
	partialOutput.Store(&temp)
	defer partialOutput.Store(nil)
	err := disk.Replace(vfs.Default, path, write)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temp {
		failed.Path = path // the name that the user knows
	}
	return err
}

// writeBehind passes what write produces to out on a second goroutine, so that the two work at the same time.
func writeBehind(out io.Writer, write func(io.Writer) error) error {
	from, to := io.Pipe()
	var writing errgroup.Group
	writing.Go(func() error {
		_, err := io.CopyBuffer(out, from, make([]byte, 1<<20))
		from.CloseWithError(err)
		return err
	})
	err := cmp.Or(write(to), to.Close())
	return cmp.Or(writing.Wait(), err)
}

// partialOutput is the temporary file that writeFile is filling, for an exit that cannot wait for it.
var partialOutput atomic.Pointer[string]

func removePartialOutput() {
	if path := partialOutput.Load(); path != nil {
		_ = os.Remove(*path)
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func count(n int64, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return humanize.Comma(n) + " " + plural
}

// printable escapes text from a ledger or an archive, which strangers have written.
func printable(text string) string { return table.Printable(text) }

// width returns the number of columns that results must fit: $COLUMNS, or the terminal's, or 0 for any number.
func (a *app) width() int {
	const narrowest = 20
	columns, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	if file, isFile := a.stdout.(*os.File); isFile && columns <= 0 {
		columns, _, _ = term.GetSize(int(file.Fd()))
	}
	if columns <= 0 {
		return 0
	}
	return max(columns, narrowest)
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(strings.ReplaceAll(line, "\t", "  ")) // cobra indents its suggestions with tabs
	}
	return strings.Join(lines, "\n")
}
