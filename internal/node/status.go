package node

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/internal/platform/telemetry"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A status is what INFO and the metrics both tell. It is a copy, so any goroutine may read it, and
// taking it costs the same however many keys and clients there are.
type status struct {
	data    engine.Stats
	usage   engine.Usage
	traffic clients.Stats
	syncs   replicas.Stats
	files   filesStatus

	clients, maxClients, gated int
	maxMemory                  int64

	mode     string
	primary  bool
	linked   bool // to its primary
	offset   replication.Offset
	replicas []replicaStatus
	moved    int64 // bytes of the running attempt to move slots
}

type filesStatus struct {
	loading, saving, logs, rewriting    bool
	saveFailed, rewriteFailed, logFault bool
	unsaved, saves, rewrites            int64
	lastSave                            time.Time
	logSize, logQueued                  int64
}

type replicaStatus struct {
	addr    string
	behind  replication.Offset
	silence time.Duration
}

func (n *node) status() status {
	files := n.hub.Store
	s := status{
		data: n.Engine.Stats, usage: n.Engine.Usage(), traffic: n.Front.Stats, syncs: n.hub.Stats,
		files: filesStatus{
			loading: files.Loading, saving: files.Saving(), logs: files.Logs(), rewriting: !files.RewriteSince.IsZero(),
			saveFailed: files.SaveErr != nil, rewriteFailed: files.RewriteErr != nil, logFault: files.Progress.Err != nil,
			unsaved: files.Unsaved(), saves: files.Saves, rewrites: files.Rewrites, lastSave: files.LastSave,
			logSize: files.Progress.Size, logQueued: files.Progress.Queued,
		},
		clients: n.Front.Count(clients.ClientPlace), maxClients: n.Config.MaxClients, gated: n.Front.Gated(), maxMemory: n.Config.MaxMemory,
		mode: n.mode(), primary: n.isPrimary(), linked: n.link != nil && n.link.State == replicas.Connected, offset: n.Engine.Log.End(),
	}
	for _, r := range n.hub.Replicas {
		s.replicas = append(s.replicas, replicaStatus{net.JoinHostPort(r.Host, strconv.Itoa(r.Port)), max(s.offset-r.Acked, 0), n.Front.Now.Sub(r.AckedAt)})
	}
	if n.cluster != nil && n.cluster.side != nil {
		s.moved = n.cluster.side.State().Bytes
	}
	return s
}

// An exposure is all that is served over HTTP.
type exposure struct {
	status
	commands  []engine.CommandStats
	errors    map[string]int64
	unready   error
	protected bool
	stuckAt   time.Duration // the age of an exposure at which the loop counts as stuck
}

func (n *node) expose() exposure {
	return exposure{
		n.status(), n.Engine.CommandStats(), n.Engine.ErrorStats(), n.unready(),
		n.Config.ProtectedMode && n.access.users.Open(), n.Config.BusyDownAfter + time.Second,
	}
}

// unready returns why the node does not do what its role asks. A spare has nothing to do, so it is ready.
func (n *node) unready() error {
	switch cl := n.cluster; {
	case n.hub.Store.Loading:
		return errors.New("it is loading its data")
	case n.door.closing:
		return errors.New("it is shutting down")
	case n.door.diskFault:
		return errors.New("it cannot write the AOF")
	case cl != nil && (cl.current == nil || cl.current.Node(cl.self.ID) == nil || cl.current.Node(cl.self.ID).Member != cl.self):
		return errors.New("the sentinels have not registered it")
	case n.leading && !n.door.leased:
		return errors.New("its lease has lapsed")
	case n.leading, cl != nil && cl.shard == nil:
		return nil
	case n.link == nil || n.link.State != replicas.Connected:
		return errors.New("it is not following a primary")
	case cl != nil && !cl.shard.IsInSync(cl.self):
		return errors.New("it is not in sync")
	}
	return nil
}

// serveHTTP must be called on the loop, or before it starts.
func (n *node) serveHTTP() (stop func(), err error) {
	if n.Config.HTTPPort == 0 {
		return func() {}, nil
	}
	watcher := telemetry.NewWatcher(n.expose())
	go watcher.Run(n.ctx, func() (exposure, error) {
		taken := make(chan exposure, 1)
		if err := n.Mailbox.Call(func() error { taken <- n.expose(); return nil }); err != nil {
			return exposure{}, err
		}
		return <-taken, nil
	})
	check := func(ready bool) error {
		switch e, age := watcher.Fresh(); {
		case age > e.stuckAt:
			return fmt.Errorf("its loop has been busy for %v", age.Round(time.Second))
		case ready:
			return e.unready
		}
		return nil
	}
	return telemetry.Serve(telemetry.Options{Bind: n.Config.Bind, Port: n.Config.HTTPPort, Pprof: n.Config.Pprof, Log: n.Log}, telemetry.Source{
		Metrics: func(s *telemetry.Sheet) {
			e, age := watcher.Fresh()
			e.describe(s, age)
		},
		Health:    func() error { return check(false) },
		Readiness: func() error { return check(true) },
		Protected: func() bool { return watcher.Last().protected },
	})
}
