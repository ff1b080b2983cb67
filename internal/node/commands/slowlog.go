package commands

import (
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// An entry of the slow log keeps this much of a request, and says how much more there was.
const (
	slowArgs     = 32
	slowArgBytes = 128
)

type slowCall struct {
	id         int64
	at         time.Time
	took       time.Duration
	args       []string
	addr, name string
}

func (h *diagnostics) slowlogCommand() engine.HostCommand {
	const admin = engine.Admin | engine.Loading | engine.Stale
	return engine.HostCommand{Name: "slowlog", Arity: -2, Summary: "Shows the commands that took long.", Subcommands: []engine.HostCommand{
		{Name: "get", Arity: -2, Flags: admin, Tips: engine.AllNodes, Run: h.slowlogGet,
			Syntax: "[count]", Summary: "Returns the latest entries: 10, or with -1 all."},
		{Name: "len", Arity: 2, Flags: admin, Tips: engine.AllNodes | engine.AggSum, Run: h.slowlogLen,
			Summary: "Returns the number of entries."},
		{Name: "reset", Arity: 2, Flags: admin, Tips: engine.AllNodes | engine.AllSucceeded, Run: h.slowlogReset,
			Summary: "Removes the entries."},
	}}
}

func (h *diagnostics) noteSlow(s *engine.Session, args [][]byte, flags engine.Flags, took time.Duration) {
	h.noteLatency(choose(flags&engine.Fast != 0, "fast-command", "command"), took)
	if limit := h.config.SlowlogSlowerThan; limit < 0 || took.Microseconds() < limit {
		return
	}
	call := slowCall{id: h.slowID, at: h.clients.Now, took: took}
	call.addr, call.name = h.senderOf(s)
	for i, arg := range redact(args)[:min(len(args), slowArgs)] {
		switch {
		case i == slowArgs-1 && len(args) > slowArgs:
			call.args = append(call.args, fmt.Sprintf("... (%d more arguments)", len(args)-i))
		case len(arg) > slowArgBytes:
			call.args = append(call.args, fmt.Sprintf("%s... (%d more bytes)", arg[:slowArgBytes], len(arg)-slowArgBytes))
		default:
			call.args = append(call.args, string(arg))
		}
	}
	h.slow = latest(append(h.slow, call), h.config.SlowlogLength)
	h.slowID++
}

func (h *diagnostics) slowlogGet(s *engine.Session, args [][]byte) error {
	count, ok := int64(10), true
	if len(args) == 3 {
		count, ok = resp.ParseInt(args[2])
	}
	switch {
	case len(args) > 3:
		return errSubcommandSyntax(args)
	case !ok || count < -1:
		return engine.Error("ERR count should be greater than or equal to -1")
	case count == -1:
		count = int64(len(h.slow))
	}
	calls, w := latest(h.slow, count), &s.Reply
	w.Array(len(calls))
	for _, call := range slices.Backward(calls) {
		w.Array(6)
		w.Int(call.id)
		w.Int(call.at.Unix())
		w.Int(call.took.Microseconds())
		w.Strings(call.args...)
		writeTexts(w, call.addr, call.name)
	}
	return nil
}

func (h *diagnostics) slowlogLen(s *engine.Session, _ [][]byte) error {
	s.Reply.Count(len(h.slow))
	return nil
}

func (h *diagnostics) slowlogReset(s *engine.Session, _ [][]byte) error {
	h.slow = nil
	s.Reply.OK()
	return nil
}
