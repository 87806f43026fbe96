package secret

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/strkey"
)

func TestHideFindsSeedsAndLeavesAddresses(t *testing.T) {
	random, raw := rand.NewChaCha8([32]byte{}), make([]byte, 32)
	for range 200 {
		_, _ = random.Read(raw)
		seed := strkey.MustEncode(strkey.VersionByteSeed, raw)
		for _, text := range []string{
			seed, "open /data/" + seed + "/LOCK", "-" + seed, "key" + seed + "x", strings.ToLower(seed), url.QueryEscape("k=" + seed),
			fmt.Sprintf("%q", "\n"+seed), fmt.Sprintf("%.40q", seed), seed[:5] + "0" + seed[6:],
		} {
			if got := Hide(text); strings.Contains(strings.ToUpper(got), seed[10:30]) || !strings.Contains(got, placeholder) {
				t.Fatalf("%s became %s", text, got)
			}
		}
		public := fmt.Sprintf("%s %s %x", strkey.MustEncode(strkey.VersionByteAccountID, raw), strkey.MustEncode(strkey.VersionByteContract, raw), raw)
		if got := Hide(public); got != public || Contains(public) {
			t.Fatalf("%s became %s", public, got)
		}
	}
}
