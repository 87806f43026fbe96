package overlay

import (
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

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
		}
		if err := c.flushWritable(footprint); err != nil {
			return err
		}
		tx, err = c.begin(footprint)
		return err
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
	if err := l.compactIfDue(l.layer); err != nil {
		return nil, err
	}
	l.staging = true
	stage := &Stage{ledger: l}
	for range n {
		c := &Cluster{scope: scope{view: l.view, recent: l.recent, sequence: l.sequence, protocol: l.protocol, last: l.last, maxSize: l.maxSize, indexes: l.indexes}, claims: Footprint{}}
		// Each cluster reads the ledger's batch through an iterator of its own.
		c.layer = c.newLayer(&layer{batch: l.layer.batch})
		stage.Clusters = append(stage.Clusters, c)
	}
	return stage, nil
}

// Barrier folds the finished clusters into the ledger. Their order does not matter: they share only bumped TTLs, and of
// those the highest wins.
func (s *Stage) Barrier() error {
	if err := s.checkDisjoint(); err != nil {
		return err
	}
	// Every cluster flushes before any is folded, while the ledger's batch is still as they all saw it.
	added := 0
	for _, c := range s.Clusters {
		if err := c.FlushAllBumps(); err != nil {
			return err
		}
		added += c.layer.batch.Len()
	}
	s.ledger.staging = false
	return s.ledger.between(func() error {
		if err := s.ledger.checkSize(s.ledger.layer, added); err != nil {
			return err
		}
		for _, c := range s.Clusters {
			if err := c.foldInto(s.ledger); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) foldInto(l *Ledger) error {
	return c.layer.eachSpaced(nil, func(spacedKey, value []byte) error {
		switch space, key := kv.Space(spacedKey[0]), spacedKey[1:]; {
		case space == kv.Bump:
			return nil // all have been flushed
		case space == kv.Live && c.claims[string(key)] == readOnly:
			return l.joinBump(key, slotOf(value).entry)
		default:
			return l.layer.set(space, key, value)
		}
	})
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
			return fault.New(fault.ErrStageConflict,
				"ledger %d: clusters %d and %d both declare %s and at least one writes it; put their transactions in one cluster",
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
