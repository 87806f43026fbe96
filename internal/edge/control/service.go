package control

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
)

// A service answers the holder's calls, in the caller's process. Its exported methods are the protocol.
type service struct {
	ctx     context.Context // ends at an interrupt, and with the command
	cancel  context.CancelFunc
	request Request
	here    Surroundings
	outcome chan Outcome

	mu      sync.Mutex
	last    handle
	open    map[handle]any
	uploads sync.WaitGroup
}

func newService(ctx context.Context, request Request, here Surroundings) *service {
	s := &service{request: request, here: here, outcome: make(chan Outcome, 1), last: stderr}
	s.open = map[handle]any{
		stdin: struct{ io.Reader }{here.Stdin}, stdout: struct{ io.Writer }{here.Stdout}, stderr: struct{ io.Writer }{here.Stderr},
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// close abandons the unfinished uploads, and waits until they have cleaned up.
func (s *service) close() {
	s.mu.Lock()
	s.cancel()
	open := s.open
	s.open = map[handle]any{}
	s.mu.Unlock()
	s.uploads.Wait()
	for _, thing := range open {
		if closer, ok := thing.(io.Closer); ok {
			_ = closer.Close()
		}
	}
}

func (s *service) keep(thing any) handle {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	s.open[s.last] = thing
	return s.last
}

func (s *service) forget(h handle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, h)
}

// with runs use on what a handle names, and puts its error in the reply.
func with[T any](s *service, h handle, r *reply, use func(T) error) error {
	s.mu.Lock()
	thing, ok := s.open[h].(T)
	s.mu.Unlock()
	if !ok {
		return fmt.Errorf("handle %d is not open for that", h)
	}
	r.Failure = failureOf(use(thing))
	return nil
}

// checkNamed keeps a holder from choosing where its caller writes, since the caller may be root.
func (s *service) checkNamed(name string) error {
	if !slices.ContainsFunc(s.request.Args, func(arg string) bool {
		_, value, _ := strings.Cut(arg, "=")
		return arg == name || strings.HasPrefix(arg, "--") && value == name
	}) {
		return fmt.Errorf("the command line does not name %s", name)
	}
	return nil
}

func (s *service) Request(_ nothing, request *Request) error {
	*request = s.request
	return nil
}

func (s *service) AwaitInterrupt(nothing, *reply) error {
	<-s.ctx.Done()
	return nil
}

func (s *service) End(outcome Outcome, _ *reply) error {
	s.outcome <- outcome
	return nil
}

func (s *service) Show(reports []Report, _ *reply) error {
	for _, report := range reports {
		s.here.Show(report)
	}
	return nil
}

func (s *service) EndProgress(nothing, *reply) error {
	s.here.EndProgress()
	return nil
}

func (s *service) IsStdout(path string, r *reply) error {
	r.Yes = s.here.IsStdout(path)
	return nil
}

func (s *service) Read(from handle, r *reply) error {
	return with(s, from, r, func(in io.Reader) error {
		data := make([]byte, chunkSize)
		n, err := in.Read(data)
		r.Data = data[:n]
		return err
	})
}

func (s *service) Write(c chunk, r *reply) error {
	return with(s, c.To, r, func(out io.Writer) error {
		_, err := out.Write(c.Data)
		return err
	})
}

func (s *service) OpenArchive(location string, r *reply) error {
	if err := s.checkNamed(location); err != nil {
		return err
	}
	archive, err := s.here.OpenArchive(s.ctx, location)
	if r.Failure = failureOf(err); err == nil {
		r.Handle, r.Text = s.keep(archive), archive.String()
	}
	return nil
}

func (s *service) Has(file fileName, r *reply) error {
	return inArchive(s, file, r, func(archive Archive) (err error) {
		r.Yes, err = archive.Has(s.ctx, file.Name)
		return err
	})
}

func (s *service) OpenFile(file fileName, r *reply) error {
	return inArchive(s, file, r, func(archive Archive) error {
		opened, err := archive.Open(s.ctx, file.Name)
		if err == nil {
			r.Handle = s.keep(opened)
		}
		return err
	})
}

func (s *service) CloseFile(file handle, r *reply) error {
	defer s.forget(file)
	return with(s, file, r, io.ReadCloser.Close)
}

func inArchive(s *service, file fileName, r *reply, use func(Archive) error) error {
	if !fs.ValidPath(file.Name) {
		return fmt.Errorf("%s is outside the archive", file.Name)
	}
	return with(s, file.Archive, r, use)
}
