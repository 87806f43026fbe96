// Package indexes holds the benchmarks of the indexes, whose results are in docs/indexes.md.
//
// Each reports ratios between things that it measures in turns, in one process, so a busy machine changes them little.
package indexes
