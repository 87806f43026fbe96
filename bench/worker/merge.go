package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

const (
	mergedFile = "merged.xdr"
	chunkSize  = 1 << 20
)

// makeBuckets also keeps a merged bucket, whose size the limit needs. The SDK's types make it, so that a merge by
// ledgerstore can disagree with it.
func (j *job) makeBuckets() error {
	j.in = j.out
	if err := j.state.WriteMergeInputs(j.out); err != nil {
		return err
	}
	return j.mergeWithSDK()
}

// merging opens the two inputs and the output for work. The output is written as the command writes its own, with
// syncs that overlap the writing.
func (j *job) merging(work func(older, newer io.Reader, out io.Writer) error) error {
	older, olderErr := os.Open(filepath.Join(j.in, "old.xdr"))
	newer, newerErr := os.Open(filepath.Join(j.in, "new.xdr"))
	if err := errors.Join(olderErr, newerErr); err != nil {
		return err
	}
	err := disk.Replace(vfs.Default, filepath.Join(j.out, mergedFile), func(out io.Writer) error { return work(older, newer, out) })
	return errors.Join(err, older.Close(), newer.Close())
}

func (j *job) merge() error {
	return j.merging(func(olderFile, newerFile io.Reader, out io.Writer) error {
		older, olderErr := buckets.NewReader("old", olderFile)
		newer, err := buckets.NewReader("new", newerFile)
		if err = errors.Join(olderErr, err); err == nil {
			_, err = buckets.Merge(j.ctx, out, older, newer, buckets.MergeOptions{KeepTombstones: true})
		}
		return err
	})
}

// hashMerged reads back what a merge wrote.
func (j *job) hashMerged() error {
	return j.readOutput(mergedFile, func(file io.Reader) error {
		sum := sha256.New()
		size, err := io.Copy(sum, file)
		j.Work, j.Hash = fmt.Sprintf("%d bytes written", size), hex.EncodeToString(sum.Sum(nil))
		return err
	})
}

// mergeLimit reads both inputs whole, but hashes and writes only as many bytes as their merge has.
func (j *job) mergeLimit() error {
	merged, err := os.Stat(filepath.Join(j.in, mergedFile))
	if err != nil {
		return err
	}
	return j.merging(func(older, newer io.Reader, out io.Writer) error {
		free, full := make(chan []byte, 4), make(chan []byte, 4)
		for range cap(free) {
			free <- make([]byte, chunkSize)
		}
		var hasher sync.WaitGroup
		defer hasher.Wait()
		defer close(full)
		hasher.Go(func() {
			sum := sha256.New()
			for chunk := range full {
				sum.Write(chunk)
				free <- chunk[:chunkSize]
			}
			j.Hash = hex.EncodeToString(sum.Sum(nil))
		})
		in := io.MultiReader(older, newer)
		for left := merged.Size(); ; {
			chunk := <-free
			n, err := in.Read(chunk)
			if errors.Is(err, io.EOF) {
				return nil
			}
			chunk = chunk[:min(int64(n), left)]
			left -= int64(len(chunk))
			full <- chunk
			if _, writeErr := out.Write(chunk); err != nil || writeErr != nil {
				return errors.Join(err, writeErr)
			}
		}
	})
}

// A decodedBucket stands at one record. Its key is nil at the end.
type decodedBucket struct {
	stream *xdr.Stream
	entry  xdr.BucketEntry
	key    []byte
}

// advance borrows the ordered key encoding, since the SDK cannot compare keys in bucket order.
func (b *decodedBucket) advance(encoder *xdr.EncodingBuffer) error {
	b.entry = xdr.BucketEntry{}
	err := b.stream.ReadOne(&b.entry)
	if errors.Is(err, io.EOF) {
		b.key = nil
		return nil
	}
	if err != nil || b.entry.MetaEntry != nil {
		b.key = []byte{}
		return err
	}
	key := b.entry.DeadEntry
	if key == nil {
		key = new(xdr.LedgerKey)
		*key, err = b.entry.LiveEntry.LedgerKey()
	}
	raw, encodeErr := encoder.UnsafeMarshalBinary(key)
	if err = errors.Join(err, encodeErr); err == nil {
		b.key, err = ledgerkey.AppendKey(b.key[:0], raw)
	}
	return err
}

// mergeWithSDK decodes and encodes every record. The inputs' older bucket holds only INIT records.
func (j *job) mergeWithSDK() error {
	return j.merging(func(olderFile, newerFile io.Reader, file io.Writer) error {
		older, newer := &decodedBucket{stream: xdr.NewStream(io.NopCloser(olderFile))}, &decodedBucket{stream: xdr.NewStream(io.NopCloser(newerFile))}
		encoder, sum := xdr.NewEncodingBuffer(), sha256.New()
		out := bufio.NewWriterSize(io.MultiWriter(file, sum), chunkSize)
		write := func(entry *xdr.BucketEntry) error {
			raw, err := encoder.UnsafeMarshalBinary(entry)
			if err == nil {
				_, err = out.Write(record.Append(out.AvailableBuffer(), raw))
			}
			return err
		}
		err := errors.Join(older.advance(encoder), newer.advance(encoder))
		for err == nil && (older.key != nil || newer.key != nil) {
			switch order := bytes.Compare(older.key, newer.key); {
			case newer.key == nil || older.key != nil && order < 0:
				err = errors.Join(write(&older.entry), older.advance(encoder))
			case older.key == nil || order > 0:
				err = errors.Join(write(&newer.entry), newer.advance(encoder))
			default:
				if newer.entry.DeadEntry == nil {
					newer.entry.Type = older.entry.Type
					err = write(&newer.entry)
				}
				err = errors.Join(err, older.advance(encoder), newer.advance(encoder))
			}
		}
		err = errors.Join(err, out.Flush())
		j.Hash = hex.EncodeToString(sum.Sum(nil))
		return err
	})
}
