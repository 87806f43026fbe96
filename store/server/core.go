package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// maxCoreKeys is this server's own limit; stellar-core has none.
const maxCoreKeys = 1000

// A coreRefusal is a failure that stellar-core words without "exception: ". Clients match these words.
type coreRefusal string

func (r coreRefusal) Error() string { return string(r) }

const keyHint = "in POST body: key=<LedgerKey in base64 XDR format>"

// The SDK's types would drop a TTL of 0, and have other field names for the raw route.
type (
	coreResponse struct {
		Entries []coreEntry `json:"entries,omitempty"`
		Ledger  uint32      `json:"ledgerSeq"`
	}
	coreEntry struct {
		Entry     []byte  `json:"entry,omitempty"`
		LiveUntil *uint32 `json:"liveUntilLedgerSeq,omitempty"`
		State     string  `json:"state,omitempty"`
	}
)

type coreRequest struct {
	keys   []string
	ledger *uint32
}

// coreRoute speaks stellar-core's dialect, in which every failure is a 404 with a few words.
func (s *Server) coreRoute(answer func(context.Context, coreRequest) (coreResponse, error)) route {
	return func(ctx context.Context, in request) reply {
		var response coreResponse
		parsed, err := parseCoreRequest(in.body)
		if err == nil {
			response, err = answer(ctx, parsed)
			s.watch(err)
		}
		if errors.Is(err, errLedgerGone) {
			err = coreRefusal("Ledger not found")
		}
		switch _, refused := errors.AsType[coreRefusal](err); {
		case err == nil:
			return jsonReply(http.StatusOK, response)
		case refused:
			return textReply(http.StatusNotFound, err.Error()+"\n")
		default:
			return textReply(http.StatusNotFound, "exception: "+err.Error())
		}
	}
}

func parseCoreRequest(body []byte) (r coreRequest, err error) {
	form, err := url.ParseQuery(strings.TrimSpace(string(body)))
	if err != nil {
		return r, err
	}
	if r.keys = form["key"]; len(r.keys) > maxCoreKeys {
		return r, coreRefusal(fmt.Sprintf("Too many keys: the limit is %d", maxCoreKeys))
	}
	switch values := form["ledgerSeq"]; len(values) {
	case 0:
		return r, nil
	case 1:
		sequence, err := strconv.ParseUint(values[0], 10, 32)
		if err != nil {
			return r, errors.New("Failed to parse 'ledgerSeq' argument") //nolint:staticcheck // stellar-core's words
		}
		r.ledger = new(uint32(sequence))
		return r, nil
	default:
		return r, errors.New("Expected exactly one 'ledgerSeq' argument") //nolint:staticcheck // stellar-core's words
	}
}

func decodeKeyAt(i int, text string) (xdr.LedgerKeyView, error) {
	key, err := query.DecodeKey(text)
	if err != nil {
		err = fmt.Errorf("cannot read the key at index %d: %w", i, err)
	}
	return key, err
}

func (s *Server) getLedgerEntry(ctx context.Context, r coreRequest) (response coreResponse, err error) {
	if len(r.keys) == 0 {
		return response, coreRefusal("Must specify key " + keyHint)
	}
	keys, seen := make([]xdr.LedgerKeyView, len(r.keys)), keySet{}
	for i, text := range r.keys {
		switch keys[i], err = decodeKeyAt(i, text); {
		case err != nil:
			return response, err
		case typeOf(keys[i]) == xdr.LedgerEntryTypeTtl:
			return response, coreRefusal("TTL keys are not allowed")
		case !seen.add(keys[i]):
			return response, coreRefusal("Duplicate keys")
		}
	}
	ledger, err := s.ledgers.acquire(r.ledger, false)
	if err != nil {
		return response, err
	}
	defer s.ledgers.release(ledger)
	response = coreResponse{Entries: make([]coreEntry, len(keys)), Ledger: ledger.Sequence()}
	room := budget(s.limits.answer)
	for i, key := range keys {
		item, err := ledger.LookupRaw(key)
		out := &response.Entries[i]
		if out.State, out.LiveUntil = coreState(key, item); out.State != coreNotFound {
			out.Entry = item.Entry
		}
		if err = cmp.Or(err, room.spend(ctx, base64Size(out.Entry))); err != nil {
			return response, err
		}
	}
	return response, nil
}

func (s *Server) getLedgerEntryRaw(ctx context.Context, r coreRequest) (response coreResponse, err error) {
	if len(r.keys) == 0 {
		return response, errors.New("Must specify ledger key " + keyHint) //nolint:staticcheck // stellar-core's words
	}
	ledger, err := s.ledgers.acquire(r.ledger, false)
	if err != nil {
		return response, err
	}
	defer s.ledgers.release(ledger)
	response.Ledger = ledger.Sequence()
	room, seen := budget(s.limits.answer), keySet{}
	for i, text := range r.keys {
		key, err := decodeKeyAt(i, text)
		if err != nil {
			return response, err
		}
		var raw []byte
		if seen.add(key) {
			raw, err = ledger.GetRaw(key)
		}
		if raw != nil {
			response.Entries = append(response.Entries, coreEntry{Entry: raw})
		}
		if err = cmp.Or(err, room.spend(ctx, base64Size(raw))); err != nil {
			return response, err
		}
	}
	return response, nil
}
