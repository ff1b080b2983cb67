PREFIX ?= /usr/local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/platform/release/release.go)

.PHONY: install dist test-install

install: build ## Install the programs under PREFIX
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/slotkv-node bin/clusterctl "$(DESTDIR)$(PREFIX)/bin"

dist: ## Write an archive for each of PLATFORMS into dist/
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=slotkv_$(VERSION)_$${os}_$$arch; \
		rm -rf dist/$$name; mkdir -p dist/$$name; \
		GOOS=$$os GOARCH=$$arch $(MAKE) build BIN=dist/$$name; \
		cp -R README.md docs deploy dist/$$name; \
		tar -czf dist/$$name.tar.gz -C dist $$name; rm -r dist/$$name; \
	done

test-install: ## Install the last commit from a clone and from an archive, and run it
	go test -count=1 -tags install ./test/install
