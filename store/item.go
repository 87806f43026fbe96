package store

import (
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A Status says whether an entry can be used.
type Status = txn.Status

// The statuses of an entry. [txn.Status] says what each means.
const (
	Absent   Status = txn.Absent
	Live     Status = txn.Live
	Expired  Status = txn.Expired
	Archived Status = txn.Archived
)

// An Item is an entry with its status and TTL.
type Item = txn.Item

// A RawItem is an [Item] whose entry is still XDR. It can hold entries that are newer than the SDK's types.
type RawItem = txn.RawItem

func decodeItem(item scan.Item, rawTwin string) (Item, error) {
	entry, err := item.Decode(rawTwin)
	if err != nil {
		return Item{}, err
	}
	return Item{Entry: entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}, nil
}

func rawItem(item scan.Item) RawItem {
	return RawItem{Entry: item.Entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}
}
