package commands

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
)

type infoCommand struct {
	engine  *engine.Engine
	clients *clients.Server
	status  *status.Collector
}

func (h *infoCommand) table() []engine.HostCommand {
	return []engine.HostCommand{
		{Name: "info", Arity: -1, Flags: engine.Loading | engine.Stale, ACL: engine.Dangerous, Tips: engine.AllShards | engine.SpecialResponse,
			Run:    h.info,
			Syntax: "[section [section ...]]", Summary: "Describes the node."},
	}
}

// INFO [section [section ...]]
func (h *infoCommand) info(s *engine.Session, args [][]byte) error {
	named := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return engine.Is(arg, name) })
	}
	all, plain := named("all") || named("everything"), len(args) == 1 || named("default")
	whole, withoutData := h.status.Info(func(name string, usual bool) bool { return all || plain && usual || named(name) })
	switch c := clients.Of(s); {
	case !all && !plain && !named("keyspace"): // no other section waits
		s.Reply.Text(choose(h.gateIsOpen(), whole, withoutData))
	case !named("keyspace") && s.MayBlock() && c.Mute == 0:
		h.replyWithin(c, whole, withoutData)
	default:
		h.engine.Reveal(s)
		s.Reply.Text(whole)
	}
	return nil
}

// gateIsOpen reports whether a reply that tells of all data could leave now.
func (h *infoCommand) gateIsOpen() bool {
	gate := h.clients.ReadGate()
	return gate.Leased && gate.Safe >= h.engine.Log.End()
}

// keyspacePatience is how long INFO waits for the gate, unless it was asked for the keyspace by name.
// An operator needs the other sections most when the gate stays shut.
const keyspacePatience = 100 * time.Millisecond

// replyWithin replies with a text that tells of data if the gate releases it in time, and otherwise with one that does not.
func (h *infoCommand) replyWithin(c *clients.Client, text, fallback string) {
	if h.gateIsOpen() {
		c.Session.Reply.Text(text)
		return
	}
	answered := false
	answer := func(with string) {
		if !answered {
			answered = true
			c.Session.Reply.Text(with)
			c.Resume()
		}
	}
	c.Delay()
	timer := h.clients.After(keyspacePatience, func() { answer(fallback) })
	h.clients.AfterGate(len(text), func() {
		timer.Stop()
		answer(text)
	})
}
