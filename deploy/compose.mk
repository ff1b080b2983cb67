COMPOSE ?= $(shell docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)
export SLOTKV_IMAGE ?= slotkv:local
export SLOTKV_PORT_PREFIX ?= 70

COMPOSE_TIMEOUT ?= 1m
COMPOSE_SENTINEL := 127.0.0.1:2$(SLOTKV_PORT_PREFIX)0
COMPOSE_CTL := bin/clusterctl --timeout $(COMPOSE_TIMEOUT) --addr $(COMPOSE_SENTINEL)0,$(COMPOSE_SENTINEL)1,$(COMPOSE_SENTINEL)2

.PHONY: image up grow down

# The programs in bin/ are for this system, which need not be Linux.
image: ## Pack the programs into an image, with no registry
	mkdir -p dist/image/empty dist/image/certs
	cat /dev/null $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem)) > dist/image/certs/ca-certificates.crt
	CGO_ENABLED=0 GOOS=linux go build -o dist/image/slotkv-node ./cmd/node
	CGO_ENABLED=0 GOOS=linux go build -o dist/image/clusterctl ./cmd/clusterctl
	docker build --quiet --force-rm --tag $(SLOTKV_IMAGE) --file deploy/Dockerfile.prebuilt dist/image

# A cluster that has grown has slots on the grow profile's nodes, so they must come up with it.
# Only their volumes know, and only through a container.
up: build image ## Start a cluster in containers on port 7000, and wait until it serves
	$(COMPOSE) --profile grow up --no-build --no-start
	@if docker cp "$$($(COMPOSE) --profile grow ps --all --quiet node7):/data/node.json" - >/dev/null 2>&1; \
	then $(COMPOSE) --profile grow up --no-build --detach; \
	else $(COMPOSE) --profile grow rm --force node7 node8 >/dev/null && $(COMPOSE) up --no-build --detach; fi
	@$(COMPOSE_CTL) create --if-needed --shards 3 --replicas 1 || { $(COMPOSE) logs --tail 1 sentinel1 node1 >&2; exit 1; }
	@$(COMPOSE_CTL) status
	@echo "Use it: redis-cli -c -p $(SLOTKV_PORT_PREFIX)00"
	@url=$$(COMPOSE="$(COMPOSE)" deploy/console-url) && echo "See it: $$url" || true

# A node that was removed from the cluster holds nothing of it, and can only join again with an empty volume.
grow: build ## Add a fourth shard to that cluster, and rebalance
	$(COMPOSE) --profile grow up --no-build --no-recreate --no-start node7 node8
	@removed=$$($(COMPOSE_CTL) status --json | grep -o '"removed":\[[^]]*'); for node in node7 node8; do \
		container=$$($(COMPOSE) --profile grow ps --all --quiet $$node); \
		id=$$(docker cp "$$container:/data/node.json" - 2>/dev/null | grep -aoE '"id": "[0-9a-f]{40}' | cut -d '"' -f 4); \
		if [ -n "$$id" ] && echo "$$removed" | grep -q "$$id"; then \
			volume=$$(docker inspect --format '{{range .Mounts}}{{if eq .Destination "/data"}}{{.Name}}{{end}}{{end}}' "$$container"); \
			docker rm --force "$$container" && docker volume rm "$$volume" || exit 1; \
		fi; \
	done
	$(COMPOSE) --profile grow up --no-build --no-recreate --detach node7 node8
	[ "$$($(COMPOSE_CTL) status --json | grep -o '"last_primary"' | wc -l)" -ge 4 ] || $(COMPOSE_CTL) add-shard --replicas 1
	$(COMPOSE_CTL) rebalance --yes

down: ## Remove the containers, and keep their data
	$(COMPOSE) --profile grow --profile archive --profile monitoring down
