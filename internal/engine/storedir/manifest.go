package storedir

import (
	"encoding/json"
	"errors"

	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// This file encodes the records that say which ledger a store holds. They are part of the store's format.

// Format is the version of the store's format that this code writes, and the newest that it reads.
const Format = 3

// CheckFormat refuses a format that is newer than Format.
func CheckFormat(format int) error {
	if format > Format {
		return fault.New(fault.ErrUnsupported, "the store has format %d and this ledgerstore reads up to format %d; upgrade ledgerstore", format, Format)
	}
	return nil
}

// Sizes are the two parts of the Soroban state size. They are kept apart because an upgrade can change what code counts for.
type Sizes struct {
	Data uint64 `json:"data"`
	Code uint64 `json:"code"`
}

// A Manifest describes the last committed ledger.
type Manifest struct {
	Format     int             `json:"format"`
	Passphrase string          `json:"networkPassphrase"`
	Last       rawxdr.Header   `json:"header"`
	Lists      bucketlist.Pair `json:"lists"`
	Sizes      Sizes           `json:"stateSize"`
	// Records sums up the node's own records.
	Records Records `json:"records,omitzero"`
	// Headers counts the stored headers of the current checkpoint, this ledger's included. Format 1 leaves it zero.
	Headers int `json:"headers,omitempty"`
	// Guessed means that Sizes and the pending merges come from a release that did not know the ledger's protocol.
	Guessed bool `json:"guessed,omitempty"`
	// Indexes are those that each commit keeps current.
	Indexes index.Records `json:"indexes,omitempty"`
	// History is nil unless the store keeps past ledgers.
	History *history.State `json:"history,omitempty"`
	// Trust says how far validators vouch for the ledgers.
	Trust trust.State `json:"trust,omitzero"`
	// Hooked means that an indexer's hook saw this ledger, and so must see the changes that follow it.
	Hooked bool `json:"hooked,omitempty"`
	// Wanted are the buckets of a jump that has begun. Those that it has fetched are kept until the next ledger.
	Wanted []bucketlist.Hash `json:"wanted,omitempty"`
	// Unpublished is zero unless checkpoints are kept until a publisher has written them.
	Unpublished Queue `json:"unpublished,omitzero"`
}

// A Queue is the checkpoints from one on, for as long as the buckets that only they need fit a size.
type Queue struct {
	From uint32 `json:"from"`
	Size int64  `json:"size"`
}

// Ledger returns the number of the last committed ledger.
func (m *Manifest) Ledger() uint32 { return uint32(m.Last.Header.LedgerSeq) }

// Protocol returns the protocol of the last committed ledger.
func (m *Manifest) Protocol() uint32 { return uint32(m.Last.Header.LedgerVersion) }

// PastIn returns the ledgers that can be read through the last one, in a view that holds it.
func (m *Manifest) PastIn(view *kv.View) history.History {
	return history.History{View: view, State: m.History, Last: m.Last}
}

// HasPast reports whether any earlier ledger is kept.
func (m *Manifest) HasPast() bool { return m.History != nil && m.History.Oldest < m.Ledger() }

// HasRecords reports whether the node has records of its own.
func (m *Manifest) HasRecords() bool { return m.Records != Records{} }

// Encode returns the manifest's stored form.
func (m *Manifest) Encode() ([]byte, error) { return json.Marshal(m) }

// DecodeManifest reads a manifest and checks it against its own header.
func DecodeManifest(raw []byte) (*Manifest, error) {
	var m Manifest
	err := json.Unmarshal(raw, &m)
	return &m, m.check(err)
}

func (m *Manifest) check(err error) error {
	if newer := CheckFormat(m.Format); newer != nil {
		return newer
	}
	for _, record := range m.Indexes {
		if _, unknown := index.Parse(record.Name); err == nil && unknown != nil {
			return fault.New(fault.ErrUnsupported, "the store has the index %.40q, which this ledgerstore cannot keep current; upgrade ledgerstore", record.Name)
		}
	}
	if err == nil && m.Last.Raw() == nil {
		err = errors.New("it has no header")
	}
	if err == nil {
		err = m.Last.Check()
	}
	if err == nil && m.Lists.Hash(m.Protocol()) != m.Last.Header.BucketListHash {
		err = errors.New("its levels do not give its header's bucket list hash")
	}
	return damaged("the manifest", err)
}

// A Sealed describes a ledger that has been sealed but not committed.
type Sealed struct {
	Ledger   uint32 `json:"ledger"`
	Protocol uint32 `json:"protocol"`
	// Merges are level 0's, by kind of list. Their newer input is the ledger's run.
	Merges  [len(bucketlist.Kinds)]futurebucket.Snapshot `json:"merges"`
	Evicted [][]byte                                     `json:"evictedKeys"`
}

// Encode returns the record's stored form.
func (s *Sealed) Encode() ([]byte, error) { return json.Marshal(s) }

// DecodeSealed reads the record of a sealed ledger.
func DecodeSealed(raw []byte) (*Sealed, error) {
	var s Sealed
	return &s, damaged("the record of the sealed ledger", json.Unmarshal(raw, &s))
}

func damaged(what string, cause error) error {
	if cause == nil {
		return nil
	}
	return fault.New(fault.ErrPebbleDamaged, "%s is damaged: %w", what, cause)
}
