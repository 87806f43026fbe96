package query

import (
	"cmp"
	"context"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/store"
)

// Info describes a ledger and its store. Its JSON fields are a promise to users.
type Info struct {
	Ledger            uint32 `json:"ledger"`
	Protocol          uint32 `json:"protocol"`
	LedgerHash        string `json:"ledgerHash"`
	BucketListHash    string `json:"bucketListHash"`
	CloseTime         int64  `json:"closeTime"`
	CloseTimeMs       int64  `json:"closeTimeMs"`
	NetworkPassphrase string `json:"networkPassphrase"`
	BucketBytes       int64  `json:"bucketBytes"`
	PebbleBytes       int64  `json:"pebbleBytes"`
	// OldestLedger is the first ledger that can be read. HistoryBytes is a part of PebbleBytes.
	OldestLedger uint32 `json:"oldestLedger"`
	HistoryBytes int64  `json:"historyBytes"`
	KeepHistory  string `json:"keepHistory"`
	// HistoryGaps are the ledgers after OldestLedger that cannot be read.
	HistoryGaps []store.Gap `json:"historyGaps,omitempty"`
	// ConfirmedLedger is nil while there is none, and Validators is the number of keys that may confirm one.
	ConfirmedLedger *uint32 `json:"confirmedLedger"`
	Validators      int     `json:"validators"`
	// IsConfirmed is of this ledger. One before a jump can stay unconfirmed.
	IsConfirmed bool `json:"-"`
	// Suspect says why no query answers from the ledgers after ConfirmedLedger, if that is so.
	Suspect string `json:"suspect,omitempty"`
	// Indexes are a part of PebbleBytes too. FreeBytes is nil if the filesystem does not say.
	Indexes   []store.IndexStats `json:"indexes"`
	FreeBytes *int64             `json:"freeBytes,omitempty"`
}

// Position implements Answer.
func (i *Info) Position() Position { return Position{Ledger: i.Ledger} }

// info gives the sizes of the store as it is now, whichever the ledger.
func (l Local) info(_ context.Context, _ Query, send func(Answer) error) error {
	last, headerErr := rawxdr.ParseHeader(l.Snapshot.HeaderRaw())
	history, historyErr := l.Store.History()
	stats, statsErr := l.Store.Stats()
	indexes, indexesErr := l.Store.Indexes()
	if err := cmp.Or(headerErr, historyErr, statsErr, indexesErr); err != nil {
		return err
	}
	confirmation := l.Store.Confirmation()
	info := &Info{
		Ledger: l.Snapshot.Sequence(), Protocol: l.Snapshot.Protocol(), NetworkPassphrase: l.Snapshot.Passphrase(),
		LedgerHash: last.Hash.HexString(), BucketListHash: last.Header.BucketListHash.HexString(),
		CloseTime: int64(last.Header.ScpValue.CloseTime), CloseTimeMs: int64(last.CloseTimeMs()),
		BucketBytes: stats.BucketBytes, PebbleBytes: stats.PebbleBytes,
		OldestLedger: min(history.Oldest, l.Snapshot.Sequence()), HistoryBytes: history.Bytes, KeepHistory: history.Keep.String(),
		HistoryGaps: history.Gaps, ConfirmedLedger: confirmedLedger(l.Store), Validators: confirmation.Validators,
		IsConfirmed: (*writer.Writer)(l.Store).Trust().IsConfirmed(l.Snapshot.Sequence()),
		Indexes:     append([]store.IndexStats{}, indexes...), FreeBytes: (*writer.Writer)(l.Store).Storage().FreeBytes(),
	}
	if confirmation.Suspect != nil {
		info.Suspect = confirmation.Suspect.Error()
	}
	return send(info)
}
