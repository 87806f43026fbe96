package buckets

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

const hashSize = len(xdr.Hash{})

// Shadows names the shadows of a merge; see [Merge]. It is a comparable list of hashes, whose zero value is the
// empty list. Its JSON is an array of hashes in hex.
type Shadows struct{ joined string }

// ShadowsOf lists the given hashes, in order. It leaves out the zero hash, since the empty bucket hides nothing.
func ShadowsOf(hashes ...xdr.Hash) Shadows {
	var joined []byte
	for _, hash := range hashes {
		if hash != (xdr.Hash{}) {
			joined = append(joined, hash[:]...)
		}
	}
	return Shadows{string(joined)}
}

// Hashes returns the list as a new slice.
func (s Shadows) Hashes() (hashes []xdr.Hash) {
	for hash := range slices.Chunk([]byte(s.joined), hashSize) {
		hashes = append(hashes, xdr.Hash(hash))
	}
	return hashes
}

// MarshalJSON implements json.Marshaler.
func (s Shadows) MarshalJSON() ([]byte, error) {
	texts := []string{}
	for _, hash := range s.Hashes() {
		texts = append(texts, hash.HexString())
	}
	return json.Marshal(texts)
}

// UnmarshalJSON implements json.Unmarshaler. It refuses a malformed hash.
func (s *Shadows) UnmarshalJSON(text []byte) error {
	var texts []string
	if err := json.Unmarshal(text, &texts); err != nil {
		return err
	}
	var hashes []xdr.Hash
	for _, text := range texts {
		hash, err := rawxdr.ParseHash(text)
		if err != nil {
			return fmt.Errorf("a shadow: %w", err)
		}
		hashes = append(hashes, hash)
	}
	*s = ShadowsOf(hashes...)
	return nil
}

// shadowsInForce returns the shadows that a merge must honour: none, if its newer input is of protocol 12 or later.
func shadowsInForce(newer Iterator, shadows []Iterator) []Iterator {
	if newer.Metadata().LedgerVersion >= protocol.NoShadows {
		return nil
	}
	return shadows
}

// raiseToShadows gives a merge's output the protocol of its latest shadow from before protocol 12.
func raiseToShadows(merged *xdr.BucketMetadata, shadows []Iterator) error {
	for _, shadow := range shadows {
		switch metadata := shadow.Metadata(); {
		case isHotArchive(metadata):
			return errors.New("a shadow is a hot archive bucket; only live buckets are shadows")
		case merged.LedgerVersion >= protocol.NoShadows:
			return fmt.Errorf("the older bucket is of protocol %d, and a merge has no shadows from protocol %d on", merged.LedgerVersion, protocol.NoShadows)
		case metadata.LedgerVersion < protocol.NoShadows:
			merged.LedgerVersion = max(merged.LedgerVersion, metadata.LedgerVersion)
		}
	}
	return nil
}

// hidden reports whether a shadow keeps a record out of the output. Keys must come in ascending order.
func (m *merger) hidden(t xdr.BucketEntryType, key []byte) (bool, error) {
	// An INIT and its later tombstone cancel out when a merge meets both, so neither may be left out before that.
	if m.hasInit && t != xdr.BucketEntryTypeLiveentry {
		return false, nil
	}
	for i := range m.shadows {
		shadow := &m.shadows[i]
		for shadow.key != nil && bytes.Compare(shadow.key, key) < 0 {
			if err := errors.Join(shadow.advance(), m.drop()); err != nil {
				return false, err
			}
		}
		if bytes.Equal(shadow.key, key) {
			return true, nil
		}
	}
	return false, nil
}
