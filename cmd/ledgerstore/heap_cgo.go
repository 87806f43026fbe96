//go:build cgo

package main

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>

// By default glibc gives each thread an arena, any of which can grow to the size of Pebble's whole cache, and it keeps
// freed memtables. This must run before Go starts its threads.
__attribute__((constructor)) static void boundMalloc(void) {
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
}
#endif
*/
import "C"

// heapEighths is Go's share of the memory budget. With cgo, Pebble's half comes from malloc and is outside it.
const heapEighths = 3

// splitHeapCost comes out of the store's budget, since neither heap can use what the other has free.
const splitHeapCost = 24 << 20
