.PHONY: test-helm lint-helm

test-helm: ## Lint the Helm chart, and run its pods as containers; builds helm and kube-linter, and needs Linux and root
	tools=$$(scripts/get-helm) && PATH="$$tools:$$PATH" go test -C test/helm -count=1 ./...

lint: lint-helm

lint-helm:
	cd test/helm && golangci-lint run --allow-serial-runners ./...
	cd test/helm && go vet ./...
