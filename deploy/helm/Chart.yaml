apiVersion: v2
name: slotkv
description: A Redis-compatible cluster that keeps every acknowledged write through a failover
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [redis, valkey, database, cache]
