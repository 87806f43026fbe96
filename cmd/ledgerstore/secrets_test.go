package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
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

func TestNoMessageRepeatsAKeyInAURL(t *testing.T) {
	t.Parallel()
	quoting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		fmt.Fprintf(w, `{"error":{"code":-32600,"message":"bad key %s %s"}}`, user, r.URL)
	}))
	defer quoting.Close()
	stream, _ := generatedNetwork(t)
	o, host := importing(t, stream), strings.TrimPrefix(quoting.URL, "http://")
	for location, lines := range map[string][]string{
		"http://s3cr3t1@" + host + "/v1/s3cr3t2?key=s3cr3t3": {
			"follow --from URL", "follow --from - --corrections URL", "import --dir " + t.TempDir() + " --archive URL", "publish --to URL",
			"info --server URL", "follow URL", "follow --until URL", "bucket stat URL",
		},
		host + "/s3cr3t":                 {"follow --from URL", "info --server URL"},
		"http://" + host + "/s3cr3t/%zz": {"follow --from URL", "info --server URL"},
	} {
		for _, line := range lines {
			p := o.start(strings.Fields(strings.ReplaceAll(line, "URL", location))...)
			if p.wait(hangLimit); strings.Contains(p.stdout.String()+p.stderr.String(), "s3cr3t") {
				p.fatalf("the key is repeated")
			}
		}
	}
}
