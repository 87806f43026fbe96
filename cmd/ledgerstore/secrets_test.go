package main

import (
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/strkey"
)

func TestNoMessageRepeatsASecretSeed(t *testing.T) {
	t.Parallel()
	seed := strkey.MustEncode(strkey.VersionByteSeed, []byte("a made-up seed, for this test.  "))
	for _, pasted := range []string{seed, seed[:len(seed)-1]} {
		for _, line := range []string{
			"SEED", "-SEED", "--SEED", "help SEED", "get SEED", "scan SEED", "scan --account SEED", "scan --contract=SEED", "scan --cursor SEED",
			"scan --type SEED", "expiring --within 1 --contract SEED", "info --dir SEED", "info --memory SEED", "bucket stat SEED",
		} {
			p := newOperator(t).start(strings.Fields(strings.ReplaceAll(line, "SEED", pasted))...)
			if p.wait(hangLimit); strings.Contains(p.stdout.String()+p.stderr.String(), seed[10:30]) {
				p.fatalf("the seed is repeated")
			}
		}
	}
	newOperator(t).start("backup", "--to", seed).wantExit(exitUsage, "secret key")

	var log transcript
	if newApp(nil, &log, &log).log.Warn("cannot read", "path", "/data/"+seed); strings.Contains(log.String(), seed[10:30]) {
		t.Errorf("the log has %q", &log)
	}
}
