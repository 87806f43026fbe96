package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

// TestMain puts the test binary on PATH as ledgerstore.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ledgerstore": main}) }

// TestScripts runs testdata/script. A script has $FUTURENET, the archive in the SDK module.
// One that reads $VECTORS starts with `[!vectors] skip 'needs ../shared/vectors'`.
func TestScripts(t *testing.T) {
	futurenet, noCloud := vectors.Futurenet(t), testenv.NoCloud(t)
	vectorsDir := vectors.Path(unskippable{t})
	if _, err := os.Stat(vectorsDir); err != nil {
		vectorsDir = ""
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, noCloud...), "FUTURENET="+futurenet, "VECTORS="+vectorsDir, quickRaceExit)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "vectors" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return vectorsDir != "", nil
		},
		Cmds: scriptCommands(t),
	})
}

// unskippable leaves skipping to the scripts that need the vectors. In CI their absence still fails the test.
type unskippable struct{ testing.TB }

func (unskippable) Skip(...any) {}

// quickRaceExit stops the race detector from sleeping a second at the end of each command.
const quickRaceExit = "GORACE=atexit_sleep_ms=0"

// exits is `exits STATUS PROGRAM [ARG...]`: an exec that must end with exactly that status.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARG...]")
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
