package kv

import "sync"

const prefetchSlabs, prefetchSlabSize = 3, 256 << 10

// A Prefetcher walks a whole space on a goroutine of its own, so that decoding Pebble's blocks overlaps with the
// caller's work. It is used between Enter and Leave, and must be closed.
type Prefetcher struct {
	full, free chan []byte
	slab, rest []byte
	err        error // set before full is closed
	stop       chan struct{}
	reader     sync.WaitGroup
}

// Prefetch starts to read a space.
func (v *View) Prefetch(space Space) *Prefetcher {
	p := &Prefetcher{full: make(chan []byte, prefetchSlabs), free: make(chan []byte, prefetchSlabs), stop: make(chan struct{})}
	for range prefetchSlabs - 1 {
		p.free <- nil
	}
	p.reader.Go(func() {
		defer close(p.full)
		var slab []byte
		p.err = v.Each(space.Key(nil), func(key, value []byte) error {
			if slab = AppendPair(slab, space, key[1:], value); len(slab) < prefetchSlabSize {
				return nil
			}
			p.full <- slab
			select {
			case slab = <-p.free:
				return nil
			case <-p.stop:
				slab = nil
				return ErrClosed
			}
		})
		if len(slab) > 0 {
			p.full <- slab
		}
	})
	return p
}

// Next returns the next key and value, valid until the next call. The key is nil at the end or after an error.
func (p *Prefetcher) Next() (key, value []byte, err error) {
	if len(p.rest) == 0 {
		if p.slab != nil {
			p.free <- p.slab[:0]
		}
		if p.slab = <-p.full; p.slab == nil {
			return nil, nil, p.err
		}
		p.rest = p.slab
	}
	key, value, p.rest = CutPair(p.rest)
	return key, value, nil
}

// Close stops the reading.
func (p *Prefetcher) Close() {
	close(p.stop)
	p.reader.Wait()
}
