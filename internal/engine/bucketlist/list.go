// Package bucketlist holds the eleven levels of a bucket list: their hashes, their spill schedule and their merges.
//
// Each level has two buckets: curr, which gathers changes, and snap, which is the curr before it. A ledger's changes are
// merged into level 0's curr. At fixed ledgers a level spills: its curr becomes its snap, and a merge of that snap with
// the next level's curr starts in the background. That merge is the deeper level's "next". Its output becomes the deeper
// level's curr at the following spill. Each level spills a quarter as often as the one above it.
//
// Before protocol 12 a merge also left out the records that had a newer version in a shallower level. Those shallower
// buckets are its shadows, and this package calls such a merge legacy.
package bucketlist

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// Levels is the number of levels in a list.
const Levels = 11

// A Hash is a bucket's hash, in hex in JSON.
type Hash xdr.Hash

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	hash, err := rawxdr.ParseHash(string(text))
	*h = Hash(hash)
	return err
}

// A Level has the JSON form of a level in a history archive's state file.
type Level struct {
	Curr Hash                  `json:"curr"`
	Next futurebucket.Snapshot `json:"next"`
	Snap Hash                  `json:"snap"`
}

// A List is the levels of one bucket list, shallowest first. It is a plain value: changing a copy leaves it as it is.
type List [Levels]Level

// UnmarshalJSON refuses a wrong number of levels, which an array would hide, and a malformed future.
func (l *List) UnmarshalJSON(text []byte) error {
	var levels []Level
	if err := json.Unmarshal(text, &levels); err != nil || levels == nil {
		return err
	}
	if len(levels) != Levels {
		return fmt.Errorf("a bucket list has %d levels, not %d", Levels, len(levels))
	}
	for i, level := range levels {
		future, err := futurebucket.FromSnapshot(level.Next)
		if err != nil {
			return fmt.Errorf("level %d: %w", i, err)
		}
		level.Next = future.ToSnapshot()
		l[i] = level
	}
	return nil
}

func (l *List) hash() xdr.Hash {
	sum := sha256.New()
	for _, level := range l {
		levelHash := sha256.Sum256(append(level.Curr[:], level.Snap[:]...))
		sum.Write(levelHash[:])
	}
	return xdr.Hash(sum.Sum(nil))
}

// Buckets returns each level's curr and snap, newest first.
func (l *List) Buckets() []xdr.Hash {
	hashes := make([]xdr.Hash, 0, 2*Levels)
	for _, level := range l {
		hashes = append(hashes, xdr.Hash(level.Curr), xdr.Hash(level.Snap))
	}
	return hashes
}

// A Kind picks one list of a Pair.
type Kind = xdr.BucketListType

// The two kinds of list.
const (
	Live = xdr.BucketListTypeLive
	Hot  = xdr.BucketListTypeHotArchive
)

// Kinds holds both kinds.
var Kinds = [...]Kind{Live, Hot}

// A Pair is the live list and the hot archive, indexed by Kind.
type Pair [len(Kinds)]List

// Hash returns the bucketListHash of a header of the given protocol.
func (p *Pair) Hash(version uint32) xdr.Hash {
	live := p[Live].hash()
	if version < protocol.HotArchive {
		return live
	}
	hot := p[Hot].hash()
	return sha256.Sum256(append(live[:], hot[:]...))
}

// A Place is where a pair holds a bucket.
type Place struct {
	Kind  Kind
	Level int
	Role  string // "curr", "snap", "next", or "shadow" for a shadow of the merge into the level
}

func (p Place) String() string {
	if p.Kind == Hot {
		return fmt.Sprintf("hot archive level %d %s", p.Level, p.Role)
	}
	return fmt.Sprintf("live level %d %s", p.Level, p.Role)
}

// IsOutput reports whether the place is a merge's output, which no header's hash covers yet.
func (p Place) IsOutput() bool { return p.Role == "next" }

// A Reference is a bucket that a pair needs.
type Reference struct {
	Place
	Hash xdr.Hash
}

// References lists the files that the pair needs, and the merges whose outputs it will need. A merge's inputs are still
// in the levels, so they need no entry of their own. Its shadows do, since they may have left the levels.
func (p *Pair) References() (files []Reference, merges map[Place]futurebucket.MergeKey) {
	merges = map[Place]futurebucket.MergeKey{}
	add := func(place Place, hash xdr.Hash) {
		if hash != (xdr.Hash{}) {
			files = append(files, Reference{place, hash})
		}
	}
	for _, kind := range Kinds {
		for i, level := range p[kind] {
			add(Place{kind, i, "curr"}, xdr.Hash(level.Curr))
			add(Place{kind, i, "snap"}, xdr.Hash(level.Snap))
			// Decoding has checked the snapshot.
			future, err := futurebucket.FromSnapshot(level.Next)
			if err != nil {
				continue
			}
			if key, merging := future.MergeKey(); merging {
				merges[Place{kind, i, "next"}] = key
				for _, shadow := range key.Shadows.Hashes() {
					add(Place{kind, i, "shadow"}, shadow)
				}
				continue
			}
			for _, output := range future.GetHashes() {
				add(Place{kind, i, "next"}, output)
			}
		}
	}
	return files, merges
}
