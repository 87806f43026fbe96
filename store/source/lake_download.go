package source

import (
	"bytes"
	"context"
	"io"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

const (
	maxDownloads = 16
	minHeadSize  = 1 << 20
)

// downloadPlan shares the lake's memory out: how many batches to fetch at once, and how much of each before its turn.
// The rest of a batch waits in its connection.
func (l *lake) downloadPlan() (downloads, headSize int) {
	downloads = min(max(l.readAhead()/minHeadSize, 1), maxDownloads)
	return downloads, l.readAhead() / downloads
}

// download is a batch being fetched ahead of its turn. It is read once done is closed.
type download struct {
	cancel context.CancelFunc
	done   chan struct{} // closed once the fields below are set
	name   string
	file   io.ReadCloser // nil if the batch could not be opened
	whole  io.Reader     // the head, and then the rest of file
	err    error         // the failure to fetch the batch, as opposed to a fault in its bytes
}

func (l *lake) startDownload(ctx context.Context, batch uint32) *download {
	ctx, cancel := context.WithCancel(ctx)
	d := &download{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(d.done)
		if d.name, d.file, d.err = l.openBatch(ctx, batch); d.err != nil {
			return
		}
		_, last := l.span(batch)
		l.sawTip(last, false)
		_, headSize := l.downloadPlan()
		var head []byte
		head, d.err = io.ReadAll(io.LimitReader(d.file, int64(headSize)))
		d.whole = transfer.Limit(io.MultiReader(bytes.NewReader(head), d.file), maxBatchSize)
	}()
	return d
}

// openBatch tries each extension, starting with the last one that worked.
func (l *lake) openBatch(ctx context.Context, batch uint32) (name string, file io.ReadCloser, err error) {
	preferred := int(l.extension.Load())
	for i := range extensions {
		extension := (preferred + i) % len(extensions)
		name = l.stem(batch) + extensions[extension]
		if file, err = l.tree.Open(ctx, name); err == nil {
			l.extension.Store(int32(extension))
		}
		if !absent(err) {
			break
		}
	}
	return name, file, err
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.whole.Read(p)
	if err != nil && err != io.EOF {
		d.err = err
	}
	return n, err
}

func (d *download) discard() {
	d.cancel()
	if <-d.done; d.file != nil {
		_ = d.file.Close()
	}
}
