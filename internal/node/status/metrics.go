package status

import (
	"net"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/internal/platform/telemetry"
)

// describe writes the node's metrics.
func (e *page) describe(s *telemetry.Sheet, age time.Duration) {
	s.Gauge("build_info", "Is 1, and names the version and the mode.", 1, "version", release.Version, "mode", e.Mode())
	s.Gauge("status_age_seconds", "Age of these figures. It rises while the loop is busy.", age.Seconds())
	s.Flag("ready", "Whether the process does what its role asks.", e.Unready == nil)
	e.describeCommands(s)
	e.describeClients(s)
	e.describeData(s)
	e.describeReplication(s)
	e.Files.describe(s)
}

func (e *page) describeCommands(s *telemetry.Sheet) {
	for i := range e.commands {
		c := &e.commands[i]
		s.Counter("commands_total", "Commands that have run.", c.Calls, "command", c.Name)
		s.Counter("commands_failed_total", "Commands that ran and gave an error.", c.Failed, "command", c.Name)
		s.Counter("commands_rejected_total", "Requests that were refused or redirected before they ran.", c.Rejected, "command", c.Name)
		s.Histogram("command_duration_seconds", "Time that commands took to run. That of brief ones is sampled.",
			telemetry.Durations{Count: c.Calls, Sum: c.Spent, Below: c.Latency.Below}, "command", c.Name)
	}
	const errorsHelp = "Error replies, by their first word."
	s.Counter("errors_total", errorsHelp, e.errors["ERR"], "code", "ERR") // so that there is a series before the first error
	for code, count := range e.errors {
		s.Counter("errors_total", errorsHelp, count, "code", code)
	}
}

func (st *Status) describeClients(s *telemetry.Sheet) {
	t := &st.Traffic
	s.Gauge("clients", "Open connections, without those of replicas.", float64(st.Clients))
	s.Gauge("clients_limit", "The option maxclients.", float64(st.MaxClients))
	s.Gauge("clients_blocked", "Clients that wait for a key.", float64(st.Usage.Blocked))
	s.Counter("connections_total", "Connections accepted.", t.Accepted)
	s.Counter("connections_rejected_total", "Connections refused.", t.Rejected)
	for limit, count := range map[string]int64{"input": t.OverInputLimit, "output": t.OverOutputLimit, "memory": t.Evicted} {
		s.Counter("clients_dropped_total", "Clients closed for passing a limit.", count, "limit", limit)
	}
	s.Counter("network_received_bytes_total", "Bytes read from connections.", t.BytesIn)
	s.Counter("network_sent_bytes_total", "Bytes written to connections.", t.BytesOut)
	s.Gauge("gate_held_clients", "Clients with replies that wait for replicas, the AOF or the lease.", float64(st.Gated))
	s.Histogram("gate_wait_seconds", "Time that held replies waited for replicas, the AOF or the lease.",
		telemetry.Durations{Count: t.Gate.Count, Sum: t.Gate.Sum, Below: t.Gate.Below})
}

func (st *Status) describeData(s *telemetry.Sheet) {
	s.Gauge("keys", "Keys in all databases.", float64(st.Usage.Keys))
	s.Gauge("memory_used_bytes", "Memory of the data, with the copies that a snapshot keeps.", float64(st.Usage.Memory))
	s.Gauge("memory_snapshot_bytes", "Memory of the copies that a running snapshot keeps.", float64(st.Usage.SnapshotMemory))
	s.Gauge("memory_limit_bytes", "The option maxmemory; 0 is no limit.", float64(st.MaxMemory))
	s.Gauge("pending_frees", "Values that wait to be freed in the background.", float64(st.Usage.PendingFrees))
	s.Counter("keyspace_hits_total", "Reads of keys that existed.", st.Data.Hits)
	s.Counter("keyspace_misses_total", "Reads of keys that did not exist.", st.Data.Misses)
	s.Counter("expired_keys_total", "Keys deleted at their deadline.", st.Data.Expired)
	s.Counter("expired_fields_total", "Fields of hashes deleted at their deadline.", st.Data.ExpiredFields)
	s.Counter("evicted_keys_total", "Keys deleted to stay within maxmemory.", st.Data.Evicted)
}

func (st *Status) describeReplication(s *telemetry.Sheet) {
	s.Flag("primary", "Whether the node is a primary.", st.Primary)
	if !st.Primary {
		s.Flag("primary_link_up", "Whether a replica is following its primary.", st.Upstream.Connected())
	}
	s.Gauge("log_offset_bytes", "End of the node's log.", float64(st.Offset))
	s.Gauge("replicas", "Replicas connected to the node.", float64(len(st.Replicas)))
	for _, r := range st.Replicas {
		addr := net.JoinHostPort(r.Host, strconv.Itoa(r.Port))
		s.Gauge("replica_lag_bytes", "Log that a replica has not acknowledged.", float64(max(st.Offset-r.Acked, 0)), "replica", addr)
		s.Gauge("replica_silence_seconds", "Time since a replica last acknowledged.", r.Silence.Seconds(), "replica", addr)
	}
	for kind, count := range map[string]int64{"full": st.Syncs.Full, "partial": st.Syncs.PartialOK, "partial_refused": st.Syncs.PartialErr} {
		s.Counter("syncs_total", "Requests of replicas to sync.", count, "kind", kind)
	}
	s.Gauge("move_bytes", "Bytes sent or received in the running attempt to move slots.", float64(st.Moved))
}

func (f *Files) describe(s *telemetry.Sheet) {
	s.Flag("loading", "Whether the node is loading data.", f.Loading)
	s.Gauge("unsaved_changes", "Changes since the last dump.", float64(f.Unsaved))
	s.Flag("saving", "Whether a dump is being written.", f.Saving)
	s.Counter("saves_total", "Dumps written.", f.Saves)
	s.Gauge("last_save_timestamp_seconds", "When the last dump was written, or the node started.", float64(f.LastSave.Unix()))
	s.Flag("aof_enabled", "Whether writes go to the AOF.", f.Logs)
	s.Gauge("aof_size_bytes", "Size of the AOF.", float64(f.AOF.Size))
	s.Gauge("aof_queued_bytes", "Log that waits to be written to the AOF.", float64(f.AOF.Queued))
	s.Flag("aof_rewriting", "Whether the AOF is being rewritten.", f.Rewriting())
	s.Counter("aof_rewrites_total", "Rewrites of the AOF.", f.Rewrites)
	for task, failed := range map[string]bool{"save": f.SaveErr != nil, "aof_rewrite": f.RewriteErr != nil, "aof_write": f.AOF.Err != nil} {
		s.Flag("disk_failure", "Whether the last try at a task on the disk failed.", failed, "task", task)
	}
}
