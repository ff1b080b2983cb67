package commands

import (
	"math"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/internal/platform/release"
)

// diagnostics are what operators and their tools ask for, besides INFO and CLIENT. They keep what the engine
// reports of the commands that it runs.
type diagnostics struct {
	engine  *engine.Engine
	config  *config.Config
	clients *clients.Server
	status  *status.Collector
	cluster Cluster

	monitors                          []*clients.Client
	slow, largeRequests, largeReplies commandLog
	tracking                          *tracking          // the latest session of HOTKEYS, or nil
	spikes                            map[string]*spikes // by event

	recordsSize int // of the slots in the last report of the load
}

func (h *diagnostics) table() []engine.HostCommand {
	const admin = engine.Admin | engine.NoScript
	noModules := refuse("ERR MODULE command not allowed: slotkv has no modules, and its filters are built in")
	return []engine.HostCommand{
		h.slowlogCommand(),
		h.commandlogCommand(),
		h.hotkeysCommand(),
		h.loadCommand(),
		h.latencyCommand(),
		{Name: "monitor", Arity: 1, Flags: admin | anytime, Run: h.monitor, Summary: "Reports each command that runs from now on."},
		{Name: "lolwut", Arity: -1, Flags: engine.Fast | engine.Loading | engine.Stale, Run: lolwut, Syntax: "[VERSION version]",
			Summary: "Draws some slots, and tells the version."},
		{Name: "debug", Arity: -2, Flags: admin | anytime, Syntax: "subcommand [arg ...]", Summary: "Is refused.",
			Run: refuse("ERR DEBUG command not allowed: slotkv has no debugging commands, and no option enables them")},
		{Name: "module", Arity: -2, Summary: "Lists the modules. None can be loaded.", Subcommands: []engine.HostCommand{
			{Name: "list", Arity: 2, Flags: admin, Run: moduleList, Summary: "Names bf, under which tools look for the built-in filters."},
			{Name: "load", Arity: -3, Flags: admin, Run: noModules, Syntax: "path [arg ...]", Summary: "Is refused."},
			{Name: "loadex", Arity: -3, Flags: admin, Run: noModules, Syntax: "path [arg ...]", Summary: "Is refused."},
			{Name: "unload", Arity: 3, Flags: admin, Run: noModules, Syntax: "name", Summary: "Is refused."},
		}},
	}
}

// observe has the engine report what the options, the monitors and HOTKEYS ask for, and no more.
func (h *diagnostics) observe() {
	o := engine.Observer{SlowerThan: math.MaxInt64, LargerThan: math.MaxInt64}
	if micros := h.config.SlowlogSlowerThan; micros >= 0 {
		o.Slow, o.SlowerThan = h.noteSlow, time.Duration(min(micros, math.MaxInt64/1000))*time.Microsecond
	}
	if millis := h.config.LatencyThreshold; millis > 0 {
		o.Slow, o.SlowerThan = h.noteSlow, min(o.SlowerThan, time.Duration(min(millis, math.MaxInt32))*time.Millisecond)
	}
	for _, bytes := range []int64{h.config.LargeRequest, h.config.LargeReply} {
		if bytes >= 0 {
			o.Large, o.LargerThan = h.noteLarge, min(o.LargerThan, bytes)
		}
	}
	if h.tracking != nil && h.tracking.active {
		o.Cost = h.track
	}
	if len(h.monitors) > 0 {
		o.Each = h.feedMonitors
	}
	h.engine.Observe(o)
}

// senderOf returns the address and name of a session's client. One that has none replays the primary's log.
func (h *diagnostics) senderOf(s *engine.Session) (addr, name string) {
	if c := clients.Of(s); c != nil {
		return c.Addr, c.Name
	}
	if link := h.status.Role().Link; link != nil {
		return link.Primary.Addr, ""
	}
	return "", ""
}

func refuse(reason engine.Error) func(*engine.Session, [][]byte) error {
	return func(*engine.Session, [][]byte) error { return reason }
}

func moduleList(s *engine.Session, _ [][]byte) error {
	s.Reply.Modules(status.Filters)
	return nil
}

func lolwut(s *engine.Session, args [][]byte) error {
	if len(args) > 2 && engine.Is(args[1], "version") {
		if _, ok := resp.ParseInt(args[2]); !ok {
			return engine.ErrNotInteger
		}
	}
	s.Reply.Text("+---+---+---+\n| 7 | 7 | 7 |\n+---+---+---+\nslotkv ver. " + release.Version + ", Redis ver. " + release.RedisVersion + "\n")
	return nil
}
