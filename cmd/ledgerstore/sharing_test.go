//go:build unix

package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/service"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

const futurenetContract = "CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB"

// holding starts a follow that waits for ledgers on its standard input.
func (o *operator) holding(flags ...string) *process {
	o.t.Helper()
	p := o.start(append([]string{"follow", "--from", "-"}, flags...)...)
	p.await("a socket", func() bool { return len(o.files("control/socket")) > 0 })
	return p
}

// shell starts a line of sh in a directory.
func (o *operator) shell(dir, line string) *process {
	o.t.Helper()
	cmd := exec.CommandContext(o.t.Context(), "sh", "-c", line)
	cmd.Dir = dir
	return o.launch(cmd)
}

// stalled starts a command and reads only the first byte of its output. It returns the rest.
func (o *operator) stalled(args ...string) (*process, io.Reader) {
	o.t.Helper()
	pipe := filepath.Join(o.t.TempDir(), "pipe")
	storetest.Check(o.t, syscall.Mkfifo(pipe, 0o600))
	p := o.shell("", "exec ledgerstore "+strings.Join(args, " ")+" > "+pipe)
	out, err := os.Open(pipe)
	storetest.Check(o.t, err)
	o.t.Cleanup(func() { _ = out.Close() })
	_, err = out.Read(make([]byte, 1))
	storetest.Check(o.t, err)
	return p, out
}

func TestCommandsGiveTheSameResultsThroughTheHolder(t *testing.T) {
	t.Parallel()
	o := importing(t, futurenetCheckpoint(t))
	lines := []string{
		"ledgerstore info | grep -v ^disk",
		"COLUMNS=60 ledgerstore scan --type trustline --limit 1200",
		"ledgerstore scan --json " + futurenetContract,
		"echo " + futurenetContract + " | ledgerstore get",
		"ledgerstore get < /dev/null",
		"ledgerstore expiring --within 30000 --contract " + futurenetContract,
		"ledgerstore expiring --within 1 --extend-to 9999999",
		"ledgerstore keep-alive --for 90d --contract " + futurenetContract,
		"ledgerstore export --type trustline --out /dev/stdout",
		"umask 077; ledgerstore export --type account --out state.gz && ls -l state.gz | cut -c-10 && gzip -dc state.gz",
		"ledgerstore export --out missing/state.xdr",
		"(ledgerstore scan --json; echo $? >&2) | head -1",
		"ledgerstore verify --json | cut -d, -f1,3-", // the holder may have finished a merge, which is one more bucket
		"ledgerstore backup --to copy && ledgerstore verify --dir copy",
		"ledgerstore publish --to=archive && find archive -type f | sort",
		"ledgerstore publish --to https://",
	}
	// Lines with a rate come only from work that happens to be slow.
	varying := regexp.MustCompile(`(?m)^time=.* perSecond=.*\n|^time=\S+ `)
	type results struct {
		status         int
		stdout, stderr string
	}
	runAll := func() (all []results) {
		dir := t.TempDir()
		for _, line := range lines {
			p := o.shell(dir, line)
			all = append(all, results{p.wait(hangLimit), p.stdout.String(), varying.ReplaceAllString(p.stderr.String(), "")})
		}
		return all
	}
	alone := runAll()
	holder := o.holding()
	for i, got := range runAll() {
		if want := alone[i]; got != want {
			t.Errorf("%s:\n got %d %.300q %q\nwant %d %.300q %q", lines[i], got.status, got.stdout, got.stderr, want.status, want.stdout, want.stderr)
		}
	}
	o.start("compact", "--compress").wantExit(0, "compressing buckets").wantOutput("bytes after")
	o.start("index", "add", "signers").wantExit(0, "building the index")
	o.start("index", "list").wantExit(0).wantOutput("signers")
	if log := holder.stderr.String(); strings.Contains(log, "buckets") {
		t.Errorf("the commands' progress is in the holder's log:\n%s", log)
	}

	compressed := o.files("buckets/*.sz")[0]
	content, err := os.ReadFile(compressed)
	storetest.Check(t, err)
	content[len(content)/2] ^= 1
	storetest.Check(t, os.WriteFile(compressed, content, 0o600))
	o.start("verify").wantExit(exitDamage, filepath.Base(compressed), "ledgerstore repair")
}

func TestSlowCallersDelayNobody(t *testing.T) {
	t.Parallel()
	o := importing(t, futurenetCheckpoint(t))
	holder := o.holding()
	interrupted, _ := o.stalled("scan", "--json")
	cutOff, rest := o.stalled("export", "--out", "-")
	interrupted.stop(syscall.SIGINT)
	interrupted.wantExit(exitFailed, "interrupted")
	o.run("compact")
	holder.stop(syscall.SIGTERM)
	holder.wantExit(0)
	_, err := io.Copy(io.Discard, rest)
	storetest.Check(t, err)
	cutOff.wantExit(exitFailed, "stopped before the command was done")
	if left := o.files("control"); len(left) > 0 {
		t.Errorf("%s is left", left)
	}
}

func TestSignalCancelsTheHoldersWork(t *testing.T) {
	t.Parallel()
	o := importing(t, futurenetCheckpoint(t))
	o.holding()
	for range 10 {
		copied := filepath.Join(t.TempDir(), "copy")
		p := o.start("backup", "--to", copied)
		p.awaitLog("copying buckets")
		if p.stop(syscall.SIGINT); p.stdout.String() != "" {
			continue // it was done first
		}
		p.wantExit(exitFailed, "interrupted; run the same command to continue")
		o.run("compact") // its turn comes after the backup's
		if _, err := os.Stat(filepath.Join(copied, "UNFINISHED")); err == nil {
			o.run("backup", "--to", copied)
			return
		}
	}
	t.Fatal("no signal stopped the backup")
}

func TestSocketIsPrivateAndOutlivesCrashesAtALongPath(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	o := newOperator(t)
	o.dir = filepath.Join(o.dir, strings.Repeat("long", 50))
	o.run("import", "--archive", stream.Archive, "--ledger", decimal(stream.Start))
	for _, ledger := range []uint32{stream.Start + 1, stream.Start + 2} {
		holder := o.shell("", "umask 0; exec ledgerstore follow --from -")
		_, err := holder.stdin.Write(metas(ledger, ledger).Framed())
		storetest.Check(t, err)
		holder.awaitLog("following")
		if got := o.info().Ledger; got != ledger {
			t.Errorf("the holder is at ledger %d, want %d", got, ledger)
		}
		folder, err := os.Stat(filepath.Join(o.dir, "control"))
		storetest.Check(t, err)
		if folder.Mode().Perm() != 0o700 {
			t.Errorf("the socket's folder has mode %v", folder.Mode())
		}
		holder.stop(syscall.SIGKILL)
		o.run("verify")
	}
}

func TestHolderThatTakesNoCommands(t *testing.T) {
	t.Parallel()
	stream, _ := generatedNetwork(t)
	o := importing(t, stream)
	s, err := store.Open(o.dir, nil)
	storetest.Check(t, err)
	defer s.Close()
	o.start("verify").wantExit(exitFailed, "is locked", "Wait for that process")

	listener, err := socket.Listen(o.dir)
	storetest.Check(t, err)
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the listener
		if w.Header().Set("Ledgerstore-Version", "v0.0.1"); r.Method != http.MethodHead {
			t.Error("another version was given a command")
		}
	}))
	o.start("verify").wantExit(exitFailed, "is ledgerstore v0.0.1", "Restart that process")
}

func TestListenTakesNoCommands(t *testing.T) {
	t.Parallel()
	stream, _ := generatedNetwork(t)
	o, target := importing(t, stream), t.TempDir()
	address := o.holding("--listen", "0").listeningAt()
	ask := func(method, path, body string) (int, []byte) {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, strings.NewReader(body))
		storetest.Check(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		storetest.Check(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		storetest.Check(t, err)
		return response.StatusCode, answer
	}
	for _, name := range []string{"compact", "backup", "publish", "verify", "index/add", "index/drop", "index/list", "publish/1", "repair", "import", "control/socket"} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			for _, prefix := range []string{"/", "/v1/"} {
				if status, _ := ask(method, prefix+name+"?to="+target, `{"to":"`+target+`"}`); status != http.StatusNotFound {
					t.Errorf("%s %s%s gives status %d", method, prefix, name, status)
				}
			}
		}
		const methodNotFound = "-32601"
		call := `{"jsonrpc":"2.0","id":1,"method":"` + name + `","params":{"to":"` + target + `"}}`
		if _, answer := ask(http.MethodPost, "/", call); !bytes.Contains(answer, []byte(methodNotFound)) {
			t.Errorf("the method %s gives %s", name, answer)
		}
	}
	if written, _ := os.ReadDir(target); len(written) > 0 {
		t.Errorf("the server wrote %v", written)
	}
}

func TestReadersShareAndKeepWritersOut(t *testing.T) {
	t.Parallel()
	o := importing(t, futurenetCheckpoint(t))
	scan, _ := o.stalled("scan", "--json")
	server := o.start("serve", "--listen", "0")
	server.listeningAt()
	o.run("get", futurenetContract)
	scan.stop(syscall.SIGKILL)
	for _, args := range [][]string{{"compact"}, {"follow", "--from", "-"}} {
		o.start(args...).wantExit(exitFailed, "locked: another process has it open for reading")
	}
	run := o.start("run", "--from", "-")
	run.awaitLog("waiting for the commands that are reading the store")
	server.stop(syscall.SIGTERM)
	run.awaitLog("the store is open")
	o.run("compact")
}

func TestCommandsWorkBesideANode(t *testing.T) {
	t.Parallel()
	stream, _ := generatedNetwork(t)
	o := importing(t, stream)
	s, err := store.Open(o.dir, nil)
	storetest.Check(t, err)
	defer s.Close()
	v, err := service.Start(s, service.Options{})
	storetest.Check(t, err)
	defer v.Close()
	ledger, err := s.Begin(s.Sequence() + 1)
	storetest.Check(t, err)
	sealed, err := s.Seal(t.Context(), ledger, ledger.Protocol())
	storetest.Check(t, err)
	storetest.Check(t, sealed.Commit(sealed.Header()))

	if got := o.info().Ledger; got != s.Sequence() {
		t.Errorf("info gives ledger %d, and the node is at %d", got, s.Sequence())
	}
	for _, args := range [][]string{{"scan"}, {"verify"}, {"backup", "--to", t.TempDir()}, {"publish", "--to", t.TempDir()}, {"compact", "--compress"}} {
		o.run(args...)
	}
	if plain := o.files("buckets/*.xdr"); len(plain) > 0 {
		t.Errorf("the service keeps %s on disk", plain)
	}
}
