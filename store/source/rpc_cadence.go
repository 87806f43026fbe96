package source

import (
	"time"
)

// cadence learns how often ledgers appear at a server's tip, so that few requests come too early.
// It looks a little before each ledger is due, which keeps it from drifting late.
type cadence struct {
	poll    time.Duration // the longest pause once a ledger is due
	period  time.Duration // zero until it has been measured
	arrived time.Time     // when the last page at the tip was asked for; zero away from the tip
}

// reachedTip notes that a request made at now brought count ledgers, the last of them the server's newest.
func (c *cadence) reachedTip(now time.Time, count int) {
	if !c.arrived.IsZero() {
		// A stall of the network says little about the ledgers after it.
		sample := min(now.Sub(c.arrived)/time.Duration(count), 10*c.poll)
		if c.period == 0 || count > 1 {
			c.period = sample
		}
		c.period += (min(sample, 2*c.period+c.poll) - c.period) / 4
	}
	c.arrived = now
}

func (c *cadence) leftTip() { c.arrived = time.Time{} }

// pause returns how long to wait, from now, before the next look.
func (c *cadence) pause(now time.Time) time.Duration {
	if c.period == 0 || c.arrived.IsZero() {
		return c.poll
	}
	late := now.Sub(c.arrived) - c.period*9/10
	if late < 0 {
		return -late
	}
	return min(max(c.period/5, late/2, c.poll/10), c.poll)
}
