package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
)

const (
	configName    = ".config.json"
	maxConfigSize = 1 << 20
)

// extensions are those of SEP-54 and of older exporters.
var extensions = [...]string{".xdr.zst", ".xdr.zstd"}

// LakeSizes are the two numbers from which the names of a lake's files follow. The zero value means that they are not given.
type LakeSizes struct {
	LedgersPerBatch     uint32 `json:"ledgersPerBatch"`
	BatchesPerPartition uint32 `json:"batchesPerPartition"`
}

func (s LakeSizes) given() bool { return s.LedgersPerBatch > 0 }

func (s LakeSizes) describe() string {
	return fmt.Sprintf("batches of %d and partitions of %d", s.LedgersPerBatch, max(s.BatchesPerPartition, 1))
}

// layout is a lake's configuration, and the names that follow from it.
// Batch n holds the ledgers from n*LedgersPerBatch on.
type layout struct {
	NetworkPassphrase string `json:"networkPassphrase"`
	Compression       string `json:"compression"`
	LakeSizes
}

func parseLayout(data []byte) (l layout, err error) {
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &l); err != nil {
		return l, err
	}
	if l.LedgersPerBatch == 0 {
		return l, errors.New("ledgersPerBatch is missing or zero")
	}
	if l.Compression != "" && l.Compression != "zstd" && l.Compression != "zst" {
		return l, fmt.Errorf("the compression is %q, and only zstd is supported", l.Compression)
	}
	return l, nil
}

func (l layout) batchOf(ledger uint32) uint32 { return ledger / l.LedgersPerBatch }

// span returns the range of ledgers that a batch is named for.
func (l layout) span(batch uint32) (first, last uint32) {
	return aligned(batch*l.LedgersPerBatch, uint64(l.LedgersPerBatch))
}

// aligned returns the run of size ledgers, counted from zero, that holds ledger.
func aligned(ledger uint32, size uint64) (first, last uint32) {
	start := uint64(ledger) / size * size
	return uint32(start), uint32(min(start+size-1, math.MaxUint32))
}

// stem returns a batch's name without its extension.
func (l layout) stem(batch uint32) string {
	first, last := l.span(batch)
	if l.BatchesPerPartition <= 1 {
		return rangeName(first, last)
	}
	return rangeName(aligned(first, uint64(l.LedgersPerBatch)*uint64(l.BatchesPerPartition))) + "/" + rangeName(first, last)
}

// rangeName makes newer ranges sort first.
func rangeName(first, last uint32) string {
	name := fmt.Sprintf("%08X--%d", math.MaxUint32-first, first)
	if last != first {
		name += fmt.Sprintf("-%d", last)
	}
	return name
}

var rangeNamePattern = regexp.MustCompile(`^[0-9A-F]{8}--(\d+)(?:-\d+)?(?:/|\.xdr\.zstd?)$`)

// firstInName returns the first ledger of the partition or batch that a directory entry names.
func firstInName(name string) (ledger uint32, ok bool) {
	match := rangeNamePattern.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	first, err := strconv.ParseUint(match[1], 10, 32)
	return uint32(first), err == nil
}
