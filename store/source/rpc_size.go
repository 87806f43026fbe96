package source

const (
	firstPageLimit = 10
	maxPageLimit   = 200 // stellar-rpc's default ceiling
	maxPageBytes   = 16 << 20
	// ceilingPages is for how many full pages a learned ceiling holds. The server may only have been busy.
	ceilingPages = 100
)

// pageSize learns how many ledgers to ask a server for. Servers refuse a large page in many
// ways, so a size counts as too large only if it fails and a smaller one then works.
type pageSize struct {
	bytes   uint // the meta that a page should hold
	limit   uint // for the next request
	trusted uint // the largest size that is expected to work
	capped  int  // the full pages to go before limit may pass trusted again

	failed    uint // the limit at the start of the present run of failures, or zero
	exhausted bool // a single ledger has failed too, so the size is not the cause
}

// newPageSize aims at pages that fit in the read-ahead, so that the server is seldom kept waiting in the middle of one.
func newPageSize(readAhead int) pageSize {
	return pageSize{bytes: uint(min(readAhead, maxPageBytes)), limit: firstPageLimit, trusted: firstPageLimit}
}

// shrink picks the size to try after a failure. It returns false if none is left.
func (s *pageSize) shrink() bool {
	first := s.failed == 0
	if first {
		s.failed = s.limit
	}
	switch {
	case s.limit > s.trusted:
		s.limit = s.trusted
	case first: // a trusted size gets a second try
	case s.limit > 1:
		s.limit /= 2
	default:
		s.exhausted = true
	}
	return !s.exhausted
}

// excuse forgets the present run of failures, which had another cause than the size.
func (s *pageSize) excuse() {
	s.limit, s.failed, s.exhausted = max(s.limit, s.failed), 0, false
}

// served sizes the next page after one that held count ledgers in so many bytes.
func (s *pageSize) served(count, bytes uint) {
	full := count >= s.limit
	if s.limit < s.failed && !s.exhausted {
		s.trusted, s.capped, s.failed = s.limit, ceilingPages, 0
	} else if full {
		s.trusted, s.capped = max(s.trusted, s.limit), max(s.capped-1, 0)
	}
	s.excuse()
	if full {
		s.limit = min(2*s.limit, 2*s.trusted, maxPageLimit)
	}
	if s.capped > 0 {
		s.limit = min(s.limit, s.trusted)
	}
	s.limit = max(min(s.limit, s.bytes/max(bytes/count, 1)), 1)
}
