package node

import (
	"net"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	errLoading     engine.Error = "LOADING slotkv is loading the dataset in memory"
	errReadOnly    engine.Error = "READONLY You can't write against a read only replica."
	errNoReplicas  engine.Error = "NOREPLICAS Not enough good replicas to write."
	errClusterDown engine.Error = "CLUSTERDOWN The cluster is down"
	errPrimaryDown engine.Error = "MASTERDOWN No primary is known to be serving"
	errNoUsers     engine.Error = "TRYAGAIN This node has yet to get its cluster's users from the sentinels, and has changed nothing"
	errUnserved    engine.Error = "CLUSTERDOWN Hash slot not served"
)

// An admission decides which commands may run. updateAdmission derives it from the node's state.
type admission struct {
	open    bool      // any command may run in the slots being served
	serving slots.Set // the slots that this node is the primary of, and has not paused

	frozen    bool // a primary must add nothing to its log
	diskFault bool
	unsavable bool // snapshots fail, and nothing else keeps the data
	tooFew    bool // replicas
	closing   bool
	congested bool // writes wait until the disk or a peer has caught up

	pausedUntil time.Time // by CLIENT PAUSE; zero if not
	pausesReads bool
}

// updateAdmission must follow each change to what Admit looks at.
func (n *node) updateAdmission() {
	a := &n.admission
	if n.clients.Now.After(a.pausedUntil) {
		a.pausedUntil, a.pausesReads = time.Time{}, false
	} else {
		n.timers.tick = n.clients.Now.Add(min(n.timers.tick.Sub(n.clients.Now), a.pausedUntil.Sub(n.clients.Now)))
	}
	a.diskFault = n.store.Progress.Err != nil
	a.unsavable = n.store.SaveErr != nil && n.config.StopWritesUnsaved && len(n.config.Save) > 0 && !n.store.Logs()
	role := n.roleAdmission()
	a.serving = role.Serving
	a.tooFew = role.TooFew
	a.frozen = role.Frozen || a.diskFault || a.closing

	// A write must be able to delete a dead key that is in its way, so none is admitted where keys do not expire.
	expirable, frozen := a.serving, a.frozen || !a.pausedUntil.IsZero()
	if frozen {
		expirable = slots.Set{}
	}
	n.engine.SetSlots(expirable, slots.Full().Without(role.Owned))
	a.open = role.Open && !frozen && !a.unsavable && !a.congested && n.transfers.holding == 0
	n.clients.Retry()
}

// roleAdmission returns what the node's role admits, before its options and its files have a say.
func (n *node) roleAdmission() shard.Admission {
	if n.cluster != nil {
		return *n.cluster.machine.Admission()
	}
	role := shard.Admission{Owned: slots.Full(), TooFew: n.config.MinReplicasMaxLag > 0 && n.replicas.Good(n.clients.Now) < n.config.MinReplicasToWrite}
	if n.leading {
		role.Serving = role.Owned
		role.Open = !role.TooFew
	}
	return role
}

// pileUp is for a turn whose commands have logged so much that the rest must wait for the next.
func (n *node) pileUp() { n.admission.congested, n.admission.open = true, false }

// checkCongestion must follow the shipping of the log.
func (n *node) checkCongestion() {
	cl := n.cluster
	congested := n.shipper.Congested() || cl != nil && cl.migration != nil && cl.migration.Congested()
	if congested != n.admission.congested {
		n.admission.congested = congested
		n.updateAdmission()
	}
	if congested && !n.store.Congested() { // Only the AOF wakes the loop when it has got on.
		n.timers.within(time.Millisecond)
	}
}

// Admit implements engine.Host.
func (n *node) Admit(s *engine.Session, d engine.Demand) error {
	if n.admission.open && !d.Flushes && (!d.Keyed || n.admission.serving.Has(d.Slot)) {
		return nil
	}
	c, writes := clients.Of(s), d.Flags&engine.Write != 0
	data := writes || d.Flags&engine.ReadOnly != 0
	if n.cluster != nil {
		if d.Flags&engine.Admin != 0 && c.User != nil && n.cluster.settings.AwaitsUsers() {
			return awaitUsers(c)
		}
		if err := n.route(c, d); err != nil {
			return err
		}
		c.ForgetHold() // A wait for anything below, such as CLIENT PAUSE, does not use up the cluster's patience.
	}
	a := &n.admission
	switch {
	case n.store.Loading && (data || d.Flags&engine.Loading == 0):
		return errLoading
	case n.cluster == nil && !n.leading && n.link == nil && data: // it has loaded, and is about to take its role
		return engine.ErrHold
	case writes && !n.leading:
		return errReadOnly
	case writes && a.diskFault:
		return n.errCannotLog()
	case writes && a.unsavable && n.store.SaveErr != nil:
		return engine.Errorf("MISCONF Writes are refused until a snapshot succeeds (stop-writes-on-bgsave-error): %v", n.store.SaveErr)
	case writes && a.tooFew:
		return errNoReplicas
	case (a.congested || n.transfers.holding > 0) && d.Flags&(engine.Write|engine.Publishes) != 0,
		a.closing && (data || d.Flags&engine.Publishes != 0),
		!a.pausedUntil.IsZero() && c.Peer == nil && (a.pausesReads || writes || d.Flags&engine.Publishes != 0):
		return engine.ErrHold
	}
	return nil
}

// awaitUsers holds a command that would outlast its connection, until the node knows whether its client may send it.
func awaitUsers(c *clients.Client) error {
	const patience = 2 * time.Second
	if c.HeldFor() < patience {
		return engine.ErrHold
	}
	return errNoUsers
}

func (n *node) errCannotLog() error {
	return engine.Errorf("MISCONF Errors writing to the AOF file: %v", n.store.Progress.Err)
}

// verdicts are what the machine's verdicts mean to the engine, but for those whose text varies.
var verdicts = [...]error{
	shard.Run: nil, shard.Hold: engine.ErrHold, shard.Loading: errLoading, shard.ClusterDown: errClusterDown, shard.Unserved: errUnserved,
	shard.PrimaryDown: errPrimaryDown, shard.ReadOnly: errReadOnly, shard.NoReplicas: errNoReplicas,
}

// route returns nil if the machine lets a member run a command.
func (n *node) route(c *clients.Client, d engine.Demand) error {
	machine := n.cluster.machine
	request := shard.Request{
		Slot: d.Slot, Keyed: d.Keyed, Flushes: d.Flushes, Reads: d.Flags&engine.ReadOnly != 0, Writes: d.Flags&engine.Write != 0,
		Publishes: d.Flags&engine.Publishes != 0, PubSub: d.Flags&engine.PubSub != 0,
		ReadOnly: c.ReadOnly, HeldFor: c.HeldFor(), Loading: n.store.Loading, Following: n.following(),
	}
	if n.leading {
		request.Now = peers.Now()
	} else if c.ReadOnly && d.Keyed {
		// A replica has no log to keep still. It can pass a message on, and refuses each write of a script on its own.
		request.Publishes = false
	}
	switch verdict := machine.Route(request); verdict {
	case shard.Moved:
		return errMoved(d.Slot, c.AddrOf(machine.Redirect(request)))
	case shard.CannotLog:
		return n.errCannotLog()
	default:
		return verdicts[verdict]
	}
}

// errMoved writes an IPv6 host without brackets, since clients split the address at its last colon.
func errMoved(slot slots.Slot, addr string) error {
	host, port, _ := net.SplitHostPort(addr) // The map takes no other kind of address.
	return engine.Errorf("MOVED %d %s:%s", slot, host, port)
}

// Pause implements commands.Control.
func (n *node) Pause(until time.Time, reads bool) {
	a := &n.admission
	if until.After(a.pausedUntil) {
		a.pausedUntil = until
	}
	a.pausesReads = a.pausesReads || reads
	a.open = false
	n.mailbox.Post(n.updateAdmission) // not now: the rest of a transaction may need to expire keys
}

// Unpause implements commands.Control.
func (n *node) Unpause() {
	n.admission.pausedUntil = time.Time{}
	n.updateAdmission()
}
