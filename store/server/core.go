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

// A coreEntry is not the SDK's type, which would drop a TTL of 0, and has other field names for the raw route.
type coreEntry struct {
	Entry     []byte  `json:"entry,omitempty"`
	LiveUntil *uint32 `json:"liveUntilLedgerSeq,omitempty"`
	State     string  `json:"state,omitempty"`
}

func coreResponse(entries pieces, ledger uint32) pieces {
	end := fmt.Sprintf(`"ledgerSeq":%d}`, ledger)
	if len(entries) == 0 {
		return entries.between("{", end)
	}
	return entries.between(`{"entries":[`, "],"+end)
}

type coreRequest struct {
	keys   []string
	ledger *uint32
}

// coreRoute speaks stellar-core's dialect, in which every failure is a 404 with a few words.
func (h *Handler) coreRoute(answer func(context.Context, coreRequest, *allowance) (pieces, error)) route {
	return func(ctx context.Context, in request) reply {
		var response pieces
		parsed, err := parseCoreRequest(in.body)
		if err == nil {
			response, err = answer(ctx, parsed, in.allowance)
			h.watch(err)
		}
		if err != nil {
			return coreFailure(err)
		}
		return jsonReply(http.StatusOK, response)
	}
}

func coreFailure(err error) reply {
	if errors.Is(err, errLedgerGone) {
		err = coreRefusal("Ledger not found")
	}
	if _, refused := errors.AsType[coreRefusal](err); refused {
		return refuseInText(http.StatusNotFound, err)
	}
	return textReply(http.StatusNotFound, "exception: "+message(err))
}

func refuseAsCore(status int, err error) reply {
	if errors.Is(err, errTooSlow) {
		return coreFailure(err)
	}
	return refuseInText(status, err)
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

func (h *Handler) getLedgerEntry(ctx context.Context, r coreRequest, allowance *allowance) (_ pieces, err error) {
	if len(r.keys) == 0 {
		return nil, coreRefusal("Must specify key " + keyHint)
	}
	keys, seen := make([]xdr.LedgerKeyView, len(r.keys)), keySet{}
	for i, text := range r.keys {
		switch keys[i], err = decodeKeyAt(i, text); {
		case err != nil:
			return nil, err
		case typeOf(keys[i]) == xdr.LedgerEntryTypeTtl:
			return nil, coreRefusal("TTL keys are not allowed")
		case !seen.add(keys[i]):
			return nil, coreRefusal("Duplicate keys")
		}
	}
	ledger, release, err := h.acquire(query.Moment{Ledger: r.ledger}, false)
	if err != nil {
		return nil, err
	}
	defer release()
	var entries pieces
	for _, key := range keys {
		item, err := ledger.LookupRaw(key)
		if err != nil {
			return nil, err
		}
		var out coreEntry
		if out.State, out.LiveUntil = coreState(key, item); out.State != coreNotFound {
			out.Entry = item.Entry
		}
		if err := addEntry(ctx, &entries, allowance, out); err != nil {
			return nil, err
		}
	}
	return coreResponse(entries, ledger.Sequence()), nil
}

func (h *Handler) getLedgerEntryRaw(ctx context.Context, r coreRequest, allowance *allowance) (_ pieces, err error) {
	if len(r.keys) == 0 {
		return nil, errors.New("Must specify ledger key " + keyHint) //nolint:staticcheck // stellar-core's words
	}
	ledger, release, err := h.acquire(query.Moment{Ledger: r.ledger}, false)
	if err != nil {
		return nil, err
	}
	defer release()
	var entries pieces
	seen := keySet{}
	for i, text := range r.keys {
		key, err := decodeKeyAt(i, text)
		var raw []byte
		if err == nil && seen.add(key) {
			raw, err = ledger.GetRaw(key)
		}
		if err == nil && raw != nil {
			err = addEntry(ctx, &entries, allowance, coreEntry{Entry: raw})
		}
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	return coreResponse(entries, ledger.Sequence()), nil
}
