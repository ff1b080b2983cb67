CHAOS_FOR ?= 1m
CHAOS_SEED ?= 0
CHAOS_TEST = go test -v -count=1 -timeout 0 -artifacts -outputdir $(CURDIR)/dist
CHAOS_ARGS = -chaos.partitions -chaos.duration $(CHAOS_FOR) -chaos.seed $(CHAOS_SEED) $(CHAOS_FLAGS)

.PHONY: chaos chaos-compose

chaos: ## Harm real processes for CHAOS_FOR (1m), and check what clients saw; needs Linux and iproute2
	mkdir -p dist
	$(CHAOS_TEST) -exec 'unshare -rn' -run '^TestChaos$$' ./test/chaos -chaos.shards 3 -chaos.replicas 2 $(CHAOS_ARGS)

chaos-compose: ## The same, to a compose cluster of its own; needs root too
	mkdir -p dist
	$(CHAOS_TEST) -tags docker -run '^TestDockerChaos$$' ./test/compose $(CHAOS_ARGS)
