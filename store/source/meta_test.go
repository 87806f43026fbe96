package source

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/network"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

// Offsets in a meta of testenv.EmptyMetas.
const protocolAt, valueArmAt = 36, 116

func withWord(meta []byte, offset int, word uint32) []byte {
	meta = bytes.Clone(meta)
	binary.BigEndian.PutUint32(meta[offset:], word)
	return meta
}

func TestSourcesCarryProtocol30(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 5)
	for i, meta := range metas {
		// The header's arm 3: a time in milliseconds, a key, and an empty signature.
		meta = withWord(withWord(meta, protocolAt, 30), valueArmAt, 3)
		metas[i] = slices.Insert(meta, valueArmAt+4, make([]byte, 8+36+4)...)
	}
	lake := newLake(t, 2, 1)
	lake.Write(t, metas)
	follow(t, lake.Location, 3, quick()).want(metas[1:])
	follow(t, testenv.StartRPC(t, passphrase, metas).URL, 3, quick()).want(metas[1:])
	fromStdin(t, bytes.NewReader(marked(metas))).want(metas)
	fromStdin(t, bytes.NewReader(metas[0])).want(metas[:1])
}

func TestUnknownXDRIsNotCalledDamage(t *testing.T) {
	metas := testenv.EmptyMetas(t, 4, 7)
	later := withWord(metas[2], protocolAt, protocol.Latest+1)
	for name, unknown := range map[string][]byte{
		fmt.Sprintf("ledger 6, at protocol %d,", protocol.Latest+1): withWord(later, valueArmAt, 99),
		"ledger 6 has": withWord(later, 0, uint32(len(metaType.Shape().Arms))),
	} {
		lake := newLake(t, 4, 1)
		lake.Write(t, nil)
		lake.Put(t, lake.Name(4), testenv.Zstd(t, testenv.Batch(4, 7, [][]byte{metas[0], metas[1], unknown, metas[3]})))
		f := follow(t, lake.Location, 5, quick())
		f.want(metas[1:2])
		_, err, _ := f.next()
		if wantError(t, err, name, "upgrade"); !errors.Is(err, fault.ErrUnsupported) || strings.Contains(err.Error(), "damaged") || f.log.count("WARN") > 0 {
			t.Errorf("got %v", err)
		}

		// The other sources know where a ledger ends, so they leave it to the store.
		mux := http.NewServeMux()
		mux.HandleFunc("POST /", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"result": {"passphrase": %q, "ledgers": [{"sequence": 6, "metadataXdr": %q}]}}`, passphrase, base64.StdEncoding.EncodeToString(unknown))
		})
		follow(t, serve(t, mux), 6, quick()).want([][]byte{unknown})
		fromStdin(t, bytes.NewReader(marked([][]byte{unknown}))).want([][]byte{unknown})
		fromStdin(t, bytes.NewReader(unknown)).want([][]byte{unknown})
	}
}

func TestStreamOfAnotherNetwork(t *testing.T) {
	const ledger = 247487
	headers := vectors.Records(t, filepath.Join(vectors.Futurenet(t), archive.HeadersPath(ledger)))
	metas := [][]byte{slices.Concat(make([]byte, wordSize), headers[len(headers)-1])} // only a meta's start is looked at
	open := func(passphrase string, from uint32) *follower {
		o := quick()
		o.Passphrase, o.Stdin = passphrase, bytes.NewReader(marked(metas))
		return follow(t, "-", from, o)
	}
	open(network.FutureNetworkPassphrase, 64).wantGone(64, ledger, ledger)
	open(network.TestNetworkPassphrase, 64).wantError(network.FutureNetworkPassphrase, network.TestNetworkPassphrase)
	behind := open(network.TestNetworkPassphrase, ledger+100)
	if behind.want(metas); behind.log.count("another network") != 1 {
		t.Error("there is no warning")
	}
}

func TestRecentHeadersNameTheirNetwork(t *testing.T) {
	values, err := os.ReadFile(vectors.Path(t, "recent", "values.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	passphrases := map[string]string{"pubnet": network.PublicNetworkPassphrase, "testnet": network.TestNetworkPassphrase}
	for line := range bytes.Lines(values) {
		var value struct {
			Kind, Network string
			XDR           []byte
		}
		if err := json.Unmarshal(line, &value); err != nil {
			t.Fatal(err)
		}
		if value.Kind != "LedgerHeader" {
			continue
		}
		if header, err := rawxdr.HashHeader(value.XDR); err != nil || networkOf(header) != passphrases[value.Network] {
			t.Errorf("ledger %d of %s: got %q, %v", header.Ledger(), value.Network, networkOf(header), err)
		}
	}
}
