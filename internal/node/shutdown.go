package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/commands"
)

// stopLimit is how many times down-after a node that is told to stop waits to be relieved of its role.
const stopLimit = 4

// Shutdown implements commands.Control. The asker is nil for a signal.
func (n *node) Shutdown(asker *clients.Client, how commands.Shutdown, failed func()) {
	stop := func() {
		n.saveAndStop(how.Save || !how.NoSave && n.savesOnStop(), func() {
			n.stopped = how.Force
			if !how.Force {
				failed()
			}
		})
	}
	if how.Now {
		stop()
	} else {
		n.depart(asker, stop)
	}
}

// savesOnStop reports whether a shutdown writes the dump. A cluster member with an AOF does not keep
// its shard waiting for that.
func (n *node) savesOnStop() bool {
	files := n.store
	return files.Incomplete || len(n.config.Save) > 0 && (n.cluster == nil || !files.Logs())
}

// saveAndStop stops the node, after a save if that is wanted. If the save fails, it calls failed and goes on.
func (n *node) saveAndStop(save bool, failed func()) {
	n.log.Info("shutting down")
	if !save || n.store.Loading {
		n.stopped = true
		return
	}
	n.admission.closing = true
	n.updateAdmission()
	n.store.Save(func(err error) {
		n.stopped = n.stopped || err == nil
		if !n.stopped {
			n.log.Error("not shutting down, since the data could not be saved")
			n.admission.closing = false
			n.updateAdmission()
			failed()
		}
	})
}

// stopping reports whether a member has been told to stop.
func (n *node) stopping() bool { return n.cluster.departure != nil || n.admission.closing || n.stopped }

// A departure is the time between the request to stop and the stop.
type departure struct {
	asker      *clients.Client // nil for a signal
	then       func()
	deadline   time.Time
	lastNeeded time.Time // by its shard, or by a client that had to be redirected
}

func (d *departure) awaitedBy(c *clients.Client) bool { return d != nil && d.asker == c }

// depart calls then once the shard and the clients can do without this node, or it has waited long enough.
// A second request does not wait.
func (n *node) depart(asker *clients.Client, then func()) {
	cl := n.cluster
	if cl == nil || cl.departure != nil || !n.isNeeded() {
		then()
		return
	}
	n.log.Info("leaving the in-sync set before stopping")
	now := n.clients.Now
	cl.departure = &departure{asker: asker, then: then, deadline: now.Add(stopLimit * cl.current.DownAfter), lastNeeded: now}
	cl.nextCheck = time.Time{}
}

// isNeeded reports whether the shard would stall if the node stopped now, and the sentinels can prevent that.
func (n *node) isNeeded() bool {
	cl := n.cluster
	return cl.shard != nil && cl.shard.IsInSync(cl.self) && len(cl.shard.InSync) > 1 && cl.links.Connected()
}

func (n *node) stopWhenRelieved() {
	cl, now := n.cluster, n.clients.Now
	d := cl.departure
	if d == nil {
		return
	}
	if n.isNeeded() {
		d.lastNeeded = now
	}
	if now.Sub(d.lastNeeded) >= cl.current.DownAfter/2 || now.After(d.deadline) {
		n.mailbox.Post(func() {
			if cl.departure == d {
				cl.departure = nil
				d.then()
			}
		})
	}
}
