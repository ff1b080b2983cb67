.PHONY: test-s3 lint-s3

# Go's test cache cannot see the programs, hence -count=1.
test-s3: ## Back up, archive and restore with an S3 server on loopback that fails, throttles and pages
	go test -C test/s3 -count=1 -tags invariants .

lint: lint-s3

lint-s3:
	cd test/s3 && golangci-lint run --allow-serial-runners ./...
	cd test/s3 && go vet ./...
