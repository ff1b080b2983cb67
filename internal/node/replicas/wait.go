package replicas

import (
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Waiter is a client in WAIT or WAITAOF.
type Waiter struct {
	Client *clients.Client
	// OnDisk is set for WAITAOF.
	OnDisk bool
	// Local and Replicas are how many copies it waits for, here and elsewhere.
	Local, Replicas int64
	Timeout         time.Duration // zero for none

	offset   replication.Offset
	deadline time.Time
}

// Waiters are the clients that wait until their writes have reached replicas or disks. Only the loop may use them.
type Waiters struct {
	log     *engine.Log
	set     *Set
	store   *persistence.Store
	waiting []*Waiter
}

// NewWaiters returns Waiters that count the replicas of a Set, and a Store's AOF.
func NewWaiters(log *engine.Log, set *Set, store *persistence.Store) *Waiters {
	return &Waiters{log: log, set: set, store: store}
}

// Add answers the running command at a primary, or suspends its client. Unless the log has ended, as during
// a handover, it asks the replicas to acknowledge.
func (ws *Waiters) Add(w *Waiter, logEnded bool) {
	s, end := w.Client.Session, ws.log.End()
	w.offset = min(max(w.Client.Needed, s.Needs), end)
	if ws.log.InUnit() {
		w.offset = end + 1 // the transaction's or script's own writes have been nowhere yet
	}
	if ws.answer(w, true, !s.MayBlock()) {
		return
	}
	if w.Timeout > 0 {
		w.deadline = time.Now().Add(w.Timeout)
	}
	if w.OnDisk && ws.set.config.AppendFsync != config.FsyncAlways {
		ws.set.shipper.Ship()
		ws.store.RequestSync()
	}
	switch {
	case logEnded:
	case w.OnDisk && len(ws.set.All) > 0:
		ws.log.Note("REPLCONF", "GETACK", GetAckSynced)
	case slices.ContainsFunc(ws.set.All, func(r *Replica) bool { return !r.Native }):
		ws.log.Note("REPLCONF", "GETACK", GetAckApplied) // ours acknowledge unasked
	}
	w.Client.Suspend()
	ws.waiting = append(ws.waiting, w)
}

// answer replies if the waiter is satisfied or has to make do, and reports whether it has.
func (ws *Waiters) answer(w *Waiter, primary, anyway bool) bool {
	var local, replicas int64
	if files := ws.store; primary && files.Logs() && !files.Incomplete && files.Progress.Synced >= w.offset {
		local = 1
	}
	for _, r := range ws.set.All {
		if r.Online && r.Acked >= w.offset && (!w.OnDisk || r.Persists && r.Synced >= w.offset) {
			replicas++
		}
	}
	if !anyway && (local < w.Local || replicas < w.Replicas) {
		return false
	}
	reply := &w.Client.Session.Reply
	if w.OnDisk {
		reply.Array(2)
		reply.Int(local)
	}
	reply.Int(replicas)
	return true
}

// Answer replies to those who are satisfied or out of time, and to all if the node is no longer a primary.
// It returns how long the next call may wait.
func (ws *Waiters) Answer(now time.Time, primary bool) time.Duration {
	next := time.Duration(math.MaxInt64)
	if len(ws.waiting) == 0 {
		return next
	}
	ws.waiting = slices.DeleteFunc(ws.waiting, func(w *Waiter) bool {
		late := !w.deadline.IsZero() && !now.Before(w.deadline)
		if w.Client.Closed() || ws.answer(w, primary, late || !primary) {
			w.Client.Resume()
			return true
		}
		if !w.deadline.IsZero() {
			next = min(next, w.deadline.Sub(now))
		}
		return false
	})
	return next
}
