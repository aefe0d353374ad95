# The same flags everywhere, or Kubernetes is compiled twice.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(GOFLAGS)) -trimpath

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X github.com/quotamark/quotamark/internal/cli.version=$(VERSION)

.PHONY: build demo test test-next soak differential conformance fidelity bench race fuzz lint schemas generate dist clean

build: ## Build both programs into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: build ## Watch a GPU quota cap real hollow nodes
	bin/quotamark-sim run examples/demo/scenario.yaml --out out/demo

test: build ## Run all tests, those on a real control plane too
	QUOTAMARK_BIN=$(CURDIR)/bin go test -count=1 -parallel 4 -timeout 40m ./...

# The provider is also compiled into autoscalers that use the next Kubernetes. This tests it with a copy of go.mod, in
# which every module of Kubernetes has that version.
NEXT_KUBERNETES ?= 37.2

test-next: ## Test all that the compiled-in adapters import, and the guard's golden cases, with Kubernetes 1.37
	set -e; dir=$$(mktemp -d); trap 'rm -r "$$dir"' EXIT; cp go.sum "$$dir"; \
	sed -E 's#^(.k8s\.io/[a-z-]+ v[01])\.[0-9]{2}\.[0-9]+#\1.$(NEXT_KUBERNETES)#' go.mod > "$$dir/go.mod"; \
	go list -mod=mod -modfile "$$dir/go.mod" -m k8s.io/kubernetes | grep 'v1.$(NEXT_KUBERNETES)$$'; \
	go test -mod=mod -modfile "$$dir/go.mod" -count=1 ./builder/... ./cloudprovider/... ./quotaguard/... ./internal/plan

soak: build ## Run 200 rounds of faults; SOAK_ROUNDS and SOAK_SEED choose others
	QUOTAMARK_BIN=$(CURDIR)/bin SOAK_ROUNDS=$(or $(SOAK_ROUNDS),200) go test -count=1 -v -run TestFaults -parallel 5 -timeout 2h ./simulator/internal/e2e

differential: build ## Compare 200 seeds of random pods with and without the guard; DIFFERENTIAL_SEEDS chooses how many
	QUOTAMARK_BIN=$(CURDIR)/bin DIFFERENTIAL_SEEDS=$(or $(DIFFERENTIAL_SEEDS),200) go test -count=1 -v -run TestTheGuardStarvesNoPod -parallel 3 -timeout 2h ./simulator/internal/e2e

conformance: build ## Compare the virtual engine with AUTOSCALER_BIN, and with KUEUE_BIN and KUEUE_CRDS; UPDATE=1 records their outcomes
	CONFORMANCE_SIMULATOR=$(CURDIR)/bin/quotamark-sim go test -count=1 -v -run TestReal -parallel 3 -timeout 3h ./simulator/internal/conformance $(if $(UPDATE),-update)

fidelity: build ## Run the same scenarios on both engines, and compare them; AUTOSCALER_BIN gives the live runs a real one
	QUOTAMARK_BIN=$(CURDIR)/bin FIDELITY=1 go test -count=1 -v -run TestFidelity -parallel 8 -timeout 1h ./simulator/internal/e2e

# None of these links a control plane.
RACE := ./quotaguard/... ./cloudprovider/... ./internal/proxy ./nodegroup/... ./internal/kube/watch ./internal/yamlfile \
  ./simulator ./simulator/internal/autoscaler ./simulator/internal/recorder ./simulator/internal/virtual/reporting

race: ## Run the unit tests of the concurrent packages with the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -count=1 $(RACE)

fuzz: ## Fuzz each parser for FUZZTIME
	for package in internal/yamlfile internal/plan builder simulator/internal/scenario; do \
	  go test -run '^$$' -fuzz . -fuzzminimizetime 20x -fuzztime $(or $(FUZZTIME),30s) ./$$package || exit; \
	done

bench: build ## Measure the provider and the virtual engine; AUTOSCALER_BIN adds the cold start, BASELINE_BIN another release
	QUOTAMARK_BIN=$(CURDIR)/bin go test -p 1 -tags bench -run '^$$' -bench '$(or $(BENCH),.)' -timeout 40m ./simulator/internal/e2e ./quotaguard ./simulator

lint: ## Needs golangci-lint
	! gofmt -l . | grep .
	go list -m all > /dev/null
	go vet -tags bench ./...
	golangci-lint run

schemas: ## Rewrite schemas/ from the Go types, and the table in docs/reference/simulated.md
	go test ./simulator/internal/scenario -run Schemas -update
	go test ./internal/support -run Manual -update

generate: ## Needs protoc, protoc-gen-go and protoc-gen-go-grpc
	go generate ./...

# The simulator runs on Linux only. Each platform compiles Kubernetes anew.
PLATFORMS ?= linux/amd64 darwin/amd64 darwin/arm64
SHA256 := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

dist: ## Write an archive for each of PLATFORMS, and their checksums, into dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
	  os=$${platform%/*}; arch=$${platform#*/}; name=quotamark_$(VERSION)_$${os}_$$arch; \
	  commands=./cmd/quotamark; [ $$os != linux ] || commands=./cmd/...; \
	  GOOS=$$os GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o dist/$$name/ $$commands; \
	  cp -R LICENSE README.md docs schemas dist/$$name/; \
	  tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && $(SHA256) *.tar.gz > checksums.txt

clean:
	rm -rf bin dist out
