// Package replicas passes the engine's log on: to the backlog, the AOF and the replicas.
package replicas

import (
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Replica is the feed of one replica.
type Replica struct {
	*Feed
	clients.Peer
}

// Stats count the requests to sync.
type Stats struct {
	Full, PartialOK, PartialErr int64
}

// A Hub is the head of the log. Only the loop may use it.
type Hub struct {
	// History is zero while the log is not kept: a standalone node starts when the AOF or a replica needs it.
	History  replication.History
	Backlog  replication.Backlog
	Replicas []*Replica
	Stats    Stats

	Cuts  *persistence.Scheduler
	Store *persistence.Store

	env *loop.Env
}

// NewHub returns a Hub with no history, and with a Store that has loaded nothing.
func NewHub(env *loop.Env) *Hub {
	h := &Hub{env: env}
	h.Cuts = persistence.NewScheduler(env, func() replication.History { return h.Ship().History })
	h.Store = persistence.New(env, h.Cuts)
	return h
}

// Ship passes on what the engine has logged, and returns where the log then ends.
func (h *Hub) Ship() replication.Stamp {
	log := &h.env.Engine.Log
	for records := log.Take(); len(records) > 0; records = log.Take() {
		h.Backlog.Append(records)
		h.Store.Append(records, log.Taken())
		for _, r := range h.Replicas {
			r.Send(records)
		}
	}
	return log.Stamp(h.History)
}

// Congested reports whether the log must not grow until the AOF, a feed or a snapshot has caught up.
func (h *Hub) Congested() bool {
	return h.Store.Congested() || h.Cuts.Congested() || slices.ContainsFunc(h.Replicas, (*Replica).Congested)
}

// KeepBacklog gives the backlog its configured size. A node that never replicates spares itself that.
func (h *Hub) KeepBacklog() { h.Backlog.Resize(int(h.env.Config.BacklogSize)) }

// Restart says that the engine's data has been replaced by data that stands at the given position.
func (h *Hub) Restart(at replication.Stamp) {
	h.History = at.History
	h.env.Engine.Log.Restart(at.Offset, at.DB)
	h.Backlog.Reset(at.Offset)
}

// Adopt makes the log go on in another history. The replicas learn of it when they connect again.
func (h *Hub) Adopt(next replication.History) {
	if at := h.Ship(); next != at.History {
		h.History, at.History = next, next
		h.Store.SetHistory(at)
		h.DropReplicas()
	}
}

// Lead starts a history in which this node writes the log.
func (h *Hub) Lead(epoch replication.Epoch) {
	h.Adopt(h.History.Branch(epoch, h.Ship().Offset))
	h.env.Engine.Log.On = true
	h.env.Engine.Log.DependOnAll()
}

// DropReplicas ends all feeds.
func (h *Hub) DropReplicas() {
	for _, r := range h.Replicas {
		r.Client.Close()
	}
}

// CanResume reports whether a replica whose log has this id and end can go on without a snapshot.
func (h *Hub) CanResume(id string, end replication.Offset) bool {
	h.Ship()
	_, _, kept := h.Backlog.Since(end)
	return kept && h.History.Includes(id, end)
}

// Attach answers PSYNC for a replica whose log has this id and end. It calls onClose when the feed has ended.
func (h *Hub) Attach(client *clients.Client, id string, end replication.Offset, onClose func()) *Replica {
	h.KeepBacklog()
	resumes := h.CanResume(id, end)
	r := &Replica{Peer: *client.Peer}
	r.Feed = New(h.env, h.Cuts, client, func() {
		h.env.Log.Info("a replica has left", "replica", client.Addr)
		h.Replicas = slices.DeleteFunc(slices.Clone(h.Replicas), func(other *Replica) bool { return other == r })
		onClose()
	})
	r.manner = manner{sized: !r.Marks, mute: r.Mute, snapshotOnly: r.SnapshotOnly}
	h.Replicas = append(h.Replicas, r)
	h.env.Log.Info("a replica has come", "replica", client.Addr, "resumes", resumes)
	if resumes {
		h.Stats.PartialOK++
		r.Resume(r.status("CONTINUE "+h.History.ID, h.Ship()))
		first, second, _ := h.Backlog.Since(end)
		for _, part := range [][]byte{first, second} {
			for piece := range slices.Chunk(part, bulk.Large) { // The backlog is written over, so the feed must copy.
				r.Send(piece)
			}
		}
		return r
	}
	h.Stats.Full++
	if id != "?" {
		h.Stats.PartialErr++
	}
	set := slots.Full()
	if r.NoKeys {
		set = slots.Set{}
	}
	r.Snapshot(set, func(at replication.Stamp) string {
		return r.status(fmt.Sprintf("FULLRESYNC %s %d", at.ID, at.Offset), at)
	})
	return r
}

func (r *Replica) status(redis string, at replication.Stamp) string {
	if r.Native {
		return redis + " " + at.String()
	}
	return redis
}
