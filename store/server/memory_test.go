package server

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestAnOversizedBatchIsRefusedBeforeItIsParsed(t *testing.T) {
	body := []byte("[" + strings.Repeat("{},", 170_000) + "{}]")
	allocations := testing.AllocsPerRun(1, func() {
		if _, err := parseCalls(body); err == nil {
			t.Error("the batch was accepted")
		}
	})
	if allocations > 1000 {
		t.Errorf("refusing it took %v allocations", allocations)
	}
	if calls, err := parseCalls([]byte("[" + strings.Repeat("{},", maxBatch-1) + "{}]")); len(calls) != maxBatch {
		t.Errorf("a full batch gave %d calls, %v", len(calls), err)
	}
}

func TestSlowUploadsShareABudget(t *testing.T) {
	r := newRig(t, func(l *limits) { *l = limitsFor(budget.Least); l.uploadWait = 10 * time.Millisecond })
	var slow []net.Conn
	for range r.limits.uploads / r.limits.body {
		slow = append(slow, r.stall("/", strings.Repeat(" ", 100<<10), int(r.limits.body)))
	}
	large := entriesCall("", accounts(200)...)
	r.await(func() bool {
		status, _ := r.send(http.MethodPost, "/", large)
		return status == http.StatusServiceUnavailable
	})
	r.want("/", entriesCall("", qt.Account), 200, result("*"))

	// A body of unknown length is charged as the largest.
	chunked := func() int {
		response, err := http.Post(r.url, "", io.MultiReader(strings.NewReader(large)))
		storetest.Check(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	if status := chunked(); status != http.StatusServiceUnavailable {
		t.Errorf("a chunked body gave %d", status)
	}
	for _, conn := range slow {
		storetest.Check(t, conn.Close())
	}
	r.await(func() bool { return chunked() == http.StatusOK })
	r.await(func() bool { return r.uploads.TryAcquire(r.limits.uploads) })
}

func TestAHeaderOfManyLinesIsRefusedButABodyIsNot(t *testing.T) {
	r := newRig(t)
	for range 2 { // the second request reuses the connection
		r.want("/", strings.Repeat("\n", 10_000)+call("getNetwork", "{}"), 200, result("*"))
	}
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	storetest.Check(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /info HTTP/1.1\r\nHost: test\r\nConnection: close\r\n"+strings.Repeat("A: b\r\n", 3000)+"\r\n")
	storetest.Check(t, err)
	if answer, _ := io.ReadAll(conn); strings.Contains(string(answer), "200 OK") { // the refusal may be lost to a reset
		t.Errorf("got %s", answer)
	}
}

func TestTheLargestAnswerFitsTheSmallestBudget(t *testing.T) {
	r := newRig(t, func(l *limits) { *l = limitsFor(budget.Least); l.time = time.Minute })
	large := sample.Code(1, 11<<20)
	r.commit(large)
	if status, answer := r.send(http.MethodPost, "/getledgerentry", keyForm(large)); status != 200 || len(answer) < 14<<20 {
		t.Errorf("got %d, with %d bytes", status, len(answer))
	}
	r.await(func() bool { return r.unsent.Load() == 0 })
}
