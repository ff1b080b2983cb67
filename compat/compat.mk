.PHONY: test-compat lint-compat

# The tests mostly wait, so more of them run at once than there are cores.
test-compat: build ## Drive real client libraries; installs Debian's packages of them, as root
	tools=$$(scripts/get-clients) && PATH="$$tools:$$PATH" SLOTKV_BIN="$(abspath $(BIN))" go test -C compat -count=1 -parallel 6 ./...

lint: lint-compat

# The suite is for Debian, wherever it is linted.
lint-compat:
	cd compat && GOOS=linux golangci-lint run --allow-serial-runners ./...
	cd compat && GOOS=linux go vet ./...
