package status

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/internal/platform/release"
)

// A Sheet is lines of "name:value", as INFO and CLUSTER INFO have them.
type Sheet struct{ strings.Builder }

func (s *Sheet) beginSection(title string) {
	s.WriteString(choose(s.Len() > 0, "\r\n# ", "# ") + title + "\r\n")
}

// Add takes names and values in turn.
func (s *Sheet) Add(pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		if flag, ok := pair[1].(bool); ok {
			pair[1] = choose(flag, 1, 0)
		}
		fmt.Fprintf(s, "%s:%v\r\n", pair[0], pair[1])
	}
}

// An info writes the sections of INFO from a Status. What is dear to count, such as the clients' buffers,
// it reads from the sources, and only if its section is wanted.
type info struct {
	*Collector
	Status
	libraryLines string // as they have been written
}

// Filters is the module under whose name tools look for the built-in filters, with the version of RedisBloom that they follow.
var Filters = resp.Module{Name: "bf", Version: 20600}

// Info returns the sections that wanted picks by their names, in lower case. Those that are not usual are left
// out of a plain INFO. The keyspace and the counts of functions tell of data, so the whole text must pass the gate.
// withoutData lacks them.
func (c *Collector) Info(wanted func(name string, usual bool) bool) (whole, withoutData string) {
	in := &info{Collector: c, Status: c.Collect()}
	var out Sheet
	for _, section := range []struct {
		title string
		usual bool
		write func(*Sheet)
	}{
		{"Server", true, in.serverInfo},
		{"Clients", true, in.clientsInfo},
		{"Memory", true, in.memoryInfo},
		{"Persistence", true, in.persistenceInfo},
		{"Stats", true, in.statsInfo},
		{"Replication", true, in.replicationInfo},
		{"CPU", true, in.cpuInfo},
		{"Modules", true, modulesInfo},
		{"Commandstats", false, in.commandsInfo},
		{"Errorstats", true, in.errorsInfo},
		{"Latencystats", false, in.latencyInfo},
		{"Cluster", true, func(s *Sheet) { s.Add("cluster_enabled", in.Sharded) }},
	} {
		if wanted(strings.ToLower(section.title), section.usual) {
			out.beginSection(section.title)
			section.write(&out)
		}
	}
	withoutData = strings.Replace(out.String(), in.libraryLines, "", 1)
	if wanted("keyspace", true) {
		out.beginSection("Keyspace")
		in.keyspaceInfo(&out)
	}
	return out.String(), withoutData
}

func (in *info) serverInfo(s *Sheet) {
	up := in.from.Clients.SecondsSince(in.started)
	executable, _ := os.Executable()
	s.Add("redis_version", release.RedisVersion, "server_name", "slotkv", "slotkv_version", release.Version, "redis_mode", in.Mode(),
		"server_mode", in.Mode(), "os", runtime.GOOS+" "+runtime.GOARCH, "arch_bits", strconv.IntSize, "go_version", runtime.Version(),
		"process_id", os.Getpid(), "run_id", in.from.RunID, "tcp_port", cmp.Or(in.from.Config.Port, in.from.Config.TLSPort), "server_time_usec", in.from.Clients.Now.UnixMicro(),
		"uptime_in_seconds", up, "uptime_in_days", up/(24*60*60), "hz", in.from.Config.Hz, "configured_hz", in.from.Config.Hz,
		"executable", executable, "process_supervised", "no", "io_threads_active", in.from.Config.IOThreads > 1)
	cfg := in.from.Config
	s.Add("multiplexing_api", netpoll.API, "config_file", cfg.File, "availability_zone", cfg.Zone)
	bind := "bind=" + strings.Join(cfg.Bind, ",bind=")
	if cfg.Port != 0 {
		s.Add("listener0", fmt.Sprintf("name=tcp,%s,port=%d", bind, cfg.Port))
	}
	if cfg.UnixSocket != "" {
		s.Add("listener1", "name=unix,bind="+cfg.UnixSocket)
	}
	if cfg.TLSPort != 0 {
		s.Add("listener2", fmt.Sprintf("name=tls,%s,port=%d", bind, cfg.TLSPort))
	}
}

func modulesInfo(s *Sheet) {
	s.Add("module", fmt.Sprintf("name=%s,ver=%d,api=1,filters=0,usedby=[],using=[],options=[]", Filters.Name, Filters.Version))
}

func (in *info) clientsInfo(s *Sheet) {
	var blocked, subscribed, watching, members, maxInput, maxOutput int
	for _, c := range in.from.Clients.Clients() {
		input, output := c.Buffered()
		maxInput, maxOutput = max(maxInput, input), max(maxOutput, output)
		blocked += choose(c.Waiting(), 1, 0)
		subscribed += choose(c.Session.Subscribed(), 1, 0)
		members += choose(c.Peer != nil && c.Peer.Member.ID != "", 1, 0)
		watching += min(c.Session.State().Watched, 1)
	}
	pause := max(in.PausedUntil.Sub(in.from.Clients.Now), 0)
	s.Add("connected_clients", in.Clients, "maxclients", in.from.Config.MaxClients,
		"client_recent_max_input_buffer", maxInput, "client_recent_max_output_buffer", maxOutput, "blocked_clients", blocked,
		"tracking_clients", in.from.Engine.TrackingUsage().Sessions, "pubsub_clients", subscribed, "watching_clients", watching,
		"total_watched_keys", in.Usage.WatchedKeys,
		"paused_actions", choose(pause == 0, "none", choose(in.PausesReads, "all", "write")), "paused_timeout_milliseconds", pause.Milliseconds())
	waits := in.from.Engine.BlockingUsage()
	s.Add("paused_reason", choose(pause == 0, "none", "client_pause"), "cluster_connections", members,
		"clients_in_timeout_table", waits.Timed, "total_blocking_keys", waits.Keys, "total_blocking_keys_on_nokey", waits.KeysOnDelete)
}

func (in *info) persistenceInfo(s *Sheet) {
	f := &in.Files
	outcome := func(err error) string { return choose(err != nil, "err", "ok") }
	running := func(since time.Time) int64 { return choose(since.IsZero(), -1, in.from.Clients.SecondsSince(since)) }
	s.Add("loading", f.Loading, "async_loading", 0, "current_cow_size", in.Usage.SnapshotMemory,
		"rdb_changes_since_last_save", f.Unsaved, "rdb_bgsave_in_progress", f.Saving, "rdb_last_save_time", f.LastSave.Unix(),
		"rdb_last_bgsave_status", outcome(f.SaveErr), "rdb_last_bgsave_time_sec", int64(f.SaveTook/time.Second),
		"rdb_current_bgsave_time_sec", running(f.SaveSince), "rdb_saves", f.Saves,
		"aof_enabled", f.Logs, "aof_rewrite_in_progress", f.Rewriting(), "aof_rewrite_scheduled", f.RewriteWanted,
		"aof_last_rewrite_time_sec", int64(f.RewriteTook/time.Second), "aof_current_rewrite_time_sec", running(f.RewriteSince),
		"aof_last_bgrewrite_status", outcome(f.RewriteErr), "aof_rewrites", f.Rewrites, "aof_last_write_status", outcome(f.AOF.Err))
	s.Add("aof_rewrites_consecutive_failures", f.FailedRewrites, "rdb_last_load_keys_loaded", f.LoadedKeys,
		"rdb_last_load_keys_expired", 0, // dead keys are loaded too, and expire afterwards
		"module_fork_in_progress", 0, "module_fork_last_cow_size", 0, "slot_migration_fork_in_progress", 0) // nothing forks
	if f.Logs {
		s.Add("aof_current_size", f.AOF.Size, "aof_base_size", f.AOF.BaseSize, "aof_buffer_length", f.AOF.Queued)
	}
}

func (in *info) statsInfo(s *Sheet) {
	data, traffic, syncs, usage := &in.Data, &in.Traffic, &in.Syncs, &in.Usage
	s.Add("total_connections_received", traffic.Accepted, "total_commands_processed", data.Commands,
		"instantaneous_ops_per_sec", in.rate.commands.perSecond, "total_net_input_bytes", traffic.BytesIn, "total_net_output_bytes", traffic.BytesOut,
		"rejected_connections", traffic.Rejected, "sync_full", syncs.Full, "sync_partial_ok", syncs.PartialOK, "sync_partial_err", syncs.PartialErr,
		"expired_keys", data.Expired, "expired_fields", data.ExpiredFields, "keyspace_hits", data.Hits, "keyspace_misses", data.Misses,
		"pubsub_channels", usage.Channels, "pubsub_patterns", usage.Patterns, "pubsubshard_channels", usage.ShardChannels,
		"total_error_replies", data.Errors, "client_query_buffer_limit_disconnections", traffic.OverInputLimit,
		"client_output_buffer_limit_disconnections", traffic.OverOutputLimit)
	s.Add("evicted_keys", in.Data.Evicted, "evicted_clients", in.Traffic.Evicted, "active_defrag_hits", in.from.Engine.Moves())
	s.Add("gate_held_clients", in.Gated, "gate_waits", traffic.Gate.Count, "gate_wait_usec", traffic.Gate.Sum.Microseconds())
	tracked := in.from.Engine.TrackingUsage()
	s.Add("instantaneous_input_kbps", in.rate.bytesIn.kibPerSecond(), "instantaneous_output_kbps", in.rate.bytesOut.kibPerSecond(),
		"latest_fork_usec", 0, "total_forks", 0,
		"tracking_total_keys", tracked.Keys, "tracking_total_items", tracked.Items, "tracking_total_prefixes", tracked.Prefixes)
	s.Add("total_reads_processed", traffic.Reads, "total_writes_processed", traffic.Writes,
		"total_net_repl_input_bytes", traffic.ReplicationIn, "total_net_repl_output_bytes", traffic.ReplicationOut,
		"expire_cycle_cpu_milliseconds", data.ExpiryTime.Milliseconds(), "expired_time_cap_reached_count", data.ExpiryCapped,
		"migrate_cached_sockets", 0) // each MIGRATE dials
	s.Add("evicted_scripts", in.from.Engine.ScriptUsage().Evicted-in.evictedScripts,
		"slave_expires_tracked_keys", 0, // a replica takes no writes of its own
		"eventloop_cycles", traffic.Turns, "instantaneous_eventloop_cycles_per_sec", in.rate.turns.perSecond)
	for _, reason := range []acl.Reason{acl.DeniedAuth, acl.DeniedCommand, acl.DeniedKey, acl.DeniedChannel} {
		s.Add("acl_access_denied_"+choose(reason == acl.DeniedCommand, "cmd", reason.String()), in.from.Access.Denials.Denied[reason])
	}
	s.Add("acl_access_denied_db", in.from.Access.Denials.Denied[acl.DeniedDatabase])
}

func (in *info) replicationInfo(s *Sheet) {
	s.Add("role", choose(in.Primary, "master", "slave"))
	if !in.Primary {
		in.upstreamInfo(s)
	}
	s.Add("connected_slaves", len(in.Replicas))
	waiting := 0
	for i, r := range in.Replicas {
		waiting += choose(r.Online || r.Begun, 0, 1)
		state := choose(r.Online, "online", choose(r.Begun, "send_bulk", "wait_bgsave"))
		s.Add(fmt.Sprint("slave", i), fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d", r.Host, r.Port, state, r.Acked, r.Silence/time.Second))
	}
	if in.Member && in.Leading {
		s.Add("in_sync_replicas", in.InSyncReplicas)
	}
	if cfg := in.from.Config; cfg.MinReplicasToWrite > 0 && (in.Member || cfg.MinReplicasMaxLag > 0) {
		s.Add("min_slaves_good_slaves", choose(in.Member, in.InSyncReplicas, in.from.Replicas.Good(in.from.Clients.Now)))
	}
	s.Add("replicas_waiting_psync", waiting, "master_failover_state", "no-failover") // which is that of the command FAILOVER
	h, backlog := in.History, &in.from.Replicas.Backlog
	none := strings.Repeat("0", len(in.from.RunID))
	start, shipped := backlog.Span()
	s.Add("master_replid", cmp.Or(h.ID, none), "master_replid2", cmp.Or(h.PrevID, none), "master_repl_offset", in.Offset,
		"second_repl_offset", choose(h.PrevID == "", -1, h.Fork+1), "repl_backlog_active", backlog.Size() > 0,
		"repl_backlog_size", in.from.Config.BacklogSize, "repl_backlog_first_byte_offset", start+1, "repl_backlog_histlen", shipped-start)
}

func (in *info) upstreamInfo(s *Sheet) {
	u, since := in.Upstream, in.from.Clients.SecondsSince
	s.Add("master_host", u.Host, "master_port", u.Port, "master_link_status", choose(u.Connected(), "up", "down"),
		"master_last_io_seconds_ago", choose(u.Connected(), since(u.Heard), -1), "master_sync_in_progress", u.State == replicas.Syncing,
		"slave_repl_offset", in.Offset, "slave_read_only", 1, "slave_read_repl_offset", in.Offset, "slave_priority", in.from.Config.ReplicaPriority,
		"replica_announced", 1)
	if !u.DownSince.IsZero() && !u.Connected() {
		s.Add("master_link_down_since_seconds", since(u.DownSince))
	}
	if u.Failure != nil {
		wait := max(u.RetryAt.Sub(in.from.Clients.Now), 0) + time.Second - 1
		s.Add("master_link_error", freeText.Replace(u.Failure.Error()), "master_link_retry_in_seconds", int64(wait/time.Second))
	}
}

// freeText keeps a value to one line, and keeps clients from taking it for a list of name=value.
var freeText = strings.NewReplacer("\r", " ", "\n", " ", "=", `\x3d`)

func (in *info) cpuInfo(s *Sheet) {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only for a wrong argument
	s.Add("used_cpu_sys", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec), "used_cpu_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec),
		"used_cpu_sys_children", "0.000000", "used_cpu_user_children", "0.000000")
	if in.from.Config.IOThreads > 1 { // only then does the loop keep to one thread
		var loop unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &loop) // the clock exists
		s.Add("used_cpu_main_thread", fmt.Sprintf("%d.%09d", loop.Sec, loop.Nsec))
	}
}

func (in *info) keyspaceInfo(s *Sheet) {
	for db := range in.from.Engine.Databases() {
		if keys, volatile, ttl := in.from.Engine.DBSize(db); keys > 0 {
			s.Add(fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d,keys_with_volatile_items=%d", keys, volatile, ttl, in.from.Engine.TimedKeys(db)))
		}
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (in *info) commandsInfo(s *Sheet) {
	for _, c := range in.from.Engine.CommandStats() {
		s.Add("cmdstat_"+c.Name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			c.Calls, c.Spent.Microseconds(), micros(c.Spent)/float64(max(c.Calls, 1)), c.Rejected, c.Failed))
	}
}

func (in *info) errorsInfo(s *Sheet) {
	counts := in.from.Engine.ErrorStats()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		s.Add("errorstat_"+code, fmt.Sprint("count=", counts[code]))
	}
}

func (in *info) latencyInfo(s *Sheet) {
	for _, c := range in.from.Engine.CommandStats() {
		var fields []string
		for _, percent := range in.from.Config.LatencyPercentiles {
			fields = append(fields, fmt.Sprintf("p%g=%.3f", percent, micros(c.Latency.Percentile(percent))))
		}
		if c.Calls > 0 && fields != nil {
			s.Add("latency_percentiles_usec_"+c.Name, strings.Join(fields, ","))
		}
	}
}
