package buckets_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

var owner = xdr.MustAddress("GAAZI4TCR3TY5OJHCTJC2A4QSY6CJWJH5IAJTGKIN2ER7LBNVKOCCWN7")

func dataKey(name xdr.String64) *xdr.LedgerKey {
	return &xdr.LedgerKey{Type: xdr.LedgerEntryTypeData, Data: &xdr.LedgerKeyData{AccountId: owner, DataName: name}}
}

func dataEntry(name xdr.String64, value string) *xdr.LedgerEntry {
	data := xdr.DataEntry{AccountId: owner, DataName: name, DataValue: []byte(value)}
	return &xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeData, Data: &data}}
}

// Two buckets are built from entries and merged, with no store and no files.
func ExampleNewSource() {
	older := must(buckets.NewSource(23, []xdr.BucketEntry{
		{Type: xdr.BucketEntryTypeInitentry, LiveEntry: dataEntry("size", "small")},
		{Type: xdr.BucketEntryTypeInitentry, LiveEntry: dataEntry("draft", "yes")},
	}))
	newer := must(buckets.NewSource(23, []xdr.BucketEntry{
		{Type: xdr.BucketEntryTypeLiveentry, LiveEntry: dataEntry("size", "large")},
		{Type: xdr.BucketEntryTypeDeadentry, DeadEntry: dataKey("draft")},
		{Type: xdr.BucketEntryTypeInitentry, LiveEntry: dataEntry("colour", "red")},
	}))

	var merged bytes.Buffer
	must(buckets.Merge(context.Background(), &merged, must(older.Open()), must(newer.Open()), buckets.MergeOptions{KeepTombstones: true}))

	records := must(buckets.NewReader("the merged bucket", &merged))
	defer records.Close()
	for {
		rec, err := records.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		var entry xdr.LedgerEntry
		must(xdr.Unmarshal(bytes.NewReader(must(rec, err).Body()), &entry))
		fmt.Printf("%s = %s\n", entry.Data.Data.DataName, entry.Data.Data.DataValue)
	}
	// Output:
	// colour = red
	// size = large
}

// XDR puts a string's length first, so its bytes do not sort as a bucket does.
func ExampleSortKey() {
	long, short := dataKey("apple"), dataKey("fig")
	fmt.Println("as XDR:", bytes.Compare(must(long.MarshalBinary()), must(short.MarshalBinary())))
	fmt.Println("in a bucket:", bytes.Compare(must(buckets.SortKey(*long)), must(buckets.SortKey(*short))))
	// Output:
	// as XDR: 1
	// in a bucket: -1
}
