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
	"syscall"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A long answer is a stream of frames, so that data, progress and an error share one response. A frame is a byte for
// its kind, four for its length, and its payload. The last frame says how the work ended.
const (
	dataFrame     = 'd'
	progressFrame = 'p'
	endFrame      = 'e'

	frameHeadSize = 5
	frameBuffer   = 256 << 10
)

// classes are the errors that errors.Is still finds after they have crossed the socket. They choose a command's exit
// status and its advice.
var classes = []error{
	query.ErrInvalid, query.ErrNoContract, scan.ErrNoPassphrase, syscall.EMFILE, syscall.ENFILE,
	fault.ErrCorrupt, fault.ErrPebbleDamaged, fault.ErrBucketDamaged, fault.ErrFileDamaged, fault.ErrNoHistory, fault.ErrOnlyNet,
}

// An ending is the payload of the last frame. It is empty if the work succeeded.
type ending struct {
	Error   string   `json:"error,omitempty"`
	Classes []string `json:"classes,omitempty"`
}

// A FrameWriter is the holder's side of a stream. Its calls wait while the caller does not read.
type FrameWriter struct {
	out      *bufio.Writer
	response *http.ResponseController
}

// Stream answers a request with what work writes, its progress and its error. work must use only one goroutine.
func Stream(w http.ResponseWriter, r *http.Request, work func(context.Context, *FrameWriter) error) {
	f := &FrameWriter{bufio.NewWriterSize(w, frameBuffer), http.NewResponseController(w)}
	// A failed write means that the caller has gone, which ends the request's context.
	err := work(progress.With(r.Context(), func(now progress.Report) { _ = sendJSON(f, progressFrame, now) }), f)
	if r.Context().Err() != nil || errors.Is(err, fault.ErrClosed) {
		return // the holder is stopping, which the lack of an end tells the caller
	}
	var end ending
	if err != nil {
		end.Error = err.Error()
	}
	for _, class := range classes {
		if errors.Is(err, class) {
			end.Classes = append(end.Classes, class.Error())
		}
	}
	_ = sendJSON(f, endFrame, end)
}

// Write adds a frame of data, made of two parts. It may stay in a buffer until the next frame of any other kind.
func (f *FrameWriter) Write(head, rest []byte) error { return f.write(dataFrame, head, rest) }

// Send sends a frame of data at once.
func (f *FrameWriter) Send(data []byte) error { return f.send(dataFrame, data) }

func (f *FrameWriter) write(kind byte, head, rest []byte) error {
	frame := binary.BigEndian.AppendUint32(append(f.out.AvailableBuffer(), kind), uint32(len(head)+len(rest)))
	_, err := f.out.Write(append(append(frame, head...), rest...))
	return err
}

func (f *FrameWriter) send(kind byte, payload []byte) error {
	return cmp.Or(f.write(kind, payload, nil), f.out.Flush(), f.response.Flush())
}

func sendJSON[T progress.Report | ending](f *FrameWriter, kind byte, value T) error {
	payload, _ := json.Marshal(value) // both types always encode
	return f.send(kind, payload)
}

// A FrameReader is the caller's side of a stream.
type FrameReader struct {
	io.Closer
	in      *bufio.Reader
	payload []byte
}

// NewFrameReader reads the body of a response from [Stream], and closes it with Close.
func NewFrameReader(body io.ReadCloser) *FrameReader {
	return &FrameReader{Closer: body, in: bufio.NewReaderSize(body, frameBuffer)}
}

// Next returns the next frame of data, which is valid until the next call, and passes progress to ctx's listener.
// At the end it gives the error of the holder's work, or else io.EOF. A stream without an end gives [ErrCutOff].
func (f *FrameReader) Next(ctx context.Context) ([]byte, error) {
	for {
		kind, err := f.read()
		switch {
		case err != nil:
			return nil, lost(ctx)
		case kind == dataFrame:
			return f.payload, nil
		case kind == endFrame:
			var end ending
			return nil, cmp.Or(json.Unmarshal(f.payload, &end), end.err(), io.EOF)
		}
		var now progress.Report
		if err := json.Unmarshal(f.payload, &now); err != nil {
			return nil, err
		}
		progress.Send(ctx, now)
	}
}

func (f *FrameReader) read() (kind byte, err error) {
	head, err := f.in.Peek(frameHeadSize)
	if err != nil {
		return 0, err
	}
	kind, size := head[0], int(binary.BigEndian.Uint32(head[1:]))
	_, _ = f.in.Discard(frameHeadSize) // Peek has buffered them
	f.payload = slices.Grow(f.payload[:0], size)[:size]
	_, err = io.ReadFull(f.in, f.payload)
	return kind, err
}

func (e *ending) err() error {
	if e.Error == "" {
		return nil
	}
	err := errors.New(e.Error)
	for _, class := range classes {
		if slices.Contains(e.Classes, class.Error()) {
			err = fault.New(class, "%w", err)
		}
	}
	return err
}
