package source

import (
	"context"
	"io"
)

// feed runs a producer ahead of its consumer, who never waits past the end of the context.
type feed[T any] struct {
	ctx   context.Context
	items chan T
	err   error // the producer's, readable once items is closed
}

// startFeed runs produce, at most depth items ahead. emit returns an error once ctx has ended.
func startFeed[T any](ctx context.Context, depth int, produce func(emit func(T) error) error) *feed[T] {
	f := &feed[T]{ctx: ctx, items: make(chan T, depth)}
	go func() {
		defer close(f.items)
		f.err = produce(func(item T) error {
			select {
			case f.items <- item:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	}()
	return f
}

// next returns the next item, or after the last one the producer's error or io.EOF.
func (f *feed[T]) next() (item T, err error) {
	var ok bool
	select {
	case item, ok = <-f.items:
	case <-f.ctx.Done():
	}
	switch {
	case f.ctx.Err() != nil:
		return item, f.ctx.Err()
	case ok:
		return item, nil
	case f.err != nil:
		return item, f.err
	}
	return item, io.EOF
}
