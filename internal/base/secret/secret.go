// Package secret keeps Stellar secret seeds and providers' keys out of messages. People paste a seed where an address belongs, and errors
// quote their input, so each place where messages leave the program passes them through Hide.
package secret

import (
	"regexp"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"
)

const (
	seedLength  = 56
	placeholder = "[hidden: looks like a secret key]"
)

var (
	word = regexp.MustCompile(`[A-Za-z0-9]{30,}`)
	// A seed with a typing mistake, or one that a message has cut short, still gives away most of the secret.
	seedStart = regexp.MustCompile(`^(S[A-D][A-Z0-9]{28}|s[a-d][a-z0-9]{28})`)
)

// Hide replaces each word that contains a seed, or that starts like one.
func Hide(text string) string {
	return word.ReplaceAllStringFunc(text, func(word string) string {
		if seedStart.MatchString(word) || Contains(word) {
			return placeholder
		}
		return word
	})
}

// Contains reports whether text has a whole seed with a right checksum, in either case.
func Contains(text string) bool {
	text = strings.ToUpper(text)
	for i := 0; i+seedLength <= len(text); i++ {
		if text[i] == 'S' && 'A' <= text[i+1] && text[i+1] <= 'D' && strkey.IsValidEd25519SecretSeed(text[i:i+seedLength]) {
			return true
		}
	}
	return false
}
