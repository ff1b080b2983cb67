.PHONY: test-console lint-console

# Go's test cache cannot see the programs or Chromium, hence -count=1.
test-console: ## Check the console's types, and drive it in Chromium; installs Debian's packages of those, as root
	scripts/get-debian chromium fonts-dejavu-core node-typescript
	tsc --project internal/admin/console
	go test -C test/console -count=1 . $(if $(SHOTS),-shots "$(abspath $(SHOTS))")

lint: lint-console

lint-console:
	cd test/console && golangci-lint run --allow-serial-runners ./...
	cd test/console && go vet ./...
