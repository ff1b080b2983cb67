package node

import (
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/commands"
	"github.com/slotkv/slotkv/internal/node/peers"
)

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

// A departure is a request to stop that waits for the machine's Exit.
type departure struct {
	asker *clients.Client // nil for a signal
	then  func()
}

func (d *departure) awaitedBy(c *clients.Client) bool { return d != nil && d.asker == c }

// depart calls then once the shard and the clients can do without this node, or it has waited long enough.
func (n *node) depart(asker *clients.Client, then func()) {
	cl := n.cluster
	if cl == nil || !cl.machine.Depart(peers.Now(), n.conditions()) {
		then()
		return
	}
	n.log.Info("leaving the in-sync set before stopping")
	cl.departure = &departure{asker: asker, then: then}
}
