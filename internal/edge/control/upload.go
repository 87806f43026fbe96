package control

import (
	"cmp"
	"context"
	"io"
	"sync"
)

// An upload is a file that the caller is storing, with content from the holder. Storing may take several attempts,
// each from the first byte. For each one the holder calls NextAttempt, Write as often as it needs, and EndAttempt.
type upload struct {
	begun  chan nothing
	ended  chan error
	done   chan nothing
	result error // set before done is closed

	mu       sync.Mutex
	to       io.Writer // nil between attempts
	writeErr error     // kept on this side, where its type says whether to try again
}

func (s *service) Put(file fileName, r *reply) error {
	if file.Archive != 0 {
		return inArchive(s, file, r, func(archive Archive) error {
			return s.startUpload(r, func(write func(io.Writer) error) error { return archive.Put(s.ctx, file.Name, write) })
		})
	}
	if err := s.checkNamed(file.Name); err != nil {
		return err
	}
	r.Failure = failureOf(s.startUpload(r, func(write func(io.Writer) error) error { return s.here.WriteFile(file.Name, write) }))
	return nil
}

func (s *service) startUpload(r *reply, put func(write func(io.Writer) error) error) error {
	u := &upload{begun: make(chan nothing, 1), ended: make(chan error, 1), done: make(chan nothing)}
	r.Handle = s.keep(u)
	s.mu.Lock() // so that close waits for every upload that starts
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	s.uploads.Go(func() {
		defer close(u.done)
		u.result = put(func(to io.Writer) error { return u.attempt(s.ctx, to) })
	})
	return nil
}

// NextAttempt answers yes when the content is wanted, and otherwise with the upload's result.
func (s *service) NextAttempt(h handle, r *reply) error {
	return with(s, h, r, func(u *upload) error {
		select {
		case <-u.begun:
			r.Yes = true
			return nil
		case <-u.done:
			s.forget(h)
			return u.result
		}
	})
}

func (s *service) EndAttempt(end attemptEnd, r *reply) error {
	return with(s, end.Of, r, func(u *upload) error {
		u.ended <- end.Failure.err()
		return nil
	})
}

func (u *upload) attempt(ctx context.Context, to io.Writer) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	_ = u.redirect(to)
	u.begun <- nothing{}
	select {
	case err = <-u.ended:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return cmp.Or(u.redirect(nil), err)
}

// redirect returns the error of the writer before.
func (u *upload) redirect(to io.Writer) (err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	err, u.to, u.writeErr = u.writeErr, to, nil
	return err
}

func (u *upload) Write(p []byte) (n int, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.to == nil {
		return 0, context.Canceled
	}
	n, err = u.to.Write(p)
	u.writeErr = cmp.Or(u.writeErr, err)
	return n, err
}
