package record_test

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// scan returns the records, joined again, and the error that ended them.
func scan(src io.Reader, limit int) (joined []byte, err error) {
	plain, err := record.Decompress(src)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	scanner := record.NewScanner(plain, limit)
	defer scanner.Release()
	for {
		rec, err := scanner.Next()
		if err != nil {
			return joined, err
		}
		if joined = append(joined, rec...); scanner.Offset() != int64(len(joined)) {
			return joined, errors.New("the offset is wrong")
		}
	}
}

func records(sizes ...int) (stream []byte) {
	for i, size := range sizes {
		stream = record.Append(stream, bytes.Repeat([]byte{byte(i + 1)}, size))
	}
	return stream
}

func gzipped(plain []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

func TestRecordsOfAnySizeAndEncodingComeBackWhole(t *testing.T) {
	plain := records(0, 1, 1<<20, 7, 5<<20, 3)
	encoder, _ := zstd.NewWriter(nil)
	for name, src := range map[string]io.Reader{
		"plain":       bytes.NewReader(plain),
		"short reads": iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(plain))),
		"gzip":        bytes.NewReader(gzipped(plain)),
		"two gzips":   bytes.NewReader(append(gzipped(plain[:100]), gzipped(plain[100:])...)),
		"zstd":        bytes.NewReader(encoder.EncodeAll(plain, nil)),
	} {
		if got, err := scan(src, 5<<20); !errors.Is(err, io.EOF) || !bytes.Equal(got, plain) {
			t.Errorf("%s: read %d of %d bytes, then %v", name, len(got), len(plain), err)
		}
	}
}

func TestMalformedInputIsRefused(t *testing.T) {
	whole := records(8, 8)
	for want, stream := range map[string][]byte{
		"offset 12: the input is cut after 2":  whole[:14],
		"offset 12: the input is cut after 11": whole[:23],
		"is not a record mark":                 []byte("<html>"),
		"the limit is 100":                     records(101),
		"the compressed input is cut":          gzipped(whole)[:len(gzipped(whole))-1],
	} {
		if _, err := scan(bytes.NewReader(stream), 100); !errors.Is(err, record.ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrMalformed with %q", err, want)
		}
	}
}

func TestFailingReaderIsNotMalformedInput(t *testing.T) {
	broken := errors.New("broken")
	for _, start := range [][]byte{records(8), gzipped(records(8))[:15]} {
		if _, err := scan(io.MultiReader(bytes.NewReader(start), iotest.ErrReader(broken)), 100); !errors.Is(err, broken) || errors.Is(err, record.ErrMalformed) {
			t.Errorf("got %v, want the reader's own error", err)
		}
	}
}

func TestALengthAloneAllocatesLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := scan(bytes.NewReader(append(record.AppendMark(nil, record.MaxMetaSize), "only this"...)), record.MaxMetaSize)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, record.ErrMalformed) || allocated > 4<<20 {
		t.Errorf("allocated %d bytes and gave %v", allocated, err)
	}
}

func FuzzScanner(f *testing.F) {
	f.Add(records(0, 4, 9))
	f.Add(gzipped(records(4)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		got, err := scan(bytes.NewReader(stream), 1<<10)
		ended := errors.Is(err, io.EOF)
		if !ended && !errors.Is(err, record.ErrMalformed) {
			t.Errorf("unclassified error: %v", err)
		}
		if isPlain := len(stream) > 0 && stream[0] == 0x80; isPlain && (!bytes.HasPrefix(stream, got) || ended != (len(got) == len(stream))) {
			t.Errorf("read %x of %x, then %v", got, stream, err)
		}
	})
}
