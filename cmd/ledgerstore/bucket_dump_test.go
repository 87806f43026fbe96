package main

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

func TestDumpTellsAnUnknownArmFromDamage(t *testing.T) {
	sound := sample.XDR(xdr.BucketEntry{LiveEntry: new(sample.Account(1, 1))})
	withArmAt := func(offset int) []byte {
		body := append([]byte{}, sound...)
		binary.BigEndian.PutUint32(body[offset:], 99)
		return body
	}
	for name, c := range map[string]struct {
		body   []byte
		status int
	}{
		"the record's type":     {withArmAt(0), exitFailed},
		"the entry's type":      {withArmAt(8), exitFailed},
		"the entry's extension": {withArmAt(len(sound) - 4), exitFailed},
		"a cut entry":           {sound[:len(sound)-4], exitDamage},
	} {
		path := filepath.Join(t.TempDir(), "bucket.xdr")
		if err := os.WriteFile(path, record.Append(nil, c.body), 0o600); err != nil {
			t.Fatal(err)
		}
		output, err := exec.CommandContext(t.Context(), "ledgerstore", "bucket", "dump", path).CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != c.status {
			t.Errorf("%s: got %v, want status %d: %s", name, err, c.status, output)
		}
	}
}
