package server

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

// pieceSize is the size up to which pieces are joined, to save writes.
const pieceSize = 64 << 10

// pieces are the text of an answer. A large answer in one buffer would take several times its size while it grew.
type pieces [][]byte

// add appends text, which it may keep but never changes.
func (p *pieces) add(texts ...[]byte) {
	for _, text := range texts {
		if last := len(*p) - 1; last >= 0 && len((*p)[last])+len(text) <= pieceSize {
			(*p)[last] = append((*p)[last], text...)
		} else {
			*p = append(*p, slices.Clip(text))
		}
	}
}

// addItem appends an item of a JSON array.
func (p *pieces) addItem(item ...[]byte) {
	if len(*p) > 0 {
		p.add([]byte(","))
	}
	p.add(item...)
}

// between returns the pieces with text before and after them.
func (p pieces) between(before, after string) (whole pieces) {
	whole.add([]byte(before))
	whole.add(p...)
	whole.add([]byte(after))
	return whole
}

func (p pieces) size() (n int) {
	for _, piece := range p {
		n += len(piece)
	}
	return n
}

// encode is json.Marshal that leaves the characters of HTML as they are.
func encode[T any](value T) (pieces, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return pieces{bytes.TrimSuffix(text.Bytes(), []byte("\n"))}, err
}

// message is an error's text for a client. It may quote the request, where there may be a secret seed.
func message(err error) string { return secret.Hide(err.Error()) }

type reply struct {
	status      int
	contentType string
	body        pieces
}

func textReply(status int, text string) reply {
	return reply{status, "text/plain; charset=utf-8", pieces{[]byte(text)}}
}

func jsonReply(status int, body pieces) reply {
	return reply{status, "application/json", body.between("", "\n")}
}

func refuseInText(status int, err error) reply { return textReply(status, message(err)+"\n") }

func (r reply) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", r.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(r.body.size()))
	w.WriteHeader(r.status)
	_, _ = (*net.Buffers)(&r.body).WriteTo(w) // it fails only if the client has gone
}
