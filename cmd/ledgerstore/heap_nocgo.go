//go:build !cgo

package main

// heapEighths is Go's share of the memory budget, which includes Pebble's half.
const heapEighths = 7

const splitHeapCost = 0
