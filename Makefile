# The same flags everywhere, or Kubernetes is compiled twice.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(GOFLAGS)) -trimpath

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X github.com/quotamark/quotamark/internal/cli.version=$(VERSION)

.PHONY: build demo test bench lint generate clean

build: ## Build both programs into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: build ## Watch a GPU quota cap real hollow nodes
	bin/quotamark-sim run examples/demo/scenario.yaml --out out/demo

test: build ## Run all tests, those on a real control plane too
	QUOTAMARK_BIN=$(CURDIR)/bin go test -count=1 -timeout 40m ./...

bench: build ## Measure the provider at 500 and 5,000 nodes; set AUTOSCALER_BIN for the cold start too
	QUOTAMARK_BIN=$(CURDIR)/bin go test -tags bench -run '^$$' -bench '$(or $(BENCH),.)' -timeout 40m ./simulator/e2e

lint: ## Needs golangci-lint
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet -tags bench ./...
	golangci-lint run

generate: ## Needs protoc, protoc-gen-go and protoc-gen-go-grpc
	go generate ./...

clean:
	rm -rf bin dist out
