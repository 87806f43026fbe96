package source

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	"github.com/creachadair/jrpc2"
)

// A page is what one getLedgers call gave, apart from its ledgers, which go to the feed as they arrive.
type page struct {
	held        healthAnswer
	count, size uint // of the ledgers that were passed on
	refusal     *jrpc2.Error
	// late is set if the first ledger is after the one asked for. Only the range, which may come last, can say why.
	late error
}

// A badLedger ends the source, since asking again would bring the same ledger.
type badLedger struct{ error }

func (e badLedger) Unwrap() error { return e.error }

// readPage decodes an answer as a stream, so its size does not matter to memory.
func (p *pager) readPage(answer io.Reader, got *page) error {
	j := &jsonStream{src: bufio.NewReaderSize(answer, 64<<10)}
	j.object(func(name string) {
		switch name {
		case "result":
			p.readResult(j, got)
		case "error":
			j.decode(&got.refusal)
		default:
			j.skip()
		}
	})
	if stray, ok := errors.AsType[*strayText](j.err); ok {
		return fmt.Errorf("%w: it has %.40q", errNotJSON, p.client.Redact(stray.text))
	}
	if j.err == nil {
		_, _ = io.CopyN(io.Discard, j.src, maxShortAnswer) // reaching the end keeps the connection for the next call
	}
	return j.err
}

func (p *pager) readResult(j *jsonStream, got *page) {
	ledgerField := func(name string) {
		if name == "metadataxdr" {
			j.fail(p.readLedger(j.longString(), got))
		} else {
			j.skip()
		}
	}
	j.object(func(name string) {
		switch name {
		case "ledgers":
			j.array(func() {
				before := p.next
				if j.object(ledgerField); p.next == before && got.late == nil {
					j.fail(badLedger{fmt.Errorf("ledger %d has no metadataXdr", p.next)})
				}
			})
		case "oldestledger":
			j.decode(&got.held.OldestLedger)
		case "latestledger":
			j.decode(&got.held.LatestLedger)
		default:
			j.skip()
		}
	})
}

// readLedger checks one meta and passes it on. If the text itself cannot be read, the stream's own error comes first.
func (p *pager) readLedger(text io.Reader, got *page) error {
	meta, err := p.content.readMeta(base64.NewDecoder(base64.StdEncoding, text), p.next)
	if _, corrupt := errors.AsType[base64.CorruptInputError](err); corrupt || errors.Is(err, io.ErrUnexpectedEOF) {
		err = explainMeta(nil, p.next, err)
	}
	if err != nil {
		return badLedger{err}
	}
	if got.late != nil {
		return nil
	}
	if err := checkSequence(meta, p.next); err != nil {
		if got.count > 0 || ledgerOf(meta) < p.next {
			return badLedger{err}
		}
		got.late = badLedger{fmt.Errorf("%s: %w", p.client, err)}
		return nil
	}
	p.outage.over()
	p.next++
	got.count, got.size = got.count+1, got.size+uint(len(meta))
	return p.out.put(meta)
}
