version: "2"

run:
  build-tags: [invariants, valkey, docker, install, docs, prometheus]

linters:
  default: standard
  enable:
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    # Who may import whom: docs/architecture.md explains the layers. Tests are exempt. An entry covers the
    # packages below it too, unless it ends in "$".
    depguard:
      rules:
        leaves:
          files: ["**/pkg/slots/**", "**/pkg/replication/**", "!$test"]
          list-mode: lax
          deny: &project [{pkg: github.com/slotkv/slotkv, desc: see "Packages" in docs/architecture.md}]
        format:
          files: ["**/internal/format/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/platform/bulk
            - github.com/slotkv/slotkv/internal/platform/datadir
            - github.com/slotkv/slotkv/pkg/replication
        platform:
          files: ["**/internal/platform/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/format/resp
            - github.com/slotkv/slotkv/internal/platform
        acl:
          files: ["**/internal/acl/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/format
        config:
          files: ["**/internal/config/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/acl
            - github.com/slotkv/slotkv/internal/engine/limits
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/platform
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        engine:
          files: ["**/internal/engine/**", "!**/enginetest/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/acl
            - github.com/slotkv/slotkv/internal/cluster/footprint
            - github.com/slotkv/slotkv/internal/engine
            - github.com/slotkv/slotkv/internal/format/glob
            - github.com/slotkv/slotkv/internal/format/rdb
            - github.com/slotkv/slotkv/internal/format/resp
            - github.com/slotkv/slotkv/internal/platform/bulk
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        embedding:
          files: ["**/pkg/engine/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/engine
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        sentinel:
          files: ["**/pkg/sentinel/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/cluster/planner
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/sentinel
            - github.com/slotkv/slotkv/pkg/slots
        node:
          files: ["**/internal/node/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/cluster/shard
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine$
            - github.com/slotkv/slotkv/internal/engine/commands
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        node-clients:
          files: ["**/internal/node/clients/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/acl
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine$
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node/clients
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        node-persistence:
          files: ["**/internal/node/persistence/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine$
            - github.com/slotkv/slotkv/internal/engine/keyspace
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node/persistence
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        node-peers:
          files: ["**/internal/node/peers/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        node-replicas:
          files: ["**/internal/node/replicas/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine$
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node/clients
            - github.com/slotkv/slotkv/internal/node/peers
            - github.com/slotkv/slotkv/internal/node/persistence
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        node-migration:
          files: ["**/internal/node/migration/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/cluster/shard
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine$
            - github.com/slotkv/slotkv/internal/engine/keyspace
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node/clients
            - github.com/slotkv/slotkv/internal/node/peers
            - github.com/slotkv/slotkv/internal/node/persistence
            - github.com/slotkv/slotkv/internal/node/replicas
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        node-settings:
          files: ["**/internal/node/settings/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/acl
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/node/clients
            - github.com/slotkv/slotkv/internal/node/peers
            - github.com/slotkv/slotkv/internal/platform
        node-status:
          files: ["**/internal/node/status/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/acl
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine$
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node/clients
            - github.com/slotkv/slotkv/internal/node/persistence
            - github.com/slotkv/slotkv/internal/node/replicas
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        node-commands:
          files: ["**/internal/node/commands/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/acl
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine$
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node/clients
            - github.com/slotkv/slotkv/internal/node/status
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        admin:
          files: ["**/internal/admin/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        admin-children:
          files: ["**/internal/admin/*/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/admin
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/engine
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/slots
        programs:
          files: ["**/cmd/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/slotkv/slotkv/internal/admin
            - github.com/slotkv/slotkv/internal/cluster/topology
            - github.com/slotkv/slotkv/internal/config
            - github.com/slotkv/slotkv/internal/format
            - github.com/slotkv/slotkv/internal/node$
            - github.com/slotkv/slotkv/internal/platform
            - github.com/slotkv/slotkv/pkg/replication
            - github.com/slotkv/slotkv/pkg/sentinel$
            - github.com/slotkv/slotkv/pkg/slots
        unlisted:
          files:
            - $all
            - "!$test"
            - "!**/pkg/slots/**"
            - "!**/pkg/replication/**"
            - "!**/internal/format/**"
            - "!**/internal/platform/**"
            - "!**/internal/acl/**"
            - "!**/internal/config/**"
            - "!**/internal/cluster/**"
            - "!**/internal/engine/**"
            - "!**/pkg/engine/**"
            - "!**/pkg/sentinel/**"
            - "!**/internal/node/*.go"
            - "!**/internal/node/clients/**"
            - "!**/internal/node/persistence/**"
            - "!**/internal/node/peers/**"
            - "!**/internal/node/replicas/**"
            - "!**/internal/node/migration/**"
            - "!**/internal/node/settings/**"
            - "!**/internal/node/status/**"
            - "!**/internal/node/commands/**"
            - "!**/internal/admin/*.go"
            - "!**/internal/admin/*/**"
            - "!**/cmd/**"
            - "!**/test/**"
            - "!**/bench/**"
            - "!**/examples/**"
          list-mode: lax
          deny: [{pkg: github.com/slotkv/slotkv, desc: give the new package a rule in .golangci.yml}]
        no-sockets:
          files: ["**/internal/engine/**", "**/pkg/engine/**", "!**/enginetest/**", "!$test"]
          list-mode: lax
          deny: [{pkg: net, desc: the engine knows no sockets}]
        no-io:
          files: ["**/pkg/slots/**", "**/pkg/replication/**", "**/internal/cluster/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os, desc: &simulated "the simulator runs this code, so it does no I/O"}
            - {pkg: net/http, desc: *simulated}
            - {pkg: crypto/tls, desc: *simulated}
            - {pkg: syscall, desc: *simulated}
            - {pkg: log, desc: *simulated}
            - {pkg: golang.org/x/sys, desc: *simulated}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
  exclusions:
    # Unchecked errors of Close, Flush, Remove and printing.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
