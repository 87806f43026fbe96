package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

// TestMain puts the test binary on PATH as ledgerstore.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ledgerstore": main}) }

// TestScripts runs testdata/script. Each script has these variables:
//
//	$FUTURENET  the archive in the SDK module
//	$STREAM     ledgers 2 to 507 of a generated network
//	$ARCHIVE    that network's archive, with the state at ledger 1 and at each checkpoint
//	$FORK       an archive with another ledger 1 of the same network
//	$VECTORS    the recorded ledgers, for a script that starts with `[!vectors] skip`
func TestScripts(t *testing.T) {
	generated, _ := generatedNetwork(t)
	fork, vectorsDir := chaintest.Generate(t, chaintest.Plan{Seed: 1}).Write(t), vectors.Root(t)
	variables := append(testenv.NoCloud(t), quickRaceExit,
		"FUTURENET="+vectors.Futurenet(t), "STREAM="+generated.File, "ARCHIVE="+generated.Archive, "FORK="+fork.Archive, "VECTORS="+vectorsDir)
	testscript.RunT(quietT{t}, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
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
