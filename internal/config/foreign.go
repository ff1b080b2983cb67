package config

// tolerated makes another value of a fixed option a warning. It is for those where the value that holds
// here is no less safe than any other.
func tolerated(o option) option {
	set := o.set
	o.set = func(text string) error {
		if set(text) != nil {
			return noEffect(plain(o.doc))
		}
		return nil
	}
	return o
}

// foreignOptions are the rest of what Redis 5 to 8 and Valkey take in a file. Only Load knows them. An
// option that is neither here nor in the table stops the start, since it may bear on safety or access.
func foreignOptions() table {
	return table{
		idle("active-defrag-cycle-max active-defrag-cycle-min active-defrag-cycle-us active-defrag-ignore-bytes "+
			"active-defrag-max-scan-fields active-defrag-threshold-lower active-defrag-threshold-upper active-expire-effort "+
			"maxmemory-eviction-tenacity prefetch-batch-max-size max-new-connections-per-cycle max-new-tls-connections-per-cycle",
			"slotkv paces its own work"),
		idle("aof-rewrite-cpulist aof_rewrite_cpulist bgsave-cpulist bgsave_cpulist bio-cpulist bio_cpulist server-cpulist server_cpulist",
			"slotkv does not pin its threads"),
		idle("cluster-config-file cluster-node-timeout cluster-port cluster-announce-bus-port cluster-migration-barrier "+
			"cluster-allow-replica-migration cluster-replica-validity-factor cluster-slave-validity-factor cluster-blacklist-ttl "+
			"cluster-link-sendbuf-limit cluster-allow-reads-when-down cluster-allow-pubsubshard-when-down "+
			"cluster-manual-failover-timeout cluster-config-save-behavior "+
			"cluster-slot-migration-log-max-len cluster-compatibility-sample-ratio "+
			"slot-migration-max-failover-repl-bytes", "the sentinels run the cluster"),
		idle("cluster-announce-ip cluster-announce-port cluster-announce-hostname cluster-announce-human-nodename "+
			"cluster-announce-client-ipv4 cluster-announce-client-ipv6 cluster-announce-client-port cluster-preferred-endpoint-type "+
			"replica-announce-ip replica-announce-port slave-announce-ip slave-announce-port replica-announced",
			"use announce-host and announce-port"),
		idle("repl-backlog-ttl repl-ping-replica-period repl-ping-slave-period replica-full-sync-buffer-limit "+
			"replica-ignore-maxmemory slave-ignore-maxmemory replica-ignore-disk-write-errors propagation-error-behavior "+
			"lua-replicate-commands mptcp repl-mptcp", "slotkv replicates in one way"),
		idle("crash-log-enabled crash-memcheck-enabled watchdog-period syslog-facility syslog-ident log-format log-timestamp-format "+
			"ignore-warnings latency-tracking-info-percentiles", "slotkv logs and measures in one way"),
		idle("sanitize-dump-payload", "every payload is checked in full"),
		idle("extended-redis-compatibility gopher-enabled hash-seed key-load-delay rdb-key-save-delay", "slotkv lacks what it tunes"),
		idle("shutdown-timeout", "a shutdown does not wait for replicas"),
		fixed("shutdown-on-sigint shutdown-on-sigterm", "default", "a signal saves as `SHUTDOWN` does"),
	}
}
