GO       ?= go
PREFIX   ?= /usr/local
FUZZTIME ?= 30s
VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

# Extra arguments, as in: make test TESTFLAGS=-race, make bench BENCHFLAGS='-repeat 3'
TESTFLAGS  ?=
BENCHFLAGS ?=

# See docs/testing.md.
SEED     ?=
SEEDS    ?= $(if $(SEED),1,0)
SCENARIO ?=
TRACE    ?=
SOAK     ?= 4h
JOBS     ?= 5000
ROUNDS   ?= 20
MUTANT   ?= *

.PHONY: build test lint fuzz simulate soak mutants chaos bench reference demo install package documents-tool clean

# Go's own stamp is left out: it fails the build where git distrusts the checkout.
# gRPC's tracing uses templates, whose reflection would keep 8 MB of unused methods in the binary.
GOBUILD = CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=false -tags grpcnotrace

build:
	$(GOBUILD) -ldflags '-X main.version=$(VERSION)' -o bin/holdfast ./cmd/holdfast

test:
	$(GO) test $(TESTFLAGS) ./...

# The flags are those of build, so that the two share compiled packages.
lint: export CGO_ENABLED = 0
lint: export GOFLAGS = -trimpath -buildvcs=false -tags=grpcnotrace
lint:
	$(GO) vet ./...
	golangci-lint run

# go test fuzzes only one target of one package at a time.
fuzz:
	@set -e; grep -rHo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' . | while IFS=': ' read -r file _ target; do \
		echo "$${file%/*}: $$target"; \
		$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$${file%/*}"; \
	done

SIMULATOR = $(GO) test ./simulations/simulator -v -count=1 -timeout=0

simulate:
	$(SIMULATOR) -run '$(if $(SCENARIO),TestScenarios,TestSeeds)' $(if $(SCENARIO),-scenario='$(SCENARIO)') \
		-seed=$(or $(SEED),1) -seeds=$(SEEDS) $(if $(TRACE),-trace)

# Each soak begins at a seed of its own, unless it is given one.
soak:
	$(SIMULATOR) -run TestSeeds -seed=$(or $(SEED),$(shell date +%s)000) -soak=$(SOAK)

mutants:
	$(GO) run ./simulations/mutants -only '$(MUTANT)'

chaos:
	HOLDFAST_TEST_REQUIRE_ALL=1 $(GO) test ./simulations/chaos -v -count=1 -timeout=2h -jobs=$(JOBS) -rounds=4
	HOLDFAST_TEST_REQUIRE_ALL=1 $(GO) test ./simulations/databases -v -count=1 -timeout=2h -run 'UnderLoad|FrozenFileSystem' -rounds=$(ROUNDS)
	HOLDFAST_TEST_REQUIRE_ALL=1 $(GO) test ./simulations/provisioning -v -count=1 -timeout=2h -run EveryFault -users=5000

bench: build
	CGO_ENABLED=0 $(GO) run ./simulations/bench -holdfast bin/holdfast $(BENCHFLAGS)

# Writes the generated parts of docs/commands.md and docs/configuration.md.
reference:
	$(GO) test -vet=off -run TestTheReferenceIsCurrent ./cmd/holdfast ./config -update

demo: build
	$(GOBUILD) -o bin/holdfast-demo ./examples/demo
	@exec bin/holdfast-demo -holdfast bin/holdfast

install: build documents-tool
	packaging/lay-out bin/holdfast '$(VERSION)' '$(PREFIX)' '$(DESTDIR)$(PREFIX)'

# Writes a tarball and a .deb to dist/, for this machine's architecture.
package: documents-tool
	$(GOBUILD) -ldflags '-s -w -X main.version=$(VERSION)' -o bin/stripped/holdfast ./cmd/holdfast
	GO='$(GO)' packaging/pack bin/stripped/holdfast '$(VERSION)' dist

documents-tool:
	$(GOBUILD) -o bin/documents ./packaging/documents

clean:
	rm -rf bin dist
