.PHONY: test-monitoring

test-monitoring: ## Check deploy/monitoring with Prometheus, which is fetched if it is not on the PATH
	tools=$$(scripts/get-prometheus) && PATH="$$tools:$$PATH" go test -count=1 -tags prometheus -run '^TestPrometheus' ./test/monitoring
