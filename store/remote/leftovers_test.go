package remote_test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

const stuckRootVar = "TEST_STUCK_WRITER_ROOT"

// startStuckWriter starts a process that stops in the middle of a Put, and runs this test again to do so.
func startStuckWriter(t *testing.T, root string) *exec.Cmd {
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), stuckRootVar+"="+root)
	_, inErr := writer.StdinPipe()
	out, outErr := writer.StdoutPipe()
	if err := writer.Start(); err != nil || inErr != nil || outErr != nil {
		t.Fatal(err, inErr, outErr)
	}
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "stuck\n" {
		t.Fatalf("the writer said %q: %v", line, err)
	}
	return writer
}

func filesUnder(t *testing.T, root string) (names []string) {
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestKilledWritersLeftoversAreRemoved(t *testing.T) {
	if root := os.Getenv(stuckRootVar); root != "" {
		t.Fatal(open(t, root, quick).Put(t.Context(), "bucket/aa/bb/never", func(w io.Writer) error {
			_, _ = w.Write(noise(1 << 20))
			fmt.Println("stuck")
			_, _ = io.Copy(io.Discard, os.Stdin)
			return io.ErrUnexpectedEOF
		}))
	}
	root := filepath.Join(t.TempDir(), "odd [name]")
	put := func(name string) {
		if err := open(t, root, quick).Put(t.Context(), name, writing(nil, nil)); err != nil {
			t.Fatal(err)
		}
	}
	writer := startStuckWriter(t, root)
	put("bucket/.tmp-mine")
	if names := filesUnder(t, root); len(names) != 2 {
		t.Errorf("the file of a writer that is at work was removed: %q", names)
	}

	_ = writer.Process.Kill()
	_ = writer.Wait()
	put("ledger/other") // the next checkpoint need not have the same files
	if names := filesUnder(t, root); !slices.Equal(names, []string{"bucket/.tmp-mine", "ledger/other"}) {
		t.Errorf("the archive holds %q", names)
	}
}
