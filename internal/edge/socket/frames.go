package socket

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
)

// A long answer is a stream of frames, so that data, progress and an error share one response. A frame is a byte for
// its kind, four for its length, and its payload. The last frame says how the work ended: with a [Failure], or null.
const (
	noFrame       = 0
	dataFrame     = 'd'
	progressFrame = 'p'
	endFrame      = 'e'

	frameHeadSize = 5
	frameBuffer   = 256 << 10
	reportEvery   = 50 * time.Millisecond
	mostUnsent    = 64
)

// A FrameWriter is the holder's side of a stream. Its calls wait while the caller does not read, and may be concurrent.
type FrameWriter struct {
	mu       sync.Mutex
	out      *bufio.Writer
	response *http.ResponseController

	reporting sync.Mutex
	unsent    []progress.Report // the newest of each step
}

// Route answers a [Call] with what work writes, its progress and its error. Progress never waits for the caller.
func Route[In any](work func(context.Context, *http.Request, In, *FrameWriter) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Only after the body's end does the context show that the caller has gone, and no frame may go out before it.
		var argument In
		body, err := io.ReadAll(r.Body)
		err = cmp.Or(err, json.Unmarshal(body, &argument))

		f := &FrameWriter{out: bufio.NewWriterSize(w, frameBuffer), response: http.NewResponseController(w)}
		ctx, cancel := context.WithCancel(r.Context())
		var relay sync.WaitGroup
		defer relay.Wait()
		defer cancel()
		relay.Go(func() {
			for retry.Sleep(ctx, reportEvery) == nil {
				_ = f.send(noFrame, nil) // a failed write means that the caller has gone, which ends the request's context
			}
		})
		defer func() {
			if bug := recover(); bug != nil {
				_ = f.end(errors.New("the command met a bug; see the log of the process that holds the store"))
				panic(bug) // which the server logs, and outlasts
			}
		}()
		if err == nil {
			err = work(progress.With(ctx, f.report), r, argument, f)
		}
		// If the holder is stopping, the lack of an end tells the caller so.
		if ctx.Err() == nil && !errors.Is(err, fault.ErrClosed) {
			_ = f.end(err)
		}
	}
}

func (f *FrameWriter) end(err error) error {
	payload, _ := json.Marshal(FailureOf(err)) // any text encodes
	return f.send(endFrame, payload)
}

func (f *FrameWriter) report(now progress.Report) {
	f.reporting.Lock()
	defer f.reporting.Unlock()
	if n := len(f.unsent); n == mostUnsent || n > 0 && f.unsent[n-1].Step == now.Step {
		f.unsent = f.unsent[:n-1]
	}
	f.unsent = append(f.unsent, now)
}

// Write adds a frame of data, made of two parts. It may stay in a buffer for a moment.
func (f *FrameWriter) Write(head, rest []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.write(dataFrame, head, rest)
}

// Send sends a frame of data at once.
func (f *FrameWriter) Send(data []byte) error { return f.send(dataFrame, data) }

func (f *FrameWriter) write(kind byte, head, rest []byte) error {
	frame := binary.BigEndian.AppendUint32(append(f.out.AvailableBuffer(), kind), uint32(len(head)+len(rest)))
	_, err := f.out.Write(append(append(frame, head...), rest...))
	return err
}

// send flushes the progress so far, and then the frame.
func (f *FrameWriter) send(kind byte, payload []byte) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reporting.Lock()
	reports := f.unsent
	f.unsent = nil
	f.reporting.Unlock()
	for _, report := range reports {
		text, _ := json.Marshal(report) // its fields always encode
		err = cmp.Or(err, f.write(progressFrame, text, nil))
	}
	if kind != noFrame {
		err = cmp.Or(err, f.write(kind, payload, nil))
	}
	return cmp.Or(err, f.out.Flush(), f.response.Flush())
}

// readFrames is the caller's side of a stream. It returns the error of the holder's work, or [ErrCutOff] if no end comes.
func readFrames(ctx context.Context, body io.Reader, yield func([]byte, error) bool) error {
	in := bufio.NewReaderSize(body, frameBuffer)
	var payload []byte
	for {
		head, err := in.Peek(frameHeadSize)
		if err != nil {
			return lost(ctx)
		}
		kind, size := head[0], int(binary.BigEndian.Uint32(head[1:]))
		_, _ = in.Discard(frameHeadSize) // Peek has buffered them
		payload = slices.Grow(payload[:0], size)[:size]
		if _, err := io.ReadFull(in, payload); err != nil {
			return lost(ctx)
		}
		switch kind {
		case dataFrame:
			if !yield(payload, nil) {
				return nil
			}
		case endFrame:
			var end *Failure
			err := json.Unmarshal(payload, &end)
			return cmp.Or(err, end.Err())
		default:
			var now progress.Report
			if err := json.Unmarshal(payload, &now); err != nil {
				return err
			}
			progress.Send(ctx, now)
		}
	}
}
