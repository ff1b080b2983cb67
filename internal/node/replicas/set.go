package replicas

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Replica is the stream of one replica.
type Replica struct {
	*Stream
	clients.Peer
}

// Stats count the requests to sync.
type Stats struct {
	Full, PartialOK, PartialErr int64
}

// A Set is the replicas that are connected to a node, and the backlog from which they resume. It is a sink
// of the log. Only the loop may use it.
type Set struct {
	// All is replaced, not changed, when a replica leaves, so one may be closed during a loop over it.
	All     []*Replica
	Backlog replication.Backlog
	Stats   Stats

	archives []*archive // replaced like All
	empty    emptyStart

	shipper *persistence.Shipper
	config  *config.Config
	mailbox *netpoll.Mailbox
	logger  *slog.Logger
}

// NewSet returns an empty Set, and makes it a sink of the log.
func NewSet(shipper *persistence.Shipper, cfg *config.Config, mailbox *netpoll.Mailbox, logger *slog.Logger) *Set {
	set := &Set{shipper: shipper, config: cfg, mailbox: mailbox, logger: logger}
	shipper.AddSink(set)
	return set
}

// Append implements persistence.Sink.
func (set *Set) Append(records []byte, _ replication.Offset) {
	set.Backlog.Append(records)
	for _, r := range set.All {
		r.Send(records)
	}
	for _, a := range set.archives {
		a.append(records)
	}
}

// SetHistory implements persistence.Sink. The replicas learn of the new history when they connect again.
func (set *Set) SetHistory(replication.Stamp) { set.DropAll() }

// Congested implements persistence.Sink.
func (set *Set) Congested() bool { return slices.ContainsFunc(set.All, (*Replica).Congested) }

// Advance does what is due for each replica's stream. It must be called in each turn.
func (set *Set) Advance() {
	for _, r := range set.All {
		r.Advance()
	}
	for _, a := range set.archives {
		a.Advance()
	}
}

// Good counts the replicas whose lag, in whole seconds as INFO shows it, is within min-replicas-max-lag.
func (set *Set) Good(now time.Time) (good int) {
	for _, r := range set.All {
		if r.Online && now.Sub(r.AckedAt).Truncate(time.Second) <= set.config.MinReplicasMaxLag {
			good++
		}
	}
	return good
}

// KeepBacklog gives the backlog its configured size. A node that never replicates spares itself that.
func (set *Set) KeepBacklog() { set.Backlog.Resize(int(set.config.BacklogSize)) }

// DropAll ends all streams.
func (set *Set) DropAll() {
	for _, r := range set.All {
		r.Client.Close()
	}
	for _, a := range set.archives {
		a.Client.Close()
	}
}

// CanResume reports whether a replica whose log has this id and end can go on without a snapshot.
func (set *Set) CanResume(id string, end replication.Offset) bool {
	set.shipper.Ship()
	_, _, kept := set.Backlog.Since(end)
	return kept && set.shipper.History.Includes(id, end)
}

// Attach answers PSYNC for a replica whose log has this id and end. It calls onClose when the stream has ended.
func (set *Set) Attach(client *clients.Client, id string, end replication.Offset, onClose func()) *Replica {
	set.KeepBacklog()
	resumes := set.CanResume(id, end)
	r := &Replica{Peer: *client.Peer}
	r.Stream = set.NewStream(client, func() {
		set.logger.Info("a replica has left", "replica", client.Addr)
		set.All = slices.DeleteFunc(slices.Clone(set.All), func(other *Replica) bool { return other == r })
		onClose()
	})
	client.SetLink(clients.Replica)
	r.capabilities = capabilities{sized: !r.EOFMark, legacy: r.Legacy, snapshotOnly: r.SnapshotOnly}
	set.All = append(set.All, r)
	set.logger.Info("a replica has come", "replica", client.Addr, "resumes", resumes)
	if resumes {
		set.Stats.PartialOK++
		r.Resume(r.status("CONTINUE "+set.shipper.History.ID, set.shipper.Ship()))
		set.sendBacklog(r.Stream, end)
		return r
	}
	set.Stats.Full++
	if id != "?" {
		set.Stats.PartialErr++
	}
	sent := slots.Full()
	if r.NoKeys {
		sent = slots.Set{}
	}
	r.Snapshot(sent, func(at replication.Stamp) string {
		return r.status(fmt.Sprintf("FULLRESYNC %s %d", at.ID, at.Offset), at)
	})
	return r
}

func (set *Set) sendBacklog(to *Stream, from replication.Offset) {
	first, second, _ := set.Backlog.Since(from)
	for _, part := range [][]byte{first, second} {
		for piece := range slices.Chunk(part, bulk.Large) { // The backlog is written over, so the stream must copy.
			to.Send(piece)
		}
	}
}

func (r *Replica) status(redis string, at replication.Stamp) string {
	if r.Native {
		return redis + " " + at.String()
	}
	return redis
}
