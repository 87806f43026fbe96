VERSION   ?= $(shell git describe --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
LDFLAGS    = -s -w -X main.version=$(VERSION)
TOOLS      = $(CURDIR)/.tools
CONTRACT   = CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB

# As released. It also spares a new machine the need for a C compiler.
export CGO_ENABLED = 0

.PHONY: build demo test test-race test-all test-integration fuzz lint bench dist

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ledgerstore ./cmd/ledgerstore

# The futurenet archive ships inside the Stellar SDK's Go module.
demo: export LEDGERSTORE_DIR = bin/demo-store
demo: FUTURENET = $(shell go list -m -f '{{.Dir}}' github.com/stellar/go-stellar-sdk)/historyarchive/testdata/futurenet-2025-12-10-last-100
demo:
	@$(MAKE) --no-print-directory build
	@rm -rf $(LEDGERSTORE_DIR)
	bin/ledgerstore import --ledger 247359 --archive "$(FUTURENET)"
	go run ./docs/examples/futurenet $(LEDGERSTORE_DIR) "$(FUTURENET)"
	bin/ledgerstore compact --compress
	bin/ledgerstore verify
	bin/ledgerstore scan --contract $(CONTRACT) --limit 8
	bin/ledgerstore expiring --contract $(CONTRACT) --within 120960 --extend-to 500000 --limit 8

test:
	go test ./...

# Every cut point, injected fault and kill, where `test` takes a seeded sample.
test-all:
	LEDGERSTORE_TEST_ALL=1 go test -timeout 60m ./...

lint:
	.ci/tools lint
	$(TOOLS)/lint/bin/golangci-lint run ./...

bench:
	go run ./bench $(BENCHFLAGS)
