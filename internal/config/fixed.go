package config

import (
	"fmt"
	"strings"
)

// fixedOptions are Valkey's options for behaviour that slotkv has in one form only.
func fixedOptions() table {
	const (
		foreground = "slotkv runs in the foreground"
	)
	clusterEnabled := fixed("cluster-enabled", "no", "a node enters a cluster with `join`, and `CONFIG GET` shows `yes` in a sharded one")
	clusterEnabled.change = atStart
	return table{
		tolerated(fixed("enable-protected-configs", "no", "clients cannot choose where files are written")),
		tolerated(fixed("enable-module-command", "no", "slotkv has no modules")),
		tolerated(fixed("hide-user-data-from-log", "yes", "keys and values are not logged")),
		tolerated(fixed("daemonize", "no", foreground)),
		tolerated(fixed("supervised", "no", foreground)),
		tolerated(fixed("pidfile", "", foreground)),
		tolerated(fixed("syslog-enabled", "no", "the log goes to `logfile`")),
		tolerated(fixed("oom-score-adj", "no", "slotkv leaves its OOM score alone")),
		tolerated(fixed("locale-collate", "", "strings compare as bytes")),
		tolerated(fixed("replica-read-only slave-read-only", "yes", "replicas take no writes")),
		fixed("replica-serve-stale-data slave-serve-stale-data", "yes", "a replica serves reads while its link is down"),
		tolerated(fixed("rdbchecksum", "yes", "snapshots always have a checksum")),
		fixed("aof-load-truncated", "yes", "a torn end of the AOF is dropped at the start"),
		tolerated(fixed("aof-use-rdb-preamble", "yes", "the AOF starts from a snapshot")),
		tolerated(fixed("aof-timestamp-enabled", "no", "the AOF holds no timestamps")),
		tolerated(fixed("no-appendfsync-on-rewrite", "no", "`appendfsync` holds during a rewrite too")),
		tolerated(fixed("list-compress-depth", "0", "lists are not compressed")),
		tolerated(fixed("latency-tracking", "yes", "latencies are always sampled")),
		tolerated(fixed("lazyfree-lazy-eviction lazyfree-lazy-expire lazyfree-lazy-server-del lazyfree-lazy-user-del "+
			"lazyfree-lazy-user-flush replica-lazy-flush slave-lazy-flush", "yes", "big values are always freed in the background")),
		tolerated(fixed("activerehashing", "yes", "tables always finish resizing in the background")),
		tolerated(fixed("io-threads-do-reads", "yes", "I/O threads always read too")),
		tolerated(fixed("enable-debug-command", "no", "slotkv has no debugging commands")),
		fixed("cluster-require-full-coverage", "no", "a shard serves whether or not the others do"),
		tolerated(fixed("cluster-slot-stats-enabled", "yes", "the load of slots is always counted")),
		clusterEnabled,
	}
}

// fixed is an option that has one value. Its error never repeats the text, which may be a password.
func fixed(names, only, why string) option {
	onlySize, isSize := parseSize(only)
	return option{names, only, anyTime, value{
		get: func() string { return only },
		set: func(text string) error {
			if size, ok := parseSize(text); strings.EqualFold(text, only) || isSize && ok && size == onlySize {
				return nil
			}
			return fmt.Errorf("only %q is supported: %s", only, plain(why))
		},
	}, why}
}

// A noEffect is a warning at the start, and an error to CONFIG SET, which has no way to warn.
type noEffect string

func (e noEffect) Error() string { return "has no effect: " + string(e) }

// idleOptions are in stock redis.conf files and tune machinery that slotkv does not have, so that no
// value describes it. None of them bears on access or on which data is kept.
func idleOptions() table {
	return table{
		idle("tcp-backlog", "the system's limit applies"),
		idle("always-show-logo set-proc-title proc-title-template", "slotkv has no logo or process title"),
		idle("oom-score-adj-values disable-thp jemalloc-bg-thread dynamic-hz",
			"slotkv manages memory and background work in its own way"),
		idle("maxmemory-eviction-tenacity active-expire-effort active-defrag-ignore-bytes active-defrag-threshold-lower "+
			"active-defrag-threshold-upper active-defrag-cycle-min active-defrag-cycle-max active-defrag-cycle-us "+
			"active-defrag-max-scan-fields", "eviction, expiry and compaction pace themselves"),
		idle("rdb-version-check rdb-del-sync-files rdb-save-incremental-fsync aof-rewrite-incremental-fsync",
			"slotkv writes and checks its files in one way"),
		idle("repl-diskless-sync repl-diskless-sync-delay repl-diskless-sync-max-replicas repl-diskless-load "+
			"repl-disable-tcp-nodelay dual-channel-replication-enabled", "slotkv has one way to sync a replica"),
	}
}

func idle(names, why string) option {
	return option{names, "", anyTime, value{list: true, set: func(string) error { return noEffect(why) }}, why}
}

// plain takes the manual's markup out of a text.
func plain(doc string) string { return strings.ReplaceAll(doc, "`", "") }
