package node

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

func (n *node) slowlogCommand() engine.HostCommand {
	const admin = engine.Admin | engine.Loading | engine.Stale
	return engine.HostCommand{Name: "slowlog", Arity: -2, Summary: "Shows the commands that took long.", Subcommands: []engine.HostCommand{
		{Name: "get", Arity: -2, Flags: admin, Run: n.slowlogGet, Syntax: "[count]", Summary: "Returns the latest entries: 10, or with -1 all."},
		{Name: "len", Arity: 2, Flags: admin, Run: n.slowlogLen, Summary: "Returns the number of entries."},
		{Name: "reset", Arity: 2, Flags: admin, Run: n.slowlogReset, Summary: "Removes the entries."},
	}}
}

func (n *node) noteSlow(s *engine.Session, args [][]byte, flags engine.Flags, took time.Duration) {
	n.noteLatency(choose(flags&engine.Fast != 0, "fast-command", "command"), took)
	if limit := n.Config.SlowlogSlowerThan; limit < 0 || took.Microseconds() < limit {
		return
	}
	call := slowCall{id: n.seen.slowID, at: n.Front.Now, took: took}
	call.addr, call.name = n.senderOf(s)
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
	n.seen.slow = latest(append(n.seen.slow, call), n.Config.SlowlogLength)
	n.seen.slowID++
}

func (n *node) slowlogGet(s *engine.Session, args [][]byte) error {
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
		count = int64(len(n.seen.slow))
	}
	calls, w := latest(n.seen.slow, count), &s.Reply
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

func (n *node) slowlogLen(s *engine.Session, _ [][]byte) error {
	s.Reply.Count(len(n.seen.slow))
	return nil
}

func (n *node) slowlogReset(s *engine.Session, _ [][]byte) error {
	n.seen.slow = nil
	s.Reply.OK()
	return nil
}
