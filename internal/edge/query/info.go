package query

import (
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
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
}

// ReadInfo describes one of a store's snapshots. The sizes are those of the store as it is now.
func ReadInfo(s *store.Store, snapshot *store.Snapshot) (Info, error) {
	last, err := rawxdr.ParseHeader(snapshot.HeaderRaw())
	if err != nil {
		return Info{}, err
	}
	history, err := s.History()
	if err != nil {
		return Info{}, err
	}
	stats, err := s.Stats()
	return Info{
		Ledger: snapshot.Sequence(), Protocol: snapshot.Protocol(), NetworkPassphrase: snapshot.Passphrase(),
		LedgerHash: last.Hash.HexString(), BucketListHash: last.Header.BucketListHash.HexString(),
		CloseTime: int64(last.Header.ScpValue.CloseTime), CloseTimeMs: int64(last.CloseTimeMs()),
		BucketBytes: stats.BucketBytes, PebbleBytes: stats.PebbleBytes,
		OldestLedger: min(history.Oldest, snapshot.Sequence()), HistoryBytes: history.Bytes, KeepHistory: history.Keep.String(),
		HistoryGaps: history.Gaps,
	}, err
}
