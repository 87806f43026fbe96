package index

import (
	"bytes"
	"encoding/binary"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// onlyAmountsDiffer reports whether an update leaves alone every field that a term is made from. Most change only
// balances, liabilities and sequence numbers, and seeing that is far quicker than making the terms. False is always safe.
func onlyAmountsDiffer(key, before, after []byte) bool {
	const lastModified, accountID, amount, liabilities = 4, 36, 8, 16
	t := ledgerkey.Type(key)
	switch {
	case before == nil || after == nil:
		return false
	case t == storage || t == code:
		return !ledgerkey.IsInstance(key) // the others' terms come from the key
	}
	c := comparison{before: before, after: after, equal: len(before) == len(after)}
	c.skip(lastModified)
	c.same(4)
	switch t {
	case account:
		c.same(accountID)
		c.skip(amount + 8 + 4)         // with the sequence number and the count of subentries
		c.same(c.word()*accountID + 4) // the inflation destination and the flags
		c.same((c.word()+3)&^3 + 4)    // the home domain and the thresholds
		for signers := c.word(); signers > 0 && c.equal; signers-- {
			c.equal = xdr.SignerKeyType(c.word()) != xdr.SignerKeyTypeSignerKeyTypeEd25519SignedPayload && c.equal
			c.same(32 + 4)
		}
		if c.word() == 1 {
			if c.skip(liabilities); c.word() == 2 {
				c.skip(8) // the counts of sponsorships
				for sponsors := c.word(); sponsors > 0 && c.equal; sponsors-- {
					c.same(c.word() * accountID)
				}
				if c.word() == 3 {
					c.skip(4 + 4 + 8) // when the sequence number changed
				}
			}
		}
	case trustLine:
		c.same(accountID)
		c.sameAsset()
		if c.skip(2*amount + 4); c.word() == 1 { // the balance, the limit and the flags
			c.skip(liabilities)
		}
	case offer:
		c.same(accountID + 8)
		c.sameAsset()
		c.sameAsset()
		c.skip(amount)
	case pool:
		c.same(32 + 4)
		c.sameAsset()
		c.sameAsset()
		c.skip(4 + 4*amount) // the fee, the reserves, the shares and the count of trust lines
	}
	return c.equal && bytes.Equal(c.before, c.after)
}

// A comparison walks the XDR of two entries side by side, for as long as they are equal.
type comparison struct {
	before, after []byte
	equal         bool
}

func (c *comparison) skip(size int) (before, after []byte) {
	if c.equal = c.equal && size <= len(c.before); !c.equal {
		return nil, nil
	}
	before, after, c.before, c.after = c.before[:size], c.after[:size], c.before[size:], c.after[size:]
	return before, after
}

func (c *comparison) same(size int) []byte {
	before, after := c.skip(size)
	c.equal = c.equal && bytes.Equal(before, after)
	return before
}

// word compares a count or a union's tag, and returns it.
func (c *comparison) word() int {
	if raw := c.same(4); c.equal {
		return int(binary.BigEndian.Uint32(raw))
	}
	return 0
}

func (c *comparison) sameAsset() {
	sizes := [...]int{0, 4 + 36, 12 + 36, 32} // of lumens, two lengths of code with an issuer, and a pool's shares
	kind := c.word()
	if c.equal = c.equal && kind < len(sizes); c.equal {
		c.same(sizes[kind])
	}
}
