package node

import (
	"log/slog"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/commands"
)

// Between two rounds of the clients a busy script runs for at least busyGap, and for busyShare times as long as they took.
const (
	busyGap   = time.Millisecond
	busyShare = 4
)

// A busyServer answers clients while a script holds the loop.
type busyServer struct {
	*node
	nextRound time.Time
	warned    time.Time // the turn in which a script was last reported
}

func (n *node) watchScripts() {
	n.engine.Scripts = engine.ScriptHost{
		Busy: (&busyServer{node: n}).serve, BusyAfter: time.Duration(n.config.BusyThreshold) * time.Millisecond,
		Log: func(level slog.Level, message string) { n.log.Log(n.ctx, level, "a script says", "message", message) },
	}
}

// serve is no turn: it ships no log, takes no map and makes no report. So the script's effects stay
// here until it ends, and the sentinels see a loop that is stuck.
func (b *busyServer) serve() {
	start := time.Now()
	if start.Before(b.nextRound) {
		return
	}
	if !b.warned.Equal(b.clients.Now) {
		b.warned = b.clients.Now
		b.log.Warn("a script has run for longer than busy-reply-threshold; clients get BUSY until it ends")
	}
	b.acceptor.AcceptAll()
	departing := b.cluster != nil && b.cluster.departure != nil
	b.clients.ServeBusy(b.gate(), commands.BusyRule)
	if cl := b.cluster; !departing && cl != nil && cl.departure != nil { // a handover would take turns of the loop
		cl.departure.then()
	}
	if b.stopped {
		b.engine.Abandon()
		for _, c := range b.clients.Clients() {
			c.Close()
		}
	}
	b.nextRound = time.Now().Add(max(busyGap, busyShare*time.Since(start)))
}
