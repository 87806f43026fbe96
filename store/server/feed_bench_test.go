package server

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/bench/fixture"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// BenchmarkFeed compares the median time to close a ledger of 260 transactions in two equal stores, of which one has a
// thousand subscribers to a busy account each. The stores take turns of 50 ledgers, with or without a pause between two
// ledgers. The clients share the process. Run it with -benchtime 1x.
func BenchmarkFeed(b *testing.B) {
	for name, pause := range map[string]time.Duration{"paced": 100 * time.Millisecond, "back-to-back": 0} {
		b.Run(name, func(b *testing.B) {
			var turns [2]func()
			var times [2][]time.Duration
			for side := range turns {
				s, picker := fixture.Store(b)
				_, url := start(b, s)
				for range 1000 * side {
					feed := subscribe(b, url+"/changes?account="+picker.Payment()[0].Account.AccountId.Address(), "")
					go func() { _, _ = io.Copy(io.Discard, feed.lines) }()
				}
				picker = picker.Picker() // so that both sides close the same ledgers
				turns[side] = func() {
					began := time.Now()
					_, err := picker.CloseLedger(b.Context(), s, s.Sequence()+1, 260)
					storetest.Check(b, err)
					times[side] = append(times[side], time.Since(began))
					time.Sleep(pause)
				}
			}
			for turn := range 8 {
				for range 50 {
					turns[turn%2]()
				}
				time.Sleep(time.Second) // for the subscribers to finish
			}
			slices.Sort(times[0])
			slices.Sort(times[1])
			middle := len(times[0]) / 2
			b.ReportMetric(times[0][middle].Seconds()*1000, "alone-ms")
			b.ReportMetric(float64(times[1][middle])/float64(times[0][middle]), "subscribed/alone")
		})
	}
}
