package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/source"
)

const ledgersFile = "ledgers.xdr"

// makeTraffic closes the ledgers on the store in j.in, which is a copy made for it, and keeps their meta.
func (j *job) makeTraffic() error {
	file, err := os.Create(filepath.Join(j.out, ledgersFile))
	if err != nil {
		return err
	}
	out, picker, encoder := bufio.NewWriter(file), j.state.Picker(), xdr.NewEncodingBuffer()
	var written reuse
	defer func() { j.Note = written.String() }()
	err = withStore(j.in, j.options(), func(s *store.Store) error {
		for i := range uint32(j.ledgers) {
			meta, err := picker.CloseLedger(j.ctx, s, workload.Checkpoint+1+i, j.transactions)
			if err != nil {
				return err
			}
			raw, err := encoder.UnsafeMarshalBinary(&meta)
			if _, writeErr := out.Write(record.Append(nil, raw)); err != nil || writeErr != nil {
				return errors.Join(err, writeErr)
			}
			if err := written.addMeta(raw); err != nil {
				return err
			}
		}
		return nil
	})
	return errors.Join(err, out.Flush(), file.Close(), os.WriteFile(filepath.Join(j.out, "validators.cfg"), signers.Config(signers.Listed), 0o644))
}

// followWaiting lets the store make several ledgers durable at once, and lists the groups for the baseline.
func (j *job) followWaiting() error {
	var lasts []uint32
	err := withStore(j.out, j.following(), func(s *store.Store) error {
		defer (*writer.Writer)(s).OnCommit(func(ledger uint32, _ time.Duration) { lasts = append(lasts, ledger) })()
		return j.followInto(s, store.FollowOptions{})
	})
	j.Note = fmt.Sprintf("%d ledgers became durable in %d groups", j.ledgers, len(lasts))
	list, encodeErr := json.Marshal(lasts)
	return errors.Join(err, encodeErr, os.WriteFile(j.groups, list, 0o644))
}

// followDurably has each ledger durable before the next one starts, which is what a Committed hook asks for.
func (j *job) followDurably() error {
	return withStore(j.out, j.following(), func(s *store.Store) error {
		return j.followInto(s, store.FollowOptions{Committed: func(uint32, time.Duration) {}})
	})
}

// following returns the options of a store that follows the traffic, whose ledgers are signed.
func (j *job) following() *store.Options {
	o := j.options()
	if !j.unconfirmed {
		o.Validators = signers.Validators()
	}
	return o
}

func (j *job) followInto(s *store.Store, o store.FollowOptions) error {
	ledgers, err := source.Open(j.ctx, filepath.Join(j.in, ledgersFile), source.Options{})
	if err != nil {
		return err
	}
	_, err = s.Follow(j.ctx, ledgers, o)
	return errors.Join(err, ledgers.Close())
}
