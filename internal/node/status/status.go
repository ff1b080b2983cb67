package status

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/aof"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Role is what only the node itself can tell: its place in its shard, and what it admits.
type Role struct {
	Sharded bool // it behaves like a node of Redis Cluster
	Member  bool // of a cluster, sharded or not
	Leading bool // it writes the log
	// Primary is what clients are told. A standalone node is one while it loads, and a member that has no
	// role is a replica whose link is down.
	Primary bool
	// Link is to its primary, or nil. Only the loop may look behind it.
	Link *replicas.PrimaryLink

	InSyncReplicas int   // of a member that leads
	Moved          int64 // bytes of the running attempt to move slots
	PausedUntil    time.Time
	PausesReads    bool
	Unready        error // why it does not do what its role asks

	Users topology.Users // of a member
}

// Mode returns the node's mode, in the words of HELLO and INFO.
func (r Role) Mode() string { return choose(r.Sharded, "cluster", "standalone") }

// A Status is what INFO, ROLE, the metrics and the reports to the sentinels all tell. It is a copy, so any
// goroutine may read it, and taking it costs the same however many keys and clients there are.
type Status struct {
	Role
	Data    engine.Stats
	Usage   engine.Usage
	Traffic clients.Stats
	Syncs   replicas.Stats
	Files   Files

	Clients, MaxClients int
	Gated               int // clients whose replies the gate holds
	MaxMemory           int64

	History  replication.History
	Offset   replication.Offset // the end of the log
	Upstream Upstream
	Replicas []Replica
}

// Files describes a node's snapshot and AOF.
type Files struct {
	persistence.Status
	AOF          aof.Progress
	Saving, Logs bool
	Unsaved      int64 // changes since the last snapshot
}

// Rewriting reports whether a rewrite of the AOF is running.
func (f *Files) Rewriting() bool { return !f.RewriteSince.IsZero() }

// Upstream describes a replica's link to its primary.
type Upstream struct {
	Host      string // "?" if it has none
	Port      int
	State     replicas.LinkState
	Heard     time.Time // while it is connected
	DownSince time.Time // zero if it has no link at all
	Failure   error     // why the last try has failed
	RetryAt   time.Time // of the next, if that is put off
}

// Connected reports whether the replica is following its primary's log.
func (u Upstream) Connected() bool { return u.State == replicas.Connected }

// A Replica describes one replica, as its primary sees it.
type Replica struct {
	Host          string
	Port          int
	Begun, Online bool // its snapshot or log has started; it has acknowledged
	Acked         replication.Offset
	Silence       time.Duration // since its last acknowledgement
}

// Sources are the parts of a node that a Collector reads.
type Sources struct {
	Engine   *engine.Engine
	Config   *config.Config
	Clients  *clients.Server
	Access   *clients.Access
	Shipper  *persistence.Shipper
	Store    *persistence.Store
	Replicas *replicas.Set
	Role     func() Role
	RunID    string
}

// A Collector takes a node's Status. Only the loop may use it.
type Collector struct {
	from    Sources
	started time.Time
	rate    rate

	evictedScripts int64 // at the last Reset
}

// NewCollector returns the Collector of a node that has just started.
func NewCollector(from Sources) *Collector { return &Collector{from: from, started: time.Now()} }

// Role returns that part of the Status alone.
func (c *Collector) Role() Role { return c.from.Role() }

// Collect returns the node's present Status.
func (c *Collector) Collect() Status {
	e, server, store := c.from.Engine, c.from.Clients, c.from.Store
	s := Status{
		Role: c.from.Role(), Data: e.Stats, Usage: e.Usage(), Traffic: server.Stats, Syncs: c.from.Replicas.Stats,
		Files:   Files{Status: store.Status, AOF: store.Progress, Saving: store.Saving(), Logs: store.Logs(), Unsaved: store.Unsaved()},
		Clients: server.Count(clients.ClientQuota), MaxClients: c.from.Config.MaxClients, Gated: server.Gated(),
		MaxMemory: c.from.Config.MaxMemory, History: c.from.Shipper.History, Offset: e.Log.End(),
	}
	s.Upstream = c.upstream(s.Link)
	for _, r := range c.from.Replicas.All {
		s.Replicas = append(s.Replicas, Replica{
			Host: r.Host, Port: r.Port, Begun: r.Begun(), Online: r.Online, Acked: r.Acked, Silence: server.Now.Sub(r.AckedAt),
		})
	}
	return s
}

func (c *Collector) upstream(link *replicas.PrimaryLink) Upstream {
	u, addr := Upstream{State: replicas.Connecting}, c.from.Config.ReplicaOf
	if link != nil {
		addr = link.Primary.Addr
		u.State, u.DownSince = link.State, link.DownSince
		u.Failure, u.RetryAt = link.Failure, link.RetryAt
		if client := link.Client(); client != nil {
			u.Heard = client.Active
		}
	}
	host, port, _ := net.SplitHostPort(addr)
	u.Host = cmp.Or(host, "?")
	u.Port, _ = strconv.Atoi(port)
	return u
}

// Describe fills in what a member's report to the sentinels says of its data and its files.
func (s *Status) Describe(r *topology.Report) {
	r.Keys, r.Libraries = s.Usage.Keys, s.Usage.Libraries
	r.Memory, r.MaxMemory = s.Usage.Memory, s.MaxMemory
	if err := s.Files.AOF.Err; err != nil {
		r.DiskFault = err.Error()
	}
}

// Sample takes the readings behind INFO's instantaneous rates. It is for once in each second.
func (c *Collector) Sample(now time.Time) {
	traffic := &c.from.Clients.Stats
	c.rate.sample(now, c.from.Engine.Stats.Commands, traffic.BytesIn, traffic.BytesOut, traffic.Turns)
}

// Reset sets all counters to zero.
func (c *Collector) Reset() {
	c.from.Engine.ResetStats()
	clear(c.from.Access.Denials.Denied[:])
	c.from.Clients.Stats = clients.Stats{}
	c.from.Replicas.Stats = replicas.Stats{}
	c.rate = rate{}
	c.evictedScripts = c.from.Engine.ScriptUsage().Evicted
}

// A rate is how fast some counters have risen between its last two samples.
type rate struct {
	at                                 time.Time
	commands, bytesIn, bytesOut, turns counter
}

type counter struct{ count, perSecond int64 }

func (r *rate) sample(now time.Time, commands, bytesIn, bytesOut, turns int64) {
	next := func(was counter, count int64) counter {
		return counter{count, int64(float64(count-was.count) / now.Sub(r.at).Seconds())}
	}
	*r = rate{now, next(r.commands, commands), next(r.bytesIn, bytesIn), next(r.bytesOut, bytesOut), next(r.turns, turns)}
}

func (c counter) kibPerSecond() string { return fmt.Sprintf("%.2f", float64(c.perSecond)/1024) }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
