// Package trust ties a store's ledgers to the network's validators, so that it need not believe their source.
//
// A validator signs the transaction set that it proposes, and the set names the hash of the ledger before. So a ledger
// whose header has a listed validator's signature vouches for its parent, and through the chain of hashes for every
// earlier ledger. A ledger is confirmed once enough organisations have vouched for it.
package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/stellar/go-stellar-sdk/strkey"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// leastKeys keeps one stolen key from confirming anything, even on a network that one organisation runs.
	leastKeys     = 2
	maxValidators = 1000
	maxConfigSize = 256 << 10
)

// A Key is a validator's public key.
type Key [32]byte

// String returns the key's G... address.
func (k Key) String() string { return strkey.MustEncode(strkey.VersionByteAccountID, k[:]) }

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Its error does not quote the text, which may be a secret key.
func (k *Key) UnmarshalText(text []byte) error {
	raw, err := strkey.Decode(strkey.VersionByteAccountID, string(text))
	if err != nil || len(raw) != len(k) {
		return errors.New("it is not a G... address with a correct checksum")
	}
	*k = Key(raw)
	return nil
}

// A Validator is a key that may vouch for ledgers.
type Validator struct {
	Key          Key    `json:"key"`
	Organisation string `json:"organisation"`
}

// A List is the validators of one network. It never changes.
type List struct {
	Validators []Validator `json:"validators"`
	// Needed is the number of organisations that confirm a ledger.
	Needed int `json:"needed"`
}

// threshold is one more than the failed organisations that stellar-core's default quorum tolerates.
func threshold(organisations int) int { return (organisations-1)/3 + 1 }

// organisationOf returns nothing for a key that is not listed.
func (l *List) organisationOf(key Key) string {
	if i := slices.IndexFunc(l.Validators, func(v Validator) bool { return v.Key == key }); i >= 0 {
		return l.Validators[i].Organisation
	}
	return ""
}

// digest is equal for two lists that confirm the same ledgers, and empty for nil.
func (l *List) digest() string {
	if l == nil {
		return ""
	}
	var lines []string
	for _, v := range l.Validators {
		lines = append(lines, v.Key.String()+v.Organisation)
	}
	slices.Sort(lines)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, l.Needed, lines)))
}

// ReadList reads the [[VALIDATORS]] tables of a stellar-core configuration. Its errors quote none of the file, which
// may hold a node's secret key.
func ReadList(config io.Reader) (*List, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(config, unicode.BOMOverride(transform.Nop)), maxConfigSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfigSize {
		return nil, errors.New("it is larger than 256 KiB, so it is not a stellar-core configuration")
	}
	var file struct {
		Validators []struct {
			Key    string `toml:"PUBLIC_KEY"`
			Domain string `toml:"HOME_DOMAIN"`
		} `toml:"VALIDATORS"`
	}
	err = toml.Unmarshal(text, &file)
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a stellar-core configuration: %w", err)
	}
	if n := len(file.Validators); n < leastKeys || n > maxValidators {
		return nil, fmt.Errorf("it has %d [[VALIDATORS]] tables, but a list needs from %d to %d", n, leastKeys, maxValidators)
	}
	list, organisations := new(List), map[string]bool{}
	for i, table := range file.Validators {
		v := Validator{Organisation: strings.ToLower(strings.TrimSpace(table.Domain))}
		switch bad := v.Key.UnmarshalText([]byte(strings.TrimSpace(table.Key))); {
		case table.Key == "":
			err = errors.New("it has no PUBLIC_KEY")
		case bad != nil:
			err = fmt.Errorf("its PUBLIC_KEY is wrong: %w", bad)
		case v.Organisation == "":
			err = errors.New("it has no HOME_DOMAIN")
		case list.organisationOf(v.Key) != "":
			err = fmt.Errorf("the key %v is listed twice", v.Key)
		}
		if err != nil {
			return nil, fmt.Errorf("[[VALIDATORS]] table %d: %w", i+1, err)
		}
		list.Validators, organisations[v.Organisation] = append(list.Validators, v), true
	}
	list.Needed = threshold(len(organisations))
	return list, nil
}

// A Choice says which validators a store heeds. The zero value is the network's built-in list.
type Choice struct {
	Off  bool  `json:"off,omitempty"`
	List *List `json:"list,omitempty"`
}

// For returns the chosen list on a network, or nil if nothing is to be confirmed.
func (c Choice) For(passphrase string) *List {
	if c.Off || c.List != nil {
		return c.List
	}
	return builtin[passphrase]
}
