package source

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

// FuzzPage checks that a page gives only ledgers that follow one another, and the same ones however its bytes arrive.
func FuzzPage(f *testing.F) {
	metas := testenv.EmptyMetas(f, 2, 3)
	second, third := base64.StdEncoding.EncodeToString(metas[0]), base64.StdEncoding.EncodeToString(metas[1])
	f.Add(fmt.Sprintf(`{"id":1,"result":{"ledgers":[{"sequence":2,"metadataXdr":%q},{"metadataXdr":%q}],"latestLedger":3}}`, second, third))
	f.Add(fmt.Sprintf(`{ "result" : { "x" : [{"}":"\""}], "ledgers" : [ {"metadataXdr" : "%s"} ] } }`, strings.Replace(second, "A", `\u0041`, 3)))
	f.Add(fmt.Sprintf(`{"result":{"ledgers":[{"metadataXdr":%q}],"oldestLedger":3}}`, third))
	f.Add(`{"result":null,"error":{"code":-32600,"message":"no"}}`)
	client, err := transfer.NewClient("http://127.0.0.1", transfer.Settings{})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		read := func(from io.Reader) (ledgers []byte, ok bool) {
			out := newFeed(t.Context(), math.MaxInt)
			p, got := newPager(&rpcServer{&opened{client: client}}, 2, out), page{}
			err := p.readPage(from, &got)
			for i, meta := range out.queue {
				if err := checkSequence(meta, uint32(2+i)); err != nil {
					t.Fatal(err)
				}
			}
			if int(got.count) != len(out.queue) || p.next != uint32(2+got.count) {
				t.Errorf("%d ledgers were passed on, %d were counted, and the next is %d", len(out.queue), got.count, p.next)
			}
			return bytes.Join(out.queue, nil), err == nil
		}
		whole, wholeOK := read(strings.NewReader(answer))
		if bytewise, ok := read(iotest.OneByteReader(strings.NewReader(answer))); wholeOK && (!ok || !bytes.Equal(whole, bytewise)) {
			t.Errorf("the page gives %d bytes when it is read whole, and %d byte by byte", len(whole), len(bytewise))
		}
	})
}

// FuzzJSONStream checks the stream against package json, on every object that the latter accepts.
func FuzzJSONStream(f *testing.F) {
	f.Add(`{"a":"x\/\u002b\n", "B" : [1, {"]":"\\"}], "c":null, "d":-1e3}`)
	f.Fuzz(func(t *testing.T, text string) {
		j, got := &jsonStream{src: bufio.NewReader(strings.NewReader(text))}, map[string]bool{}
		j.object(func(name string) {
			var value []byte
			if j.peek() == '"' {
				value, _ = io.ReadAll(j.longString()) // the stream keeps the error
			} else {
				j.decode((*json.RawMessage)(&value))
			}
			got[name+"="+string(value)] = true
		})
		var want map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &want) != nil || want == nil || len(text) > maxBetweenMetas/4 {
			return
		}
		if err := j.err; err != nil {
			t.Fatal(err)
		}
		for name, raw := range want {
			value := string(raw)
			if raw[0] == '"' {
				if err := json.Unmarshal(raw, &value); err != nil {
					t.Fatal(err)
				}
			}
			// Long strings are base64, so the stream need not read other characters as package json does.
			isASCII := !strings.ContainsFunc(value, func(r rune) bool { return r >= utf8.RuneSelf })
			if isASCII && !got[strings.ToLower(name)+"="+value] {
				t.Errorf("%q is not %q in %v", name, value, got)
			}
		}
	})
}
