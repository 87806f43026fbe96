package server_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
)

// A node serves its store, and the handler moves to each ledger that the node commits.
func Example() {
	ctx := context.Background()
	s, err := store.Genesis(ctx, "/data", store.Network{Passphrase: "example", Protocol: 25}, &store.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	handler, _ := server.New(s, nil)
	defer handler.Close()
	web := httptest.NewServer(handler) // a real program calls server.Serve with its listener
	defer web.Close()

	ledger, _ := s.Begin(s.Sequence() + 1)
	sealed, _ := s.Seal(ctx, ledger, ledger.Protocol())
	fmt.Println("commit:", sealed.Commit(sealed.Header()))

	const absentAccount = "AAAAAAAAAAAAJ4T1wWxzPnTNGFQdGQyeGvT8V/JCVTwhNUz4QUt2Dw=="
	call := `{"jsonrpc":"2.0","id":1,"method":"getLedgerEntries","params":{"keys":["` + absentAccount + `"]}}`
	if response, err := http.Post(web.URL, "application/json", strings.NewReader(call)); err == nil {
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		fmt.Printf("%s", answer)
	}
	// Output:
	// commit: <nil>
	// {"jsonrpc":"2.0","id":1,"result":{"entries":[],"latestLedger":2}}
}
