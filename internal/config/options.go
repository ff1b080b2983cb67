package config

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine/limits"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// MaxDatabases bounds the options databases and cluster-databases.
const MaxDatabases = 4096

// Limits of our own, where Valkey takes any number. A larger value is refused.
const (
	maxAllocation    = 16 << 30 // of an option that sizes one block of memory
	maxBindAddresses = 16
	maxIOThreads     = 128
)

// A change says when an option may be set.
type change int

const (
	atStart   change = iota
	anyTime          // by CONFIG SET too, and by a cluster for all of its nodes
	perNode          // by CONFIG SET too
	byCluster        // by a cluster too
	protected        // at the start; with CONFIG SET, a client could overwrite any file
)

// An option is declared once. Parsing, CONFIG, the usage text and the manual all derive from it.
type option struct {
	names   string // the name, then any aliases
	initial string
	change  change
	value
	doc string
}

func (o *option) name() string { return strings.Fields(o.names)[0] }

type table []option

// find returns the option with a lower-case name or alias, or nil.
func (t table) find(name string) *option {
	for i := range t {
		for known := range strings.FieldsSeq(t[i].names) {
			if known == name {
				return &t[i]
			}
		}
	}
	return nil
}

// options returns every name that a node knows, bound to the fields of c.
func (c *Config) options() table {
	var all table
	for _, s := range c.sections() {
		all = append(all, s.options...)
	}
	return slices.Concat(all, fixedOptions(), idleOptions())
}

type section struct {
	title   string
	options table
}

func (c *Config) sections() []section {
	return []section{
		{"Clients", c.clientOptions()},
		{"Access", c.accessOptions()},
		{"TLS", c.tlsOptions()},
		{"Observation", c.observationOptions()},
		{"General", c.generalOptions()},
		{"Memory", c.memoryOptions()},
		{"Persistence", c.persistenceOptions()},
		{"Replication", c.replicationOptions()},
		{"Cluster", c.clusterOptions()},
		{"Data types", c.dataOptions()},
	}
}

func (c *Config) clientOptions() table {
	return table{
		{"bind", "127.0.0.1 -::1", atStart, bindAddresses(&c.Bind),
			"Addresses to listen on. One that starts with `-` may be unavailable."},
		{"port", "6379", atStart, integer(&c.Port, 0, math.MaxUint16),
			"The port for clients and peers; 0 for none but `tls-port` or `unixsocket`."},
		{"unixsocket", "", atStart, text(&c.UnixSocket, "a path", nil),
			"A Unix socket to listen on too, relative to `dir`. One that a dead process has left is replaced."},
		{"unixsocketperm", "0", atStart, permissions(&c.UnixSocketPerm),
			"The socket's permissions; 0 leaves them to the umask."},
		{"unixsocketgroup", "", atStart, text(&c.UnixSocketGroup, "a name", nil),
			"The socket's group; empty for that of the process."},
		{"protected-mode", "yes", perNode, boolean(&c.ProtectedMode),
			"Refuse connections from other hosts while the user `default` needs no password."},
		{"maxclients", "10000", anyTime, integer(&c.MaxClients, 1, math.MaxUint32),
			"Refuse clients beyond this many. The cluster's own connections do not count."},
		{"io-threads", "1", atStart, integer(&c.IOThreads, 1, maxIOThreads),
			"Threads that serve clients. One runs all commands; any others read, parse and write for it."},
		{"timeout", "0", anyTime, seconds(&c.Timeout, 0),
			"Close a client that is idle for this long; 0 never does."},
		{"tcp-keepalive", "300", anyTime, seconds(&c.TCPKeepAlive, 0),
			"Probe a connection that is silent for this long; 0 never does."},
		{"client-query-buffer-limit", "1gb", anyTime, memory(&c.QueryBufferLimit, 1<<20, math.MaxInt64),
			"Close a client whose unprocessed requests exceed this."},
		{"client-output-buffer-limit", "normal 0 0 0 pubsub 32mb 8mb 60", anyTime, outputLimits(&c.OutputLimits),
			"Close a client whose unsent replies exceed the hard size, or the soft size for that long; 0 is no limit."},
	}
}

func (c *Config) generalOptions() table {
	levels := []slog.Level{slog.LevelDebug, slog.LevelDebug + 2, slog.LevelInfo, slog.LevelWarn, math.MaxInt32}
	return table{
		{"databases", "16", atStart, integer(&c.Databases, 1, MaxDatabases),
			"The number of databases. A node adds any that its files or its primary use. A sharded cluster goes by `cluster-databases`."},
		{"cluster-databases", "1", byCluster, integer(&c.ClusterDatabases, 1, MaxDatabases),
			"The number of databases in a sharded cluster. A node offers more while a later one has keys."},
		{"hz", "10", anyTime, clamped(integer(&c.Hz, 0, math.MaxInt32), &c.Hz, 1, 500),
			"Rounds of background work, such as expiry, in a second. An idle node with nothing to expire does half as many."},
		{"loglevel", "notice", anyTime, named(&c.LogLevel, levels, "debug", "verbose", "notice", "warning", "nothing"),
			"How much to log."},
		{"logfile", "", atStart, text(&c.LogFile, "a path", nil),
			"The file to log to, relative to `dir`; empty for the terminal."},
		{"notify-keyspace-events", "", anyTime, eventClasses(&c.NotifyKeyspaceEvents),
			"The classes of keyspace events to publish."},
	}
}

func (c *Config) persistenceOptions() table {
	return table{
		{"dir", ".", protected, text(&c.Dir, "a path", checkNotEmpty),
			"The folder for the node's identity and data."},
		{"dbfilename", "dump.rdb", protected, fileName(&c.DBFilename),
			"The snapshot's name in `dir`."},
		{"rdbcompression", "yes", anyTime, boolean(&c.RDBCompression),
			"Compress the values in snapshots with LZF: in files, full resyncs and slot moves. Another thread than the engine's does it."},
		{"rdb-dialect", "valkey", anyTime, named(&c.RDBDialect, []rdb.Dialect{rdb.Valkey9, rdb.Redis8}, "valkey", "redis"),
			"Whose format snapshots and `DUMP` have where Redis and Valkey [differ](files.md#the-snapshot-format-1), as for deadlines of fields. slotkv reads both, and each of the two only its own."},
		{"save", "3600 1 300 100 60 10000", anyTime, saveRules(&c.Save),
			"Take a snapshot after so many seconds if there were so many changes; empty never does."},
		{"stop-writes-on-bgsave-error", "yes", anyTime, boolean(&c.StopWritesUnsaved),
			"Refuse writes while snapshots fail, if there are `save` rules and the AOF is off."},
		{"appendonly", "no", anyTime, boolean(&c.AppendOnly),
			"Log every write to the append-only file (AOF). With `join`, the default is `yes`."},
		{"appendfsync", "everysec", anyTime, oneOf(&c.AppendFsync, FsyncEverysec, FsyncAlways, FsyncNo),
			"When to sync the AOF to disk."},
		{"appenddirname", "appendonlydir", atStart, fileName(&c.AppendDirname),
			"The AOF's folder in `dir`."},
		{"appendfilename", "appendonly.aof", atStart, fileName(&c.AppendFilename),
			"What the names of the AOF's files start with."},
		{"auto-aof-rewrite-percentage", "100", anyTime, integer(&c.AOFRewritePercent, 0, math.MaxInt32),
			"Rewrite the AOF when it has grown by this much; 0 never does."},
		{"auto-aof-rewrite-min-size", "64mb", anyTime, memory(&c.AOFRewriteMinSize, 0, math.MaxInt64),
			"Do not rewrite an AOF that is smaller than this."},
	}
}

func (c *Config) replicationOptions() table {
	return table{
		{"replicaof slaveof", "", atStart, primaryAddress(&c.ReplicaOf),
			"The primary that a standalone node follows. Not with `join`."},
		{"replica-priority slave-priority", "0", perNode, c.replicaPriority(),
			"What a standalone replica tells Redis Sentinel, which promotes the lowest number, and never 0. With `join`, it is always 100."},
		{"repl-backlog-size", "16mb", anyTime,
			clamped(memory(&c.BacklogSize, 1, maxAllocation), &c.BacklogSize, 16<<10, maxAllocation),
			"How much of the log is kept for replicas to resume from."},
		{"repl-timeout", "60", anyTime, seconds(&c.ReplTimeout, 1),
			"Drop a replication link that is silent for this long."},
		{"repl-spool-limit", "64gb", anyTime, memory(&c.SpoolLimit, 1<<20, math.MaxInt64),
			"How much may wait on disk for a slow peer."},
		{"min-replicas-to-write min-slaves-to-write", "0", anyTime, integer(&c.MinReplicasToWrite, 0, math.MaxInt32),
			"Refuse writes with fewer replicas in sync than this."},
		{"min-replicas-max-lag min-slaves-max-lag", "10", perNode, seconds(&c.MinReplicasMaxLag, 0),
			"A standalone node counts a replica for this long after its last answer; 0 turns `min-replicas-to-write` off. A member counts its in-sync set instead."},
	}
}

// memberPriority is the replica-priority of every member, since a cluster's sentinels do not go by it.
const memberPriority = 100

var errMemberPriority = errors.New("with join, replica-priority can only be 100: the replica with the most data is promoted")

func (c *Config) replicaPriority() value {
	v := integer(&c.ReplicaPriority, 0, math.MaxInt32)
	set := v.set
	v.set = func(text string) error {
		if len(c.Join) > 0 && text != formatInt(memberPriority) && text != v.get() {
			return errMemberPriority
		}
		return set(text)
	}
	return v
}

func (c *Config) clusterOptions() table {
	return table{
		{"join", "", atStart, addressList(&c.Join),
			"The sentinels of the cluster to join; empty for a standalone node."},
		{"durability", "replicated", byCluster, oneOf(&c.Durability, Replicated, Async),
			"Whether a reply waits until every in-sync replica has the writes that it depends on."},
		{"busy-down-after", "10", byCluster, seconds(&c.BusyDownAfter, 1),
			"A node that is stuck in one command for this long counts as down."},
		{"zone availability-zone", "", atStart, text(&c.Zone, "a name", optional(checkZone)),
			"The rack or zone that this node is in. A shard's members are placed in different ones. `INFO` and `HELLO` show it."},
		{"machine", "", atStart, text(&c.Machine, "a host", optional(checkHost)),
			"The host that this node runs on, for placement and `drain`; empty for the host of its address. Set it where each node has a name of its own, as in containers."},
		{"rejoin", "no", atStart, boolean(&c.Rejoin),
			"After `remove-node`, join again as a spare instead of being refused. The keys in `dir` are discarded with its next role."},
		{"announce-host", "", atStart, text(&c.AnnounceHost, "a host", optional(checkHost)),
			"The host at which peers and clients reach this node; empty for the address that it listens on."},
		{"announce-port", "0", atStart, integer(&c.AnnouncePort, 0, math.MaxUint16),
			"The port at which they reach it; 0 for `port`."},
		{"outside-port", "0", atStart, integer(&c.OutsidePort, 0, math.MaxUint16),
			"A second port, for clients outside the cluster's network; 0 for none."},
		{"outside-announce", "", atStart, text(&c.OutsideAddr, "host:port", optional(checkAddress)),
			"The address at which those clients reach `outside-port`."},
	}
}

// dataOptions are declared in package limits.
func (c *Config) dataOptions() (options table) {
	for _, o := range c.Options() {
		initial := formatInt(int64(o.Default))
		v := integer(o.Field, o.Min, o.Max)
		if o.Syntax == limits.Size {
			v = memory(o.Field, o.Min, o.Max)
			if o.Default >= 1<<20 { // smaller sizes read well without a unit
				initial = formatSize(int64(o.Default))
			}
		}
		options = append(options, option{o.Names, initial, anyTime, v, o.Doc})
	}
	return options
}
