BIN := bin
RIVALS ?= $$(scripts/get-valkey)/valkey-server,$$(scripts/get-redis)/redis-server
ALL_TAGS := invariants,valkey,docker,install,docs,prometheus,record
PROGRAMS := $(notdir $(wildcard cmd/*))

# All targets build alike, so that they share what is compiled.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

.DEFAULT_GOAL := build
.PHONY: build run test test-valkey test-docker test-race test-portable test-arm64 test-arm64-vector bench soak steady docs docs-check lint clean help

build: $(PROGRAMS:%=build-%) ## Build the static programs into bin/

# A program called "node" would shadow Node.js.
build-%:
	go build -o $(BIN)/$(patsubst node,slotkv-node,$*) ./cmd/$*

run: build ## Start a local cluster on port 7000, until Ctrl-C
	bin/clusterctl local

test: ## Run the tests that need only Go
	go test -timeout 20m -tags invariants ./...

# The packages that have files with a build tag. Linking the others' tests would take minutes.
tagged = $(sort $(dir $(shell grep -rl '^//go:build $(1)$$' --include '*_test.go' .)))

# Go's test cache cannot see Valkey or Docker, hence -count=1.
test-valkey: ## Compare with Valkey 9 and Redis 8, which are fetched if they are not on the PATH
	valkey=$$(scripts/get-valkey) && PATH="$$valkey:$$PATH" && redis=$$(scripts/get-redis) && PATH="$$redis:$$PATH" \
		go test -count=1 -tags invariants,valkey -run '^TestValkey' $(call tagged,valkey)

test-docker: ## Test the cluster in containers
	go test -count=1 -tags docker -run '^TestDocker' $(call tagged,docker)

# The race detector makes processes several times slower, so by default it runs one test of each way in
# which goroutines meet. RACE_TESTS=. runs them all.
RACE_TESTS ?= IOThreads|Together|Replica.*Resumes|AOFCanBeSwitched|KillingEveryPrimary|RollingRestart|GrowingIsInvisible|MessagesReach|ReplacedByABlank|TLS

test-race: ## Run the race detector on what has goroutines
	CGO_ENABLED=1 go test -race ./internal/format/aof ./internal/node/persistence/spool
	SLOTKV_TEST_BUILD=-race go test -count=1 -tags invariants -timeout 30m -run '$(RACE_TESTS)' ./test/node ./test/cluster

test-portable: ## Test a node that does without epoll, as on macOS
	SLOTKV_TEST_BUILD=-tags=invariants,portable go test -count=1 -tags invariants -run 'Pieces|Together|Pipeline|Slow|Blocked|IOThreads|AOF' ./test/node

ARM64_TEST = qemu=$$(scripts/get-qemu) && GOOS=linux GOARCH=arm64 go test -exec "$$qemu" -tags invariants

test-arm64: ## Run the engine's tests for arm64 under qemu-user, which is fetched if it is not on the PATH
	$(ARM64_TEST) -timeout 2h ./internal/engine/... ./pkg/engine/...

test-arm64-vector: ## The quick part of that: the vector code
	$(ARM64_TEST) ./internal/engine/vector ./internal/engine/hll

bench: build ## Measure beside RIVALS, and rewrite the results in docs/performance.md
	go run ./bench -rivals "$(RIVALS)" -write docs/performance.md

SOAK_FOR ?= 10m

soak: build ## Check that memory stays bounded through SOAK_FOR (10m) of overload and trouble; needs Linux and root
	go test -v -count=1 -timeout 0 -run '^$$' -bench '^BenchmarkSoak$$' -benchtime 1x ./test/memory -soak $(SOAK_FOR)

STEADY_TEST = go test -v -count=1 -timeout 0 -run '^$$' -benchtime 1x ./test/cluster

steady: ## Check that busy cores and a slow network raise no false alarm, in 20 minutes; needs Linux and iproute2
	$(STEADY_TEST) -bench SteadyOnSaturatedCores -steady 10m
	$(STEADY_TEST) -bench SteadyOnASlowNetwork -exec 'unshare -rn' -steady 5m

docs: ## Rewrite the pages of docs/ that come from the command and option tables
	go test -count=1 -tags docs -run '^TestDocs' ./internal/config ./test/docs -update

docs-check: ## Check that those pages are current, and name all that Valkey has and slotkv lacks
	valkey=$$(scripts/get-valkey) && PATH="$$valkey:$$PATH" go test -count=1 -tags docs,valkey -run '^TestDocs' ./internal/config ./test/docs

lint: ## Run golangci-lint, and go vet for this system and for macOS
	golangci-lint run --allow-serial-runners --build-tags $(ALL_TAGS) ./...
	go vet -tags $(ALL_TAGS) ./...
	GOOS=darwin go vet -tags $(ALL_TAGS) ./...

clean: ## Remove what was built
	rm -rf bin dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

-include compat/compat.mk deploy/compose.mk deploy/helm.mk deploy/install.mk deploy/monitoring.mk test/chaos/chaos.mk test/console/console.mk test/s3/s3.mk
