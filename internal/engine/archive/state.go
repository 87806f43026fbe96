package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

const (
	maxStateSize       = 1 << 20
	newestStateVersion = 2
)

// ErrNothingPublished means that the state file is at ledger 0, as stellar-core writes it for a new archive.
var ErrNothingPublished = errors.New("the state file has no currentLedger above zero: nothing has been published there")

// A State is the content of a history archive state file.
type State struct {
	Ledger     uint32
	Passphrase string // empty in old archives
	Lists      bucketlist.Pair
}

type stateFile struct {
	Version    int              `json:"version"`
	Server     string           `json:"server"`
	Ledger     uint32           `json:"currentLedger"`
	Passphrase string           `json:"networkPassphrase,omitempty"`
	Live       *bucketlist.List `json:"currentBuckets"`
	Hot        *bucketlist.List `json:"hotArchiveBuckets,omitempty"`
}

// ReadState parses a state file, in UTF-8 or, if it starts with a byte order mark, in UTF-16.
func ReadState(r io.Reader) (State, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxStateSize+1))
	if err != nil {
		return State{}, err
	}
	if len(text) > maxStateSize {
		return State{}, errors.New("not a history state file: it is larger than 1 MiB")
	}
	var file stateFile
	switch err := json.Unmarshal(text, &file); {
	case file.Version > newestStateVersion:
		return State{}, fault.New(fault.ErrUnsupported, "state file version %d is newer than this ledgerstore reads (%d); upgrade ledgerstore", file.Version, newestStateVersion)
	case err != nil:
		return State{}, fmt.Errorf("not a history state file: %w", err)
	case file.Live == nil:
		return State{}, errors.New("not a history state file: it has no currentBuckets")
	case file.Ledger == 0:
		return State{}, ErrNothingPublished
	}
	state := State{Ledger: file.Ledger, Passphrase: file.Passphrase, Lists: bucketlist.Pair{bucketlist.Live: *file.Live}}
	if file.Hot != nil {
		state.Lists[bucketlist.Hot] = *file.Hot
	}
	return state, nil
}

// WriteState writes a state file, of version 2 if the ledger's protocol has a hot archive.
func WriteState(w io.Writer, state State, hotArchive bool) error {
	file := stateFile{Version: 1, Server: "ledgerstore", Ledger: state.Ledger, Passphrase: state.Passphrase, Live: &state.Lists[bucketlist.Live]}
	if hotArchive {
		file.Version, file.Hot = 2, &state.Lists[bucketlist.Hot]
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "    ")
	return encoder.Encode(file)
}
