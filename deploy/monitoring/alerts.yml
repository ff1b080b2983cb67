groups:
  - name: slotkv-cluster
    # Each sentinel tells its own view, so these go by the most hopeful one.
    rules:
      - alert: SlotkvShardDown
        expr: max by (cluster, shard) (slotkv_shard_up) == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} has no primary. `clusterctl status` says what it waits for.
      - alert: SlotkvWritesLost
        expr: max by (cluster) (slotkv_losses) > 0
        labels: {severity: critical}
        annotations:
          summary: A shard has lost acknowledged writes, or may have. `clusterctl check` says which.
      - alert: SlotkvSentinelsOutdated
        expr: max by (cluster) (slotkv_sentinel_outdated) == 1
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: The sentinels run on an old copy of their folders, so no shard can fail over. If their latest are lost, run `clusterctl recover`.
      - alert: SlotkvNodeDown
        expr: max by (cluster, node, shard) (slotkv_node_up) == 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: No sentinel hears from {{ $labels.node }}.
      - alert: SlotkvShardHasOneCopy
        expr: max by (cluster, shard) (slotkv_shard_in_sync) == 1 and max by (cluster, shard) (slotkv_shard_nodes) > 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Only the primary of shard {{ $labels.shard }} holds its latest writes.
      - alert: SlotkvSentinelDown
        expr: max by (cluster, sentinel) (slotkv_sentinel_up) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: No sentinel hears from the sentinel {{ $labels.sentinel }}.
      - alert: SlotkvNoLeader
        expr: max by (cluster) (slotkv_sentinel_leader or up{kind="sentinel"} == 0) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The sentinels have no leader, so no shard can fail over.
      - alert: SlotkvFrequentFailovers
        expr: max by (cluster) (increase(slotkv_failovers_total[15m])) > 2 * count by (cluster) (max by (cluster, shard) (slotkv_shard_up)) + 1
        labels: {severity: warning}
        annotations:
          summary: There have been more failovers in 15 minutes than a rolling restart needs.
      - alert: SlotkvMoveStalled
        expr: max by (cluster) (slotkv_slots_moving > 0 and changes(slotkv_slots_moving[15m]) == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Slots wait to move, and none has for 15 minutes.

  - name: slotkv-archive
    rules:
      - alert: SlotkvArchiveOld
        expr: slotkv_archive_age_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The latest writes of shard {{ $labels.shard }} are not in the archive. The archiver's log says why.
      - alert: SlotkvArchiverGone
        expr: count by (job) (last_over_time(slotkv_archive_age_seconds[1d])) unless count by (job) (slotkv_archive_age_seconds)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An archiver that ran within the last day no longer answers, so the archive is getting old.
      - alert: SlotkvArchiveGap
        expr: increase(slotkv_archive_gaps_total[1h]) > 0 or slotkv_archive_gaps_total > 0 unless slotkv_archive_gaps_total offset 1h
        labels: {severity: warning}
        annotations:
          summary: Some moments of the last hour cannot be restored. `clusterctl verify` says which.

  - name: slotkv-nodes
    rules:
      - alert: SlotkvScrapeFails
        expr: up{job="slotkv"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot reach {{ $labels.instance }}.
      - alert: SlotkvLoopBusy
        expr: slotkv_status_age_seconds > 5
        labels: {severity: warning}
        annotations:
          summary: One command or script has kept {{ $labels.instance }} from serving for over 5 seconds.
      - alert: SlotkvDiskFailure
        expr: slotkv_disk_failure == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The task {{ $labels.task }} fails on {{ $labels.instance }}. Its log says why.
      - alert: SlotkvReplicaCutOff
        expr: slotkv_primary_link_up == 0 unless on (instance) label_replace(slotkv_node_up{shard="0"}, "instance", "$1", "node", "(.*)")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The replica {{ $labels.instance }} is not following its primary.
      - alert: SlotkvReplicaLags
        expr: slotkv_replica_lag_bytes > 64 * 2^20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The replica {{ $labels.replica }} is over 64 MiB behind {{ $labels.instance }}.
      - alert: SlotkvGateSlow
        expr: histogram_quantile(0.99, rate(slotkv_gate_wait_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replies of {{ $labels.instance }} wait over 100 ms for a replica or the disk.
      - alert: SlotkvOutOfMemory
        expr: increase(slotkv_errors_total{code="OOM"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes because it has reached maxmemory."
      - alert: SlotkvMemoryNearLimit
        expr: slotkv_memory_used_bytes > 0.9 * (slotkv_memory_limit_bytes > 0) and increase(slotkv_evicted_keys_total[1h]) == 0 and slotkv_primary == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used 90% of maxmemory, and evicts nothing."
      - alert: SlotkvClientsNearLimit
        expr: slotkv_clients > 0.9 * slotkv_clients_limit
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has 90% of maxclients."
