package workload

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

const (
	version    = protocol.Latest
	passphrase = "Generated Benchmark Network"
	// deepest is level 10's curr, among a list's buckets from the newest.
	deepest = 2 * (bucketlist.Levels - 1)
)

// A fate is what has become of an entry.
type fate int

const (
	live fate = iota
	deleted
	archived
)

// walk visits in key order every entry that has left a record, with dice that an entry shares with its TTL.
// It keeps only the TTLs, 48 bytes each, since their keys are hashes and need sorting.
func (s State) walk(visit func(xdr.LedgerEntry, fate, dice)) {
	type ttl struct {
		hash      xdr.Hash
		liveUntil uint32
		dice      dice
	}
	ttls := make([]ttl, 0, (s.slots(storage)+s.slots(code))/2)
	for _, t := range []xdr.LedgerEntryType{account, trustLine, offer, dataEntry, claimable, pool, storage, code} {
		for slot := range s.slots(t) {
			d := *s.dice("place", slot<<4|int(t))
			switch {
			case slot%2 == 0:
				entry := s.entry(t, slot)
				if visit(entry, live, d); t >= storage {
					ttls = append(ttls, ttl{sample.KeyHash(entry), s.liveUntil(t, slot), d})
				}
			case t < storage && slot%32 == 1:
				visit(s.entry(t, slot), deleted, d)
			case t == storage && isArchived(slot):
				visit(s.entry(t, slot), archived, d)
			}
		}
	}
	config := protocol.DefaultSettings(version, protocol.DefaultArchival)
	slices.SortFunc(config, func(a, b xdr.ConfigSettingEntry) int { return int(a.ConfigSettingId - b.ConfigSettingId) })
	for i, setting := range config {
		visit(sample.Setting(setting), live, *s.dice("setting", i))
	}
	slices.SortFunc(ttls, func(a, b ttl) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	for _, t := range ttls {
		entry := &xdr.TtlEntry{KeyHash: t.hash, LiveUntilLedgerSeq: xdr.Uint32(t.liveUntil)}
		visit(xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeTtl, Ttl: entry}}, live, t.dice)
	}
}

// bucketShares returns each bucket's share of the keys, summed from the newest. A level holds 1.7 times the one above
// it, but no more than its ledgers could have written. Level 10 has the rest, about two thirds.
func (s State) bucketShares() (sums [deepest]float64) {
	sum := 0.0
	for i := range sums {
		sum += min(0.07*math.Pow(1.7, float64(i/2-9)), float64(900*ledgersIn(i))/float64(s.Entries))
		sums[i] = sum
	}
	return sums
}

func ledgersIn(bucket int) int { return 2 << (bucket / 2 * 2) }

// WriteArchive writes the state into dir as a history archive with one checkpoint.
func (s State) WriteArchive(dir string) (err error) {
	var files [len(bucketlist.Kinds)][deepest + 1]*bucketFile
	for _, kind := range bucketlist.Kinds {
		for i := range files[kind] {
			if files[kind][i], err = createBucket(dir, kind, true); err != nil {
				return err
			}
		}
	}
	sums := s.bucketShares()
	s.walk(func(entry xdr.LedgerEntry, f fate, d dice) {
		place, _ := slices.BinarySearch(sums[:], float64(d.below(1e9))/1e9)
		entry.LastModifiedLedgerSeq = xdr.Uint32(Checkpoint - d.below(ledgersIn(place)))
		switch list := &files[bucketlist.Live]; {
		case f == archived:
			files[bucketlist.Hot][place].add(&xdr.HotArchiveBucketEntry{ArchivedEntry: &entry})
		case place < deepest && (f == deleted || d.percent(40)):
			list[place+1+d.below(deepest-place)].add(created(entry))
			list[place].add(superseding(entry, f))
		case f == live:
			list[place].add(created(entry))
		}
	})

	state := archive.State{Ledger: Checkpoint, Passphrase: passphrase}
	for _, kind := range bucketlist.Kinds {
		for i, file := range files[kind] {
			sum, err := file.finish(archive.BucketPath)
			if err != nil {
				return err
			}
			level := &state.Lists[kind][i/2]
			*[]*bucketlist.Hash{&level.Curr, &level.Snap}[i%2] = bucketlist.Hash(sum)
		}
	}
	header, err := rawxdr.EncodeHeader(xdr.LedgerHeader{
		LedgerVersion: version, LedgerSeq: Checkpoint, BucketListHash: state.Lists.Hash(version),
		TotalCoins: 1e18, BaseFee: 100, BaseReserve: 5_000_000, MaxTxSetSize: 1000,
	})
	var headers, stateFile bytes.Buffer
	return errors.Join(err,
		archive.WriteHeaders(&headers, []rawxdr.Header{header}), archive.WriteState(&stateFile, state, true),
		writeFile(dir, archive.HeadersPath(Checkpoint), headers.Bytes()),
		writeFile(dir, archive.StatePath(Checkpoint), stateFile.Bytes()), writeFile(dir, archive.NewestStatePath, stateFile.Bytes()))
}

// WriteMergeInputs writes the state into dir as two plain buckets, old.xdr and new.xdr. The newer one has a third of
// the keys, and updates or deletes an entry of the older with over a third of its records.
func (s State) WriteMergeInputs(dir string) error {
	older, err := createBucket(dir, bucketlist.Live, false)
	if err != nil {
		return err
	}
	newer, err := createBucket(dir, bucketlist.Live, false)
	if err != nil {
		return err
	}
	s.walk(func(entry xdr.LedgerEntry, f fate, d dice) {
		entry.LastModifiedLedgerSeq = xdr.Uint32(d.below(Checkpoint))
		switch {
		case f == deleted || d.percent(10):
			older.add(created(entry))
			newer.add(superseding(entry, f))
		case d.percent(25):
			newer.add(created(entry))
		default:
			older.add(created(entry))
		}
	})
	_, olderErr := older.finish(func(xdr.Hash) string { return "old.xdr" })
	_, newerErr := newer.finish(func(xdr.Hash) string { return "new.xdr" })
	return errors.Join(olderErr, newerErr)
}

func created(entry xdr.LedgerEntry) *xdr.BucketEntry {
	return &xdr.BucketEntry{Type: xdr.BucketEntryTypeInitentry, LiveEntry: &entry}
}

func superseding(entry xdr.LedgerEntry, f fate) *xdr.BucketEntry {
	if f == deleted {
		return &xdr.BucketEntry{Type: xdr.BucketEntryTypeDeadentry, DeadEntry: new(sample.Key(entry))}
	}
	entry.LastModifiedLedgerSeq = min(entry.LastModifiedLedgerSeq+1, Checkpoint)
	return &xdr.BucketEntry{Type: xdr.BucketEntryTypeLiveentry, LiveEntry: &entry}
}

// A bucketFile is a bucket being written. A goroutine of its own hashes and compresses it. finish reports the errors of add.
type bucketFile struct {
	file    *os.File
	sum     hash.Hash
	out     *bufio.Writer
	pipe    *io.PipeWriter
	drained chan error
	encoder *xdr.EncodingBuffer
	err     error
}

const bufferSize = 256 << 10

func createBucket(dir string, kind bucketlist.Kind, zipped bool) (*bucketFile, error) {
	file, err := os.CreateTemp(dir, "bucket")
	if err != nil {
		return nil, err
	}
	records, pipe := io.Pipe()
	b := &bucketFile{
		file: file, sum: sha256.New(), out: bufio.NewWriterSize(pipe, bufferSize), pipe: pipe, drained: make(chan error, 1), encoder: xdr.NewEncodingBuffer(),
	}
	go func() {
		err := b.drain(records, zipped)
		records.CloseWithError(err)
		b.drained <- err
	}()
	b.add(&xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: new(protocol.BucketMetadata(version, kind))})
	return b, nil
}

func (b *bucketFile) drain(records io.Reader, zipped bool) error {
	copyTo := func(out io.Writer) error {
		_, err := io.CopyBuffer(io.MultiWriter(out, b.sum), records, make([]byte, bufferSize))
		return err
	}
	if !zipped {
		return copyTo(b.file)
	}
	buffered := bufio.NewWriterSize(b.file, bufferSize)
	zip, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	return errors.Join(copyTo(zip), zip.Close(), buffered.Flush())
}

func (b *bucketFile) add(entry xdr.EncoderTo) {
	raw, err := b.encoder.UnsafeMarshalBinary(entry)
	if err == nil {
		_, err = b.out.Write(record.Append(b.out.AvailableBuffer(), raw))
	}
	if err != nil {
		b.err = err
	}
}

// finish closes the file and gives it its name within the directory.
func (b *bucketFile) finish(name func(xdr.Hash) string) (xdr.Hash, error) {
	err := errors.Join(b.err, b.out.Flush(), b.pipe.Close(), <-b.drained)
	sum := xdr.Hash(b.sum.Sum(nil))
	path := filepath.Join(filepath.Dir(b.file.Name()), name(sum))
	return sum, errors.Join(err, b.file.Close(), os.MkdirAll(filepath.Dir(path), 0o755), os.Rename(b.file.Name(), path))
}

func writeFile(dir, name string, content []byte) error {
	path := filepath.Join(dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
}
