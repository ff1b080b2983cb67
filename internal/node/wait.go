package node

import (
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A waiter is a client in WAIT or WAITAOF.
type waiter struct {
	client          *clients.Client
	offset          replication.Offset
	onDisk          bool
	local, replicas int64
	deadline        time.Time // zero for none
}

func (n *node) waitCommands() []engine.HostCommand {
	return []engine.HostCommand{
		{Name: "wait", Arity: 3, Flags: engine.NoScript | engine.Blocking, ACL: engine.Connection, Run: n.wait, Syntax: "numreplicas timeout",
			Summary: "Waits until replicas have the connection's writes."},
		{Name: "waitaof", Arity: 4, Flags: engine.NoScript | engine.Blocking, ACL: engine.Connection, Run: n.waitAOF, Syntax: "numlocal numreplicas timeout",
			Summary: "Waits until the connection's writes are synced to disk, here and on replicas."},
	}
}

// parseMilliseconds reads a timeout. One too long to count is as good as the longest that can be.
func parseMilliseconds(arg []byte) (time.Duration, error) {
	ms, ok := resp.ParseInt(arg)
	switch {
	case !ok:
		return 0, engine.Error("ERR timeout is not an integer or out of range")
	case ms < 0:
		return 0, engine.Error("ERR timeout is negative")
	}
	return time.Duration(min(ms, math.MaxInt64/2/int64(time.Millisecond))) * time.Millisecond, nil
}

// WAIT numreplicas timeout
func (n *node) wait(s *engine.Session, args [][]byte) error {
	replicas, ok := resp.ParseInt(args[1])
	switch {
	case !n.leading:
		return engine.Error("ERR WAIT cannot be used with replica instances. Please also note that if a replica is configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	case !ok:
		return engine.ErrNotInteger
	}
	return n.startWaiting(&waiter{client: clients.Of(s), replicas: replicas}, args[2])
}

// WAITAOF numlocal numreplicas timeout
func (n *node) waitAOF(s *engine.Session, args [][]byte) error {
	local, localOK := resp.ParseInt(args[1])
	replicas, replicasOK := resp.ParseInt(args[2])
	switch {
	case !localOK:
		return engine.ErrNotInteger
	case local != 0 && local != 1:
		return engine.Error("ERR value is out of range, value must between 0 and 1")
	case !replicasOK || replicas < 0:
		return engine.Error("ERR value is out of range, must be positive")
	case !n.leading:
		return engine.Error("ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.")
	case local == 1 && !n.hub.Store.Logs():
		return engine.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	return n.startWaiting(&waiter{client: clients.Of(s), onDisk: true, local: local, replicas: replicas}, args[3])
}

func (n *node) startWaiting(w *waiter, timeoutArg []byte) error {
	timeout, err := parseMilliseconds(timeoutArg)
	if err != nil {
		return err
	}
	s, end := w.client.Session, n.Engine.Log.End()
	w.offset = min(max(w.client.Needed, s.Needs), end)
	if !s.MayBlock() {
		w.offset = end + 1 // the transaction's own writes have been nowhere yet
	}
	if n.answerWaiter(w, !s.MayBlock()) {
		return nil
	}
	if timeout > 0 {
		w.deadline = time.Now().Add(timeout)
	}
	if w.onDisk && n.Config.AppendFsync != config.FsyncAlways {
		n.hub.Ship()
		n.hub.Store.RequestSync()
	}
	switch {
	case n.handingOver() || n.door.closing: // its log has ended
	case w.onDisk && len(n.hub.Replicas) > 0:
		n.Engine.Log.Note("REPLCONF", "GETACK", migration.Synced)
	case slices.ContainsFunc(n.hub.Replicas, func(r *replicas.Replica) bool { return !r.Native }):
		n.Engine.Log.Note("REPLCONF", "GETACK", "*") // ours acknowledge unasked
	}
	w.client.Suspend()
	n.waiters = append(n.waiters, w)
	return nil
}

// answerWaiter replies if the waiter is satisfied or has to make do, and reports whether it has.
func (n *node) answerWaiter(w *waiter, anyway bool) bool {
	var local, replicas int64
	if files := n.hub.Store; files.Logs() && !files.Incomplete && files.Progress.Synced >= w.offset && n.leading {
		local = 1
	}
	for _, r := range n.hub.Replicas {
		if r.Online && r.Acked >= w.offset && (!w.onDisk || r.Persists && r.Synced >= w.offset) {
			replicas++
		}
	}
	if !anyway && (local < w.local || replicas < w.replicas) {
		return false
	}
	reply := &w.client.Session.Reply
	if w.onDisk {
		reply.Array(2)
		reply.Int(local)
	}
	reply.Int(replicas)
	return true
}

func (n *node) tendWaiters() {
	n.waiters = slices.DeleteFunc(n.waiters, func(w *waiter) bool {
		late := !w.deadline.IsZero() && !n.Front.Now.Before(w.deadline)
		if w.client.Closed() || n.answerWaiter(w, late || !n.leading) {
			w.client.Resume()
			return true
		}
		if !w.deadline.IsZero() {
			n.timers.within(w.deadline.Sub(n.Front.Now))
		}
		return false
	})
}
