package kv

import (
	"bytes"
	"encoding/binary"
)

// An entryCache keeps the entries that were put last. It holds no pointers, so the garbage collector never scans it.
type entryCache struct {
	// ring has a record for each put: the lengths of its key and its entry, then both. A record never wraps round.
	ring []byte
	end  uint64 // counts all bytes that the ring has had, so a record is overwritten once end is a whole ring past it
	sets [][cacheWays]cacheSlot
}

// A cacheSlot finds the record of a key. Of those with its hash, only the newest has a slot.
type cacheSlot struct{ hash, start uint64 }

const (
	cacheWays       = 4
	cacheRecordHead = 8
	// bytesPerSlot is small enough that the ring, and not the slots, decides what is kept.
	bytesPerSlot = 128
)

func newEntryCache(size int64) entryCache {
	sets := max(size/bytesPerSlot/cacheWays, 1)
	ring := make([]byte, max(size-sets*cacheWays*16, cacheRecordHead))
	// Starting past one whole ring makes every empty slot look overwritten.
	return entryCache{ring: ring, end: 2 * uint64(len(ring)), sets: make([][cacheWays]cacheSlot, sets)}
}

func (c *entryCache) setOf(hash uint64) *[cacheWays]cacheSlot {
	return &c.sets[(hash>>32)*uint64(len(c.sets))>>32]
}

// get returns nil and true for a key that is known to be absent. The bytes last until the next put.
func (c *entryCache) get(hash uint64, space Space, key []byte) (entry []byte, found bool) {
	for _, slot := range c.setOf(hash) {
		if slot.hash != hash || c.end-slot.start > uint64(len(c.ring)) {
			continue
		}
		record := c.ring[slot.start%uint64(len(c.ring)):]
		keyEnd := cacheRecordHead + binary.LittleEndian.Uint32(record)
		if Space(record[cacheRecordHead]) != space || !bytes.Equal(record[cacheRecordHead+1:keyEnd], key) {
			return nil, false
		}
		if size := binary.LittleEndian.Uint32(record[4:]); size > 0 {
			entry = record[keyEnd : keyEnd+size]
		}
		return entry, true
	}
	return nil, false
}

// put replaces what is known of a key. An entry that would push out many others is only forgotten.
func (c *entryCache) put(hash uint64, space Space, key, entry []byte) {
	set := c.setOf(hash)
	slot := &set[0]
	for i := range set {
		if set[i].hash == hash {
			slot = &set[i]
			break
		}
		if set[i].start < slot.start {
			slot = &set[i]
		}
	}
	size, whole := uint64(cacheRecordHead+1+len(key)+len(entry)), uint64(len(c.ring))
	if *slot = (cacheSlot{}); size > whole/8 {
		return
	}
	if left := whole - c.end%whole; left < size {
		c.end += left
	}
	record := c.ring[c.end%whole:][:0]
	record = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(record, uint32(1+len(key))), uint32(len(entry)))
	_ = append(append(append(record, byte(space)), key...), entry...)
	*slot = cacheSlot{hash, c.end}
	c.end += size
}
