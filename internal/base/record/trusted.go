package record

// Trusted is embedded in this module's own bucket iterators and sources, whose order and hash are right by
// construction. Package buckets then skips the checks that it makes on a caller's.
type Trusted struct{}

func (Trusted) trusted() {}

// A Voucher is anything that embeds [Trusted]. No other module can implement it.
type Voucher interface{ trusted() }
