package trust_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/keypair"
	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/text/encoding/unicode"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

type expected struct {
	PubnetHeaders struct {
		File    string
		Ledgers []struct {
			Ledger, ConfirmedLedger    uint32
			Hash, Signer, Organisation string
		}
	}
	EmptySet    struct{ File, Passphrase, Signer string }
	SignedBytes []struct {
		Ledger uint32
		Hex    string
	}
}

func expectations(t *testing.T) expected {
	return vectors.JSON[expected](t, vectors.Path(t, "trust", "expect.json"))
}

func parse(t *testing.T, raw []byte) (rawxdr.Header, meta.Digests) {
	var ledger meta.Ledger
	storetest.Check(t, ledger.Parse(raw))
	return ledger.Header, ledger.Digests(raw)
}

func TestRealHeadersOfThePublicNetwork(t *testing.T) {
	want, list := expectations(t).PubnetHeaders, trust.Choice{}.For(network.PublicNetworkPassphrase)
	metas := vectors.Records(t, vectors.Graft(t).File)
	var state trust.State
	var claims []*trust.Claim
	for i, raw := range vectors.Records(t, vectors.Path(t, "trust", want.File)) {
		header, err := rawxdr.ParseHeader(raw)
		storetest.Check(t, err)
		_, digests := parse(t, metas[i])
		claim, ledger := trust.Examine(network.PublicNetworkPassphrase, header, digests), want.Ledgers[i]
		storetest.Check(t, errors.Join(claim.CheckSet(), claim.CheckResults(), claim.CheckParent(list, header.Header.PreviousLedgerHash)))
		claims, state = append(claims, claim), state.Counting(list, math.MaxUint32, claim)
		if together := (trust.State{}).Counting(list, math.MaxUint32, claims...); state.Confirmed != ledger.ConfirmedLedger || together.Confirmed != state.Confirmed {
			t.Errorf("after ledger %d, ledger %d is confirmed, or %d all at once; want %d", ledger.Ledger, state.Confirmed, together.Confirmed, ledger.ConfirmedLedger)
		}
		organisation := ""
		for _, v := range list.Validators {
			if v.Key.String() == ledger.Signer {
				organisation = v.Organisation
			}
		}
		newest := state.Signers[0]
		if header.Hash.HexString() != ledger.Hash || newest.Key.String() != ledger.Signer || newest.Vouches != (organisation != "") ||
			organisation != strings.TrimPrefix(ledger.Organisation, "satoshipay.io") {
			t.Errorf("ledger %d has hash %x and the signer %+v of %q, want %+v", ledger.Ledger, header.Hash, newest, organisation, ledger)
		}
	}
	if len(claims) != len(want.Ledgers) || len(list.Validators) != 21 {
		t.Errorf("read %d headers with %d keys", len(claims), len(list.Validators))
	}
}

func TestADroppedSetNeitherVouchesNorContradicts(t *testing.T) {
	want := expectations(t).EmptySet
	header, digests := parse(t, vectors.Records(t, vectors.Path(t, "trust", want.File))[0])
	list, err := trust.ReadList(strings.NewReader(fmt.Sprintf("%s[[VALIDATORS]]\nHOME_DOMAIN='a'\nPUBLIC_KEY='%s'", signers.Config(1), want.Signer)))
	storetest.Check(t, err)
	claim := trust.Examine(want.Passphrase, header, digests)
	storetest.Check(t, errors.Join(claim.CheckParent(list, xdr.Hash{1}), claim.CheckSet(), claim.CheckResults()))
	if state := (trust.State{}).Counting(list, math.MaxUint32, claim); !trust.IsSigned(want.Passphrase, header) || claim.Holds() || len(state.Signers) > 0 {
		t.Errorf("it is signed: %v, and gives %+v", trust.IsSigned(want.Passphrase, header), state)
	}
}

func TestTheSignedBytesOfRealHeaders(t *testing.T) {
	text, err := os.ReadFile(vectors.Path(t, "recent", "values.jsonl"))
	storetest.Check(t, err)
	headers := map[uint32]rawxdr.Header{}
	for line := range bytes.Lines(text) {
		var value struct{ Kind, XDR string }
		storetest.Check(t, json.Unmarshal(line, &value))
		if raw, _ := base64.StdEncoding.DecodeString(value.XDR); value.Kind == "LedgerHeader" {
			header, err := rawxdr.HashHeader(raw)
			storetest.Check(t, err)
			headers[header.Ledger()] = header
		}
	}
	for _, want := range expectations(t).SignedBytes {
		header := headers[want.Ledger]
		message, _ := hex.DecodeString(want.Hex)
		signature := header.Header.ScpValue.Ext.LcValueSignature
		if !ed25519.Verify(signature.NodeId.Ed25519[:], message, signature.Signature) || !trust.IsSigned(network.TestNetworkPassphrase, header) {
			t.Errorf("ledger %d is not signed over the expected bytes", want.Ledger)
		}
		if trust.IsSigned(network.PublicNetworkPassphrase, header) {
			t.Errorf("ledger %d passes for the public network's", want.Ledger)
		}
	}
}

// stellar-core's own tests have the sets of every version of the meta, those from before protocol 20 included.
func TestDigestsAreThoseInStellarCoresHeaders(t *testing.T) {
	streams, _ := vectors.CoreStreams(t)
	versions := map[byte]int{}
	for _, stream := range streams {
		for _, raw := range vectors.Records(t, stream.File) {
			header, digests := parse(t, raw)
			claim := trust.Examine("", header, digests)
			if err := errors.Join(claim.CheckSet(), claim.CheckResults()); err != nil || digests.Parent != header.Header.PreviousLedgerHash {
				t.Fatalf("%s names the parent %x: %v", stream.Name, digests.Parent, err)
			}
			versions[raw[3]]++
		}
	}
	if len(versions) < 2 {
		t.Errorf("the metas have only these versions: %v", versions)
	}
}

// An archive's transaction files leave out the empty sets, so these come from the recording of the same ledgers.
func TestAnArchivesLaterLedgersConfirmItsCheckpoints(t *testing.T) {
	const passphrase = network.FutureNetworkPassphrase
	metas := vectors.Records(t, vectors.FuturenetStream(t).File)
	files, err := filepath.Glob(filepath.Join(vectors.Futurenet(t), "ledger/*/*/*/*.xdr.gz"))
	storetest.Check(t, err)
	var state trust.State
	for _, file := range files[1:] {
		for _, raw := range vectors.Records(t, file) {
			header, err := rawxdr.ParseHeader(raw)
			storetest.Check(t, err)
			_, digests := parse(t, metas[header.Ledger()-247360])
			state = state.Counting(trust.Choice{}.For(passphrase), math.MaxUint32, trust.Examine(passphrase, header, digests))
		}
	}
	if state.Confirmed < 247423 || state.Confirmed >= 247487 {
		t.Errorf("ledger %d is confirmed", state.Confirmed)
	}
}

func TestAConfigurationAsOperatorsSaveIt(t *testing.T) {
	seed := keypair.Root("a node").Seed()
	config := fmt.Sprintf("# our node\nNODE_SEED=\"%s self\"\nKNOWN_PEERS=[\n\"a:1\",\n]\n[[HOME_DOMAINS]]\nHOME_DOMAIN=\"x\"\n%s[HISTORY.local]\nget=\"cp {0} {1}\"\n",
		seed, bytes.ReplaceAll(signers.Config(12), []byte("HOME"), []byte("NAME=\"Boötes\" # a star\n  HOME")))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(config)
	storetest.Check(t, err)
	for _, text := range []string{config, "\ufeff" + strings.ReplaceAll(config, "\n", "\r\n"), utf16, strings.Replace(config, "org0", "ORG0", 1)} {
		if list, err := trust.ReadList(strings.NewReader(text)); err != nil || len(list.Validators) != 12 || list.Needed != 4 {
			t.Errorf("got %+v and %v from %q", list, err, text)
		}
	}
	first := signers.ID(0).Address()
	for cause, text := range map[string]string{
		"table 1: it has no HOME_DOMAIN":   strings.Replace(config, `HOME_DOMAIN = "org0.example"`, "", 1),
		"table 1: it has no PUBLIC_KEY":    strings.Replace(config, "PUBLIC_KEY", "KEY", 1),
		"table 1: its PUBLIC_KEY is wrong": strings.Replace(config, first, seed, 1),
		"listed twice":                     strings.Replace(config, signers.ID(5).Address(), first, 1),
		"line 2":                           strings.Replace(config, `="`+seed, "="+seed, 1),
		"it has 1 [[VALIDATORS]]":          string(signers.Config(1)),
		"it has 0 [[VALIDATORS]]":          "",
		"larger than":                      strings.Repeat("#\n", 1<<20),
		"not a stellar-core":               "a=" + strings.Repeat("[", 200_000),
	} {
		if _, err := trust.ReadList(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), seed[:10]) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
