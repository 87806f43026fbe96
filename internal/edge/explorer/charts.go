package explorer

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A bar is one row of a bar chart. Width is a percentage.
type bar struct{ Label, Value, Width, Class string }

func newBar(label, value string, fraction float64) bar {
	if fraction > 0 {
		fraction = max(fraction, 0.005) // one entry among thousands must still show
	}
	return bar{Label: label, Value: value, Width: fmt.Sprintf("%.1f%%", 100*fraction)}
}

// A level is one offer of an order book.
type level struct{ price, amount float64 }

// A depthChart has an SVG path for each side of a book, in a square of 100, and the labels of its axes.
type depthChart struct{ Bids, Asks, Lowest, Middle, Highest, Deepest string }

// newDepthChart takes each side from its best price, and returns nil if both are empty. Its prices are on a logarithmic
// scale, and it leaves out the offers that are so far from the best that they would flatten the rest.
func newDepthChart(bids, asks []level) *depthChart {
	const reach, margin = 4, 1.01
	low, high, deepest := math.Inf(1), 0.0, 0.0
	sides := [][]level{bids, asks}
	for i, side := range sides {
		sides[i] = slices.DeleteFunc(slices.Clone(side), func(l level) bool {
			return l.price <= 0 || l.price > side[0].price*reach || l.price < side[0].price/reach
		})
		depth := 0.0
		for _, l := range sides[i] {
			low, high, depth = min(low, l.price), max(high, l.price), depth+l.amount
		}
		deepest = max(deepest, depth)
	}
	if deepest <= 0 {
		return nil
	}
	spare := max(math.Pow(high/low, 0.05), margin)
	low, high = low/spare, high*spare
	path := func(side []level, edge int) string {
		var steps strings.Builder
		depth, move := 0.0, "M%.2f 100"
		for _, l := range side {
			depth += l.amount
			fmt.Fprintf(&steps, move+"V%.2f", 100*math.Log(l.price/low)/math.Log(high/low), 100-96*depth/deepest)
			move = "H%.2f"
		}
		if depth > 0 {
			fmt.Fprintf(&steps, "H%dV100Z", edge)
		}
		return steps.String()
	}
	label := func(price float64) string { return fmt.Sprintf("%.4g", price) }
	return &depthChart{path(sides[0], 0), path(sides[1], 100), label(low), label(math.Sqrt(low * high)), label(high), humanize.CommafWithDigits(deepest, 2)}
}
