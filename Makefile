VERSION   ?= $(shell git describe --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
PACKAGES  ?= ./...
FUZZTIME  ?= 30s
SOAK_TIME ?= 30m
LDFLAGS    = -s -w -X main.version=$(VERSION)
TOOLS      = $(CURDIR)/.tools
CONTRACT   = CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB

INTEGRATION_FILES = $(shell grep -rl --include='*_test.go' '^//go:build integration' ./cmd ./internal ./store)
INTEGRATION_TESTS = ^($(shell sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(INTEGRATION_FILES) | paste -sd'|' -))$$

# As released. It also spares a new machine the need for a C compiler.
export CGO_ENABLED = 0

.PHONY: build demo test test-race test-all test-integration soak fuzz lint api-record bench dist

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ledgerstore ./cmd/ledgerstore

# The futurenet archive ships inside the Stellar SDK's Go module. Listing a package, unlike a module, downloads it.
demo: export LEDGERSTORE_DIR = bin/demo-store
demo: FUTURENET = $(shell go list -f '{{.Module.Dir}}' github.com/stellar/go-stellar-sdk/xdr)/historyarchive/testdata/futurenet-2025-12-10-last-100
demo:
	@$(MAKE) --no-print-directory build
	@rm -rf $(LEDGERSTORE_DIR)
	bin/ledgerstore import --ledger 247359 --archive "$(FUTURENET)"
	go run ./docs/examples/futurenet $(LEDGERSTORE_DIR) "$(FUTURENET)"
	bin/ledgerstore compact --compress
	bin/ledgerstore verify
	bin/ledgerstore scan --contract $(CONTRACT) --limit 8
	bin/ledgerstore expiring --contract $(CONTRACT) --within 120960 --extend-to 500000 --limit 8
	bin/ledgerstore get eviction_iterator --ledger 247359
	bin/ledgerstore get eviction_iterator
	bin/ledgerstore changes --since 247359
	@echo
	@echo "To look at this store in a browser, run the next line and open http://127.0.0.1:8000/"
	@echo "bin/ledgerstore serve --dir $(LEDGERSTORE_DIR) --listen 8000"

# gotestsum runs `go test`, and ends with each test that was skipped and the reason.
GO_TEST = "$(TOOLS)/test/bin/gotestsum" --format-hide-empty-pkg --

test:
	.ci/tools test
	$(GO_TEST) $(TESTFLAGS) $(PACKAGES)

# Every cut point, injected fault and kill, where `test` takes a seeded sample.
test-all: export LEDGERSTORE_TEST_ALL = 1
test-all:
	.ci/tools test
	$(GO_TEST) -timeout 60m $(TESTFLAGS) $(PACKAGES)

# Every package runs by default, so none that starts a goroutine can be missed. -short keeps that affordable.
# -race is in GOFLAGS so that the programs which tests build get it too.
# With cgo, Pebble brings in a C library that the store never calls and that is slow to optimize.
test-race: export CGO_CFLAGS = -O0
test-race: export CGO_ENABLED = 1
test-race: export GORACE = atexit_sleep_ms=0
test-race:
	.ci/tools test
	GOFLAGS="$$GOFLAGS -race" $(GO_TEST) -short -vet=off $(TESTFLAGS) $(PACKAGES)

test-integration: export PATH := $(TOOLS)/integration/bin:$(PATH)
test-integration: export NODE_PATH = $(TOOLS)/integration/npm/node_modules
test-integration:
	.ci/tools integration
	go test -vet=off -tags integration -run '$(INTEGRATION_TESTS)' $(sort $(dir $(INTEGRATION_FILES)))

soak:
	SOAK_TIME=$(SOAK_TIME) go test -vet=off ./cmd/ledgerstore -run '^TestSoak$$' -count=1 -timeout 0 -v

fuzz:
	grep -rHo --exclude-dir=.tools --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "$$(dirname "$$file")" || exit 1; \
	done

api-record:
	go test ./internal/testing/project ./store/server ./cmd/ledgerstore -run OnlyGrow -record

lint:
	.ci/tools lint
	$(TOOLS)/lint/bin/golangci-lint run ./...

bench:
	go run ./bench $(BENCHFLAGS)

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=ledgerstore_$${platform%/*}_$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -ldflags '$(LDFLAGS)' -o dist/$$name/ledgerstore ./cmd/ledgerstore; \
		cp LICENSE README.md dist/$$name; \
		tar -czf dist/$$name.tar.gz -C dist/$$name ledgerstore LICENSE README.md; \
		rm -r dist/$$name; \
	done
	cd dist && { sha256sum *.tar.gz 2>/dev/null || shasum -a 256 *.tar.gz; } >checksums.txt
