package buckets

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
)

// MergeOptions are a merge's settings.
type MergeOptions struct {
	// MaxProtocol, unless zero, refuses inputs of a later protocol. The output has the higher of the inputs' protocols.
	MaxProtocol uint32
	// KeepTombstones keeps the records of deleted keys. Set it for every level of a bucket list but the last, below
	// which there is no older version to hide.
	KeepTombstones bool
	// NormalizeInit writes the newer input's surviving INIT records as LIVE. The network never does.
	NormalizeInit bool
	// DeferSync leaves a [Dir]'s record of the merge to be made durable by the caller's next synced write to Pebble.
	DeferSync bool
}

// A MergeKey identifies a merge. Two merges with the same key have the same output.
type MergeKey struct {
	// Curr is the older input and Snap the newer.
	Curr, Snap     xdr.Hash
	KeepTombstones bool
	NormalizeInit  bool
	Shadows        Shadows
}

// Key returns the key of a merge with these options.
func (o MergeOptions) Key(older, newer Source, shadows ...Source) MergeKey {
	hashes := make([]xdr.Hash, len(shadows))
	for i, shadow := range shadows {
		hashes[i] = shadow.Hash()
	}
	return MergeKey{
		Curr: older.Hash(), Snap: newer.Hash(), KeepTombstones: o.KeepTombstones, NormalizeInit: o.NormalizeInit, Shadows: ShadowsOf(hashes...),
	}
}

// Merge writes the merge of two buckets to out, in constant memory, and returns its hash. It neither syncs out nor
// closes the iterators. Records out of order, and a key created while it is alive, give ErrCorrupt. After any error
// out holds no usable bucket.
//
// Before protocol 12 the network's merges also had shadows. Those are buckets from the levels above, and a
// record whose key is in one of them is left out: any record below protocol 11, and only a LIVE one at 11. A shadow of
// protocol 11 raises the output to that protocol. The shadows are ignored if newer is of protocol 12 or later.
func Merge(ctx context.Context, out io.Writer, older, newer Iterator, o MergeOptions, shadows ...Iterator) (xdr.Hash, error) {
	shadows = shadowsInForce(newer, shadows)
	metadata, err := mergeMetadata(older.Metadata(), newer.Metadata(), shadows, o)
	if err != nil {
		return xdr.Hash{}, err
	}
	return write(ctx, out, metadata, func(w *writer) error {
		m := merger{out: w, options: o, hasInit: metadata.LedgerVersion >= protocol.InitEntries}
		m.older, m.newer = headOf(older), headOf(newer)
		for _, shadow := range shadows {
			m.shadows = append(m.shadows, headOf(shadow))
		}
		return m.run()
	})
}

func mergeMetadata(older, newer xdr.BucketMetadata, shadows []Iterator, o MergeOptions) (xdr.BucketMetadata, error) {
	merged := xdr.BucketMetadata{LedgerVersion: max(older.LedgerVersion, newer.LedgerVersion), Ext: newer.Ext}
	if newer.Ext.V == 0 {
		merged.Ext = older.Ext
	}
	if older.LedgerVersion != 0 && newer.LedgerVersion != 0 && isHotArchive(older) != isHotArchive(newer) {
		return merged, errors.New("one input is a live bucket and the other a hot archive bucket; merge two of one kind")
	}
	if err := raiseToShadows(&merged, shadows); err != nil {
		return merged, err
	}
	return merged, o.admit(merged)
}

func (o MergeOptions) admit(metadata xdr.BucketMetadata) error {
	if o.MaxProtocol != 0 && uint32(metadata.LedgerVersion) > o.MaxProtocol {
		return fault.New(fault.ErrUnsupported, "a bucket of protocol %d cannot be merged under protocol %d", metadata.LedgerVersion, o.MaxProtocol)
	}
	return nil
}

// A head is a merge's input, standing at one record. Its key is nil at the end.
//
// The merge loop passes slices and pointers, and never a whole Record: Go copies a struct of that size through memory,
// which costs as much as parsing the key.
type head struct {
	key, raw []byte
	kind     xdr.BucketEntryType
	next     func() (key, raw []byte, err error)
}

func headOf(records Iterator) head {
	if reader, ok := records.(*Reader); ok {
		return head{next: reader.next}
	}
	records = checked(records)
	return head{next: func() (key, raw []byte, err error) {
		rec, err := records.Next()
		return rec.Key, rec.Raw, err
	}}
}

func (h *head) advance() (err error) {
	if h.key, h.raw, err = h.next(); err == nil {
		h.kind = typeOf(h.raw)
	} else if errors.Is(err, io.EOF) {
		h.key, err = nil, nil
	}
	return err
}

type merger struct {
	out          *writer
	options      MergeOptions
	older, newer head
	shadows      []head
	hasInit      bool // whether the output's protocol has INIT records
	dropped      int
}

func (m *merger) run() error {
	err := errors.Join(m.older.advance(), m.newer.advance())
	for i := range m.shadows {
		err = errors.Join(err, m.shadows[i].advance())
	}
	for err == nil && (m.older.key != nil || m.newer.key != nil) {
		var order int
		switch {
		case m.newer.key == nil:
			order = -1
		case m.older.key == nil:
			order = 1
		default:
			order = bytes.Compare(m.older.key, m.newer.key)
		}
		switch {
		case order < 0:
			err = m.emit(m.older.kind, &m.older)
		case order > 0:
			err = m.emitNewer()
		default:
			err = m.emitPair()
		}
		if err == nil && order <= 0 {
			err = m.older.advance()
		}
		if err == nil && order >= 0 {
			err = m.newer.advance()
		}
	}
	return err
}

func (m *merger) emitNewer() error {
	if m.options.NormalizeInit && m.newer.kind == xdr.BucketEntryTypeInitentry {
		return m.emit(xdr.BucketEntryTypeLiveentry, &m.newer)
	}
	return m.emit(m.newer.kind, &m.newer)
}

// emitPair merges two records of one key, by CAP-20. The hot archive has no INIT, so there the newer always wins.
func (m *merger) emitPair() error {
	switch {
	case m.newer.kind == xdr.BucketEntryTypeInitentry && m.older.kind != xdr.BucketEntryTypeDeadentry:
		return fault.New(fault.ErrCorrupt, "the newer bucket creates %s (INIT) while it is alive in the older one",
			ledgerkey.Describe(m.newer.key))
	case m.newer.kind == xdr.BucketEntryTypeInitentry:
		// The tombstone may hide a deeper version, which a later deletion must hide again.
		return m.emit(xdr.BucketEntryTypeLiveentry, &m.newer)
	case m.older.kind != xdr.BucketEntryTypeInitentry:
		return m.emit(m.newer.kind, &m.newer)
	case m.newer.kind == xdr.BucketEntryTypeDeadentry:
		return m.drop()
	default:
		return m.emit(xdr.BucketEntryTypeInitentry, &m.newer)
	}
}

// emit writes an input's record under the type t, unless it is to be left out.
func (m *merger) emit(t xdr.BucketEntryType, from *head) error {
	if len(m.shadows) > 0 {
		if hidden, err := m.hidden(t, from.key); err != nil {
			return err
		} else if hidden {
			return m.drop()
		}
	}
	switch {
	case t == xdr.BucketEntryTypeDeadentry && !m.options.KeepTombstones:
		return m.drop()
	case t == from.kind:
		return m.out.add(from.raw)
	default:
		return m.out.addAs(t, from.raw)
	}
}

// drop leaves a record out. It checks the context now and then, because the writer does so only when there is output.
func (m *merger) drop() error {
	if m.dropped++; m.dropped%4096 == 0 {
		return context.Cause(m.out.ctx)
	}
	return nil
}
