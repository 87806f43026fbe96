package overlay

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

type access uint8

const (
	undeclared access = iota
	readOnly
	readWrite
)

// A Footprint holds the keys that a transaction has declared, and their TTL keys.
type Footprint map[string]access

// NewFootprint encodes a declared footprint.
func NewFootprint(declared xdr.LedgerFootprint) (Footprint, error) {
	f := make(Footprint, 2*(len(declared.ReadOnly)+len(declared.ReadWrite)))
	if err := f.add(declared.ReadOnly, readOnly); err != nil {
		return nil, err
	}
	return f, f.add(declared.ReadWrite, readWrite)
}

func (f Footprint) add(keys []xdr.LedgerKey, level access) error {
	for _, declared := range keys {
		key, rawKey, err := ledgerkey.Encode(declared)
		if err != nil {
			return fmt.Errorf("footprint: %w", err)
		}
		f[string(key)] = level
		if ledgerkey.HasTTL(key) {
			f[string(ledgerkey.TTLOfKey(rawKey))] = level
		}
	}
	return nil
}

// A Cluster runs transactions beside its siblings. It sees the ledger as the stage found it, and its own writes.
type Cluster struct {
	scope
	claims Footprint // the union of its transactions' footprints
}

// Begin flushes the bumps of the keys that the footprint may write, then starts a transaction.
func (c *Cluster) Begin(footprint Footprint) (tx *Tx, err error) {
	err = c.between(func() error {
		for key, level := range footprint {
			c.claims[key] = max(c.claims[key], level)
			if level == readWrite && ledgerkey.Type([]byte(key)) == xdr.LedgerEntryTypeTtl {
				if err := c.flushBumpOf([]byte(key)); err != nil {
					return err
				}
			}
		}
		tx = c.begin(footprint)
		return nil
	})
	return tx, err
}

// A Stage is a set of clusters. Until it is closed the ledger's own batch is only read.
type Stage struct {
	ledger   *Ledger
	Clusters []*Cluster
}

// BeginStage flushes the ledger's own bumps and opens n clusters.
func (l *Ledger) BeginStage(n int) (*Stage, error) {
	if err := l.FlushAllBumps(); err != nil {
		return nil, err
	}
	l.staging = true
	stage := &Stage{ledger: l}
	for range n {
		c := &Cluster{scope: scope{view: l.view, sequence: l.sequence, protocol: l.protocol}, claims: Footprint{}}
		// Each cluster reads the ledger's batch through an iterator of its own.
		c.layer = c.newLayer(&layer{batch: l.layer.batch})
		stage.Clusters = append(stage.Clusters, c)
	}
	return stage, nil
}

// Barrier folds the finished clusters into the ledger, in an order that cannot affect the result.
func (s *Stage) Barrier() error {
	if err := s.checkDisjoint(); err != nil {
		return err
	}
	// Every cluster flushes before any is folded, while the ledger's batch is still as they all saw it.
	for _, c := range s.Clusters {
		if err := c.FlushAllBumps(); err != nil {
			return err
		}
	}
	s.ledger.staging = false
	return s.ledger.between(func() error {
		for _, c := range s.Clusters {
			if err := c.layer.eachFrom(kv.Archived, kv.Live+1, c.foldInto(s.ledger)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) foldInto(l *Ledger) func(spacedKey, value []byte) error {
	return func(spacedKey, value []byte) error {
		switch space, key := kv.Space(spacedKey[0]), spacedKey[1:]; {
		case space == kv.Bump:
			return nil
		case c.claims[string(key)] == readOnly:
			// Only a flushed bump writes a read-only key, and siblings may have bumped it too.
			return l.raiseTTL(key, rawxdr.LiveUntil(slotOf(value).entry))
		default:
			return l.layer.set(space, key, value)
		}
	}
}

// checkDisjoint refuses a key that one cluster may write and another has declared, as stellar-core does.
func (s *Stage) checkDisjoint() error {
	type claim struct {
		cluster int
		level   access
	}
	claims := map[string]claim{}
	for i, c := range s.Clusters {
		var shared string
		for key, level := range c.claims {
			earlier, taken := claims[key]
			if !taken {
				claims[key] = claim{i, level}
			} else if max(level, earlier.level) == readWrite && (shared == "" || key < shared) {
				shared = key
			}
		}
		if shared != "" {
			return fmt.Errorf("ledger %d: clusters %d and %d both declare %s and at least one writes it; put their transactions in one cluster",
				s.ledger.sequence, claims[shared].cluster, i, ledgerkey.Describe([]byte(shared)))
		}
	}
	return nil
}

// Close ends the clusters and gives the ledger back to its owner.
func (s *Stage) Close() {
	for _, c := range s.Clusters {
		c.ended.Store(true)
		c.openTx.Discard()
		c.layer.below.closeIter()
		c.layer.close()
	}
	s.ledger.staging = false
}
