package control

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/rpc"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	reportEvery = 50 * time.Millisecond
	mostReports = 64
)

// A Caller is the holder's view of the process that sent a command. It is safe for concurrent use. A write returns
// once the caller has made it, so a slow caller slows only its own command, and nothing piles up in the holder.
type Caller struct {
	Request
	rpc *rpc.Client

	mu       sync.Mutex
	reports  []Report // the newest of each step that is not sent yet
	reported chan nothing
	sending  sync.Mutex  // keeps reports in order
	showing  atomic.Bool // whether there has been a report since EndProgress
}

func (c *Caller) call(ctx context.Context, method string, message any) (reply, error) {
	var answer reply
	select {
	case done := <-c.rpc.Go(serviceName+"."+method, message, &answer, make(chan *rpc.Call, 1)).Done:
		return answer, cmp.Or(done.Error, answer.Failure.err())
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

// Stdin returns the caller's standard input.
func (c *Caller) Stdin(ctx context.Context) io.Reader {
	return &stream{ctx: ctx, caller: c, handle: stdin}
}

// Stdout returns the caller's standard output.
func (c *Caller) Stdout(ctx context.Context) io.Writer {
	return &stream{ctx: ctx, caller: c, handle: stdout}
}

// Stderr returns the caller's standard error.
func (c *Caller) Stderr(ctx context.Context) io.Writer {
	return &stream{ctx: ctx, caller: c, handle: stderr}
}

// IsStdout reports whether a path on the caller's side is its standard output.
func (c *Caller) IsStdout(path string) bool {
	answer, _ := c.call(context.Background(), "IsStdout", path) // the next call reports a lost connection
	return answer.Yes
}

// WriteFile has the caller write a file with the content that write gives.
func (c *Caller) WriteFile(path string, write func(io.Writer) error) error {
	return c.put(context.Background(), fileName{Name: path}, write)
}

// put calls write once for each attempt that the caller makes at storing the file.
func (c *Caller) put(ctx context.Context, file fileName, write func(io.Writer) error) error {
	begun, err := c.call(ctx, "Put", file)
	if err != nil {
		return err
	}
	var writeErr error
	for {
		next, err := c.call(ctx, "NextAttempt", begun.Handle)
		if err != nil && writeErr != nil {
			return reworded{err.Error(), writeErr} // the class of write's own error decides the exit status
		}
		if err != nil || !next.Yes {
			return err
		}
		buffer := bufio.NewWriterSize(&stream{ctx: ctx, caller: c, handle: begun.Handle}, chunkSize)
		if writeErr = write(buffer); writeErr == nil {
			writeErr = buffer.Flush()
		}
		if _, err := c.call(ctx, "EndAttempt", attemptEnd{begun.Handle, failureOf(writeErr)}); err != nil {
			return err
		}
	}
}

// OpenArchive has the caller open an archive, with its own credentials. It stays open until the command ends.
func (c *Caller) OpenArchive(ctx context.Context, location string) (Archive, error) {
	opened, err := c.call(ctx, "OpenArchive", location)
	if err != nil {
		return nil, err
	}
	return callersArchive{c, opened.Handle, opened.Text}, nil
}

// Report passes progress on. It never waits for the caller, who may miss all but the newest report of a step.
func (c *Caller) Report(report Report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.reports); n == mostReports || n > 0 && c.reports[n-1].Step == report.Step {
		c.reports = c.reports[:n-1]
	}
	c.reports = append(c.reports, report)
	c.showing.Store(true)
	select {
	case c.reported <- nothing{}:
	default:
	}
}

// EndProgress returns once the caller has shown the reports so far and taken its progress bar away.
func (c *Caller) EndProgress() {
	if c.showing.Swap(false) {
		c.sendReports()
		_, _ = c.call(context.Background(), "EndProgress", nothing{}) // as in IsStdout
	}
}

func (c *Caller) relayProgress(ctx context.Context) {
	for {
		select {
		case <-c.reported:
			c.sendReports()
			pause(ctx, reportEvery)
		case <-ctx.Done():
			return
		}
	}
}

func (c *Caller) sendReports() {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	reports := c.reports
	c.reports = nil
	c.mu.Unlock()
	if len(reports) > 0 {
		_, _ = c.call(context.Background(), "Show", reports) // as in IsStdout
	}
}

// A stream reads or writes something that the caller has open.
type stream struct {
	ctx    context.Context
	caller *Caller
	handle handle
	unread []byte
	ended  error
}

func (s *stream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 && s.ended == nil {
		var read reply
		read, s.ended = s.caller.call(s.ctx, "Read", s.handle)
		s.unread = read.Data
	}
	if len(s.unread) == 0 {
		return 0, s.ended
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Write(p []byte) (n int, err error) {
	for data := range slices.Chunk(p, chunkSize) {
		if _, err := s.caller.call(s.ctx, "Write", chunk{s.handle, data}); err != nil {
			return n, err
		}
		n += len(data)
	}
	return n, nil
}

func (s *stream) Close() error {
	_, err := s.caller.call(s.ctx, "CloseFile", s.handle)
	return err
}

type callersArchive struct {
	caller *Caller
	handle handle
	name   string
}

func (a callersArchive) String() string { return a.name }
func (a callersArchive) Close() error   { return nil }

func (a callersArchive) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	opened, err := a.caller.call(ctx, "OpenFile", fileName{a.handle, name})
	if err != nil {
		return nil, err
	}
	return &stream{ctx: ctx, caller: a.caller, handle: opened.Handle}, nil
}

func (a callersArchive) Has(ctx context.Context, name string) (bool, error) {
	found, err := a.caller.call(ctx, "Has", fileName{a.handle, name})
	return found.Yes, err
}

func (a callersArchive) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return a.caller.put(ctx, fileName{a.handle, name}, write)
}
