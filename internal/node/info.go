package node

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/internal/platform/release"
)

// A sheet is lines of "name:value".
type sheet struct{ strings.Builder }

// begin starts a section.
func (s *sheet) begin(title string) {
	s.WriteString(choose(s.Len() > 0, "\r\n# ", "# ") + title + "\r\n")
}

// add takes names and values in turn.
func (s *sheet) add(pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		if flag, ok := pair[1].(bool); ok {
			pair[1] = choose(flag, 1, 0)
		}
		fmt.Fprintf(s, "%s:%v\r\n", pair[0], pair[1])
	}
}

// A rate is how fast some counters have risen between its last two samples.
type rate struct {
	at                          time.Time
	commands, bytesIn, bytesOut counter
}

type counter struct{ count, perSecond int64 }

func (r *rate) sample(now time.Time, commands, bytesIn, bytesOut int64) {
	next := func(was counter, count int64) counter {
		return counter{count, int64(float64(count-was.count) / now.Sub(r.at).Seconds())}
	}
	*r = rate{now, next(r.commands, commands), next(r.bytesIn, bytesIn), next(r.bytesOut, bytesOut)}
}

func (c counter) kibPerSecond() string { return fmt.Sprintf("%.2f", float64(c.perSecond)/1024) }

// INFO [section [section ...]]
func (n *node) info(s *engine.Session, args [][]byte) error {
	named := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return engine.Is(arg, name) })
	}
	all, usual := named("all") || named("everything"), len(args) == 1 || named("default")
	var out sheet
	for _, section := range []struct {
		title string
		write func(*sheet)
	}{
		{"Server", n.serverInfo}, {"Clients", n.clientsInfo}, {"Memory", n.memoryInfo}, {"Persistence", n.persistenceInfo},
		{"Stats", n.statsInfo}, {"Replication", n.replicationInfo}, {"CPU", n.cpuInfo}, {"Modules", func(*sheet) {}},
		{"Commandstats", n.commandsInfo}, {"Errorstats", n.errorsInfo}, {"Latencystats", n.latencyInfo},
		{"Cluster", func(s *sheet) { s.add("cluster_enabled", n.sharded()) }},
	} {
		if long := section.title == "Commandstats" || section.title == "Latencystats"; all || usual && !long || named(strings.ToLower(section.title)) {
			out.begin(section.title)
			section.write(&out)
		}
	}
	withoutKeys := out.String()
	if !all && !usual && !named("keyspace") {
		s.Reply.Text(withoutKeys)
		return nil
	}
	out.begin("Keyspace")
	n.keyspaceInfo(&out)
	if c := clients.Of(s); !named("keyspace") && s.MayBlock() && c.Mute == 0 {
		n.replyWithin(c, out.String(), withoutKeys)
		return nil
	}
	n.Engine.Reveal(s)
	s.Reply.Text(out.String())
	return nil
}

// keyspacePatience is how long INFO waits for the gate, unless it was asked for the keyspace by name.
// An operator needs the other sections most when the gate stays shut.
const keyspacePatience = 100 * time.Millisecond

// replyWithin replies with a text that tells of data if the gate releases it in time, and otherwise with one that does not.
func (n *node) replyWithin(c *clients.Client, text, fallback string) {
	if gate := n.gate(); gate.Leased && gate.Safe >= n.Engine.Log.End() {
		c.Session.Reply.Text(text)
		return
	}
	answered := false
	answer := func(with string) {
		if !answered {
			answered = true
			c.Session.Reply.Text(with)
			c.Resume()
		}
	}
	c.Delay()
	timer := time.AfterFunc(keyspacePatience, func() { n.Mailbox.Post(func() { answer(fallback) }) })
	n.Front.AfterGate(len(text), func() {
		timer.Stop()
		answer(text)
	})
}

func (n *node) secondsSince(t time.Time) int64 { return int64(n.Front.Now.Sub(t) / time.Second) }

func (n *node) serverInfo(s *sheet) {
	up := n.secondsSince(n.started)
	executable, _ := os.Executable()
	s.add("redis_version", redisVersion, "server_name", "slotkv", "slotkv_version", release.Version, "redis_mode", n.mode(),
		"server_mode", n.mode(), "os", runtime.GOOS+" "+runtime.GOARCH, "arch_bits", strconv.IntSize, "go_version", runtime.Version(),
		"process_id", os.Getpid(), "run_id", n.runID, "tcp_port", cmp.Or(n.Config.Port, n.Config.TLSPort), "server_time_usec", n.Front.Now.UnixMicro(),
		"uptime_in_seconds", up, "uptime_in_days", up/(24*60*60), "hz", n.Config.Hz, "configured_hz", n.Config.Hz,
		"executable", executable, "process_supervised", "no", "io_threads_active", n.Config.IOThreads > 1)
}

func (n *node) clientsInfo(s *sheet) {
	var blocked, subscribed, watching, maxInput, maxOutput int
	for _, c := range n.Front.Clients() {
		input, output := c.Buffered()
		maxInput, maxOutput = max(maxInput, input), max(maxOutput, output)
		blocked += choose(c.Waiting(), 1, 0)
		subscribed += choose(c.Session.Subscribed(), 1, 0)
		watching += min(c.Session.State().Watched, 1)
	}
	pause := max(n.door.pausedUntil.Sub(n.Front.Now), 0)
	s.add("connected_clients", n.Front.Count(clients.ClientPlace), "maxclients", n.Config.MaxClients,
		"client_recent_max_input_buffer", maxInput, "client_recent_max_output_buffer", maxOutput, "blocked_clients", blocked,
		"tracking_clients", n.Engine.TrackingUsage().Sessions, "pubsub_clients", subscribed, "watching_clients", watching,
		"total_watched_keys", n.Engine.Usage().WatchedKeys,
		"paused_actions", choose(pause == 0, "none", choose(n.door.pausesReads, "all", "write")), "paused_timeout_milliseconds", pause.Milliseconds())
}

func (n *node) persistenceInfo(s *sheet) {
	files, f := n.hub.Store, n.status().files
	outcome := func(failed bool) string { return choose(failed, "err", "ok") }
	running := func(since time.Time) int64 { return choose(since.IsZero(), -1, n.secondsSince(since)) }
	s.add("loading", f.loading, "async_loading", 0, "current_cow_size", n.Engine.Usage().SnapshotMemory,
		"rdb_changes_since_last_save", f.unsaved, "rdb_bgsave_in_progress", f.saving, "rdb_last_save_time", f.lastSave.Unix(),
		"rdb_last_bgsave_status", outcome(f.saveFailed), "rdb_last_bgsave_time_sec", int64(files.SaveTook/time.Second),
		"rdb_current_bgsave_time_sec", running(files.SaveSince), "rdb_saves", f.saves,
		"aof_enabled", f.logs, "aof_rewrite_in_progress", f.rewriting, "aof_rewrite_scheduled", files.RewriteWanted,
		"aof_last_rewrite_time_sec", int64(files.RewriteTook/time.Second), "aof_current_rewrite_time_sec", running(files.RewriteSince),
		"aof_last_bgrewrite_status", outcome(f.rewriteFailed), "aof_rewrites", f.rewrites, "aof_last_write_status", outcome(f.logFault))
	if f.logs {
		s.add("aof_current_size", f.logSize, "aof_base_size", files.Progress.BaseSize, "aof_buffer_length", f.logQueued)
	}
}

func (n *node) statsInfo(s *sheet) {
	st := n.status()
	data, traffic, syncs, usage := st.data, st.traffic, st.syncs, st.usage
	s.add("total_connections_received", traffic.Accepted, "total_commands_processed", data.Commands,
		"instantaneous_ops_per_sec", n.rate.commands.perSecond, "total_net_input_bytes", traffic.BytesIn, "total_net_output_bytes", traffic.BytesOut,
		"rejected_connections", traffic.Rejected, "sync_full", syncs.Full, "sync_partial_ok", syncs.PartialOK, "sync_partial_err", syncs.PartialErr,
		"expired_keys", data.Expired, "keyspace_hits", data.Hits, "keyspace_misses", data.Misses,
		"pubsub_channels", usage.Channels, "pubsub_patterns", usage.Patterns, "pubsubshard_channels", usage.ShardChannels,
		"total_error_replies", data.Errors, "client_query_buffer_limit_disconnections", traffic.OverInputLimit,
		"client_output_buffer_limit_disconnections", traffic.OverOutputLimit)
	n.evictionInfo(s)
	s.add("gate_held_clients", st.gated, "gate_waits", traffic.Gate.Count, "gate_wait_usec", traffic.Gate.Sum.Microseconds())
	tracked := n.Engine.TrackingUsage()
	s.add("instantaneous_input_kbps", n.rate.bytesIn.kibPerSecond(), "instantaneous_output_kbps", n.rate.bytesOut.kibPerSecond(),
		"latest_fork_usec", 0, "total_forks", 0,
		"tracking_total_keys", tracked.Keys, "tracking_total_items", tracked.Items, "tracking_total_prefixes", tracked.Prefixes)
	for _, reason := range []acl.Reason{acl.DeniedAuth, acl.DeniedCommand, acl.DeniedKey, acl.DeniedChannel} {
		s.add("acl_access_denied_"+choose(reason == acl.DeniedCommand, "cmd", reason.String()), n.access.log.Denied[reason])
	}
}

func (n *node) replicationInfo(s *sheet) {
	end, h := n.Engine.Log.End(), n.hub.History
	s.add("role", choose(n.isPrimary(), "master", "slave"))
	if !n.isPrimary() {
		host, port, state := n.primary()
		idle := int64(-1)
		if state == replicas.Connected {
			idle = n.secondsSince(n.link.Client().Active)
		}
		s.add("master_host", host, "master_port", port, "master_link_status", choose(state == replicas.Connected, "up", "down"),
			"master_last_io_seconds_ago", idle, "master_sync_in_progress", state == replicas.Syncing, "slave_repl_offset", end, "slave_read_only", 1,
			"slave_read_repl_offset", end, "slave_priority", 100, "replica_announced", 1)
		if n.link != nil && state != replicas.Connected {
			s.add("master_link_down_since_seconds", n.secondsSince(n.link.DownSince))
		}
	}
	s.add("connected_slaves", len(n.hub.Replicas))
	for i, r := range n.hub.Replicas {
		state := choose(r.Online, "online", choose(r.Begun(), "send_bulk", "wait_bgsave"))
		s.add(fmt.Sprint("slave", i), fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d", r.Host, r.Port, state, r.Acked, n.secondsSince(r.AckedAt)))
	}
	if n.cluster != nil && n.leading {
		s.add("in_sync_replicas", n.goodReplicas())
	}
	none := strings.Repeat("0", len(n.runID))
	start, shipped := n.hub.Backlog.Span()
	s.add("master_replid", cmp.Or(h.ID, none), "master_replid2", cmp.Or(h.PrevID, none), "master_repl_offset", end,
		"second_repl_offset", choose(h.PrevID == "", -1, h.Fork+1), "repl_backlog_active", n.hub.Backlog.Size() > 0,
		"repl_backlog_size", n.Config.BacklogSize, "repl_backlog_first_byte_offset", start+1, "repl_backlog_histlen", shipped-start)
}

func (n *node) cpuInfo(s *sheet) {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only for a wrong argument
	s.add("used_cpu_sys", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec), "used_cpu_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec),
		"used_cpu_sys_children", "0.000000", "used_cpu_user_children", "0.000000")
	if n.Config.IOThreads > 1 { // only then does the loop keep to one thread
		var loop unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &loop) // the clock exists
		s.add("used_cpu_main_thread", fmt.Sprintf("%d.%09d", loop.Sec, loop.Nsec))
	}
}

func (n *node) keyspaceInfo(s *sheet) {
	for db := range n.Engine.Databases() {
		if keys, volatile, ttl := n.Engine.DBSize(db); keys > 0 {
			s.add(fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", keys, volatile, ttl))
		}
	}
}
