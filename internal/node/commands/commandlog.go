package commands

import (
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// An entry of a log keeps this much of a request, and says how much more there was.
const (
	loggedArgs     = 32
	loggedArgBytes = 128
)

// A commandLog keeps the latest commands that were slow, or large in one direction.
type commandLog struct {
	calls  []loggedCall // oldest first
	nextID int64
}

type loggedCall struct {
	id         int64
	at         time.Time
	amount     int64 // microseconds or bytes
	args       []string
	addr, name string
}

const logFlags = engine.Admin | engine.Loading | engine.Stale

func (h *diagnostics) slowlogCommand() engine.HostCommand {
	on := func(run logAction) func(*engine.Session, [][]byte) error {
		return func(s *engine.Session, _ [][]byte) error { return run(&h.slow, &s.Reply) }
	}
	return engine.HostCommand{Name: "slowlog", Arity: -2, Summary: "Shows the commands that took long.", Subcommands: []engine.HostCommand{
		{Name: "get", Arity: -2, Flags: logFlags, Tips: engine.AllNodes, Run: h.slowlogGet,
			Syntax: "[count]", Summary: "Returns the latest entries: 10, or with -1 all."},
		{Name: "len", Arity: 2, Flags: logFlags, Tips: engine.AllNodes | engine.AggSum, Run: on((*commandLog).length),
			Summary: "Returns the number of entries."},
		{Name: "reset", Arity: 2, Flags: logFlags, Tips: engine.AllNodes | engine.AllSucceeded, Run: on((*commandLog).reset),
			Summary: "Removes the entries."},
	}}
}

func (h *diagnostics) commandlogCommand() engine.HostCommand {
	const kinds = "SLOW|LARGE-REQUEST|LARGE-REPLY"
	on := func(run logAction) func(*engine.Session, [][]byte) error {
		return func(s *engine.Session, args [][]byte) error { return h.onLog(args[2], s, run) }
	}
	return engine.HostCommand{Name: "commandlog", Arity: -2, Summary: "Shows the commands that were slow or large.", Subcommands: []engine.HostCommand{
		{Name: "get", Arity: 4, Flags: logFlags, Tips: engine.AllNodes, Run: h.commandlogGet,
			Syntax: "count " + kinds, Summary: "Returns the latest entries of a log, or with -1 all. The slow one is SLOWLOG's."},
		{Name: "len", Arity: 3, Flags: logFlags, Tips: engine.AllNodes | engine.AggSum, Run: on((*commandLog).length),
			Syntax: kinds, Summary: "Returns the number of entries in a log."},
		{Name: "reset", Arity: 3, Flags: logFlags, Tips: engine.AllNodes | engine.AllSucceeded, Run: on((*commandLog).reset),
			Syntax: kinds, Summary: "Removes the entries of a log."},
	}}
}

type logAction func(*commandLog, *resp.Writer) error

func (h *diagnostics) onLog(kind []byte, s *engine.Session, run logAction) error {
	switch {
	case engine.Is(kind, "slow"):
		return run(&h.slow, &s.Reply)
	case engine.Is(kind, "large-request"):
		return run(&h.largeRequests, &s.Reply)
	case engine.Is(kind, "large-reply"):
		return run(&h.largeReplies, &s.Reply)
	}
	return engine.Error("ERR type should be one of the following: slow, large-request, large-reply")
}

func (h *diagnostics) noteSlow(s *engine.Session, args [][]byte, flags engine.Flags, took time.Duration) {
	h.noteLatency(choose(flags&engine.Fast != 0, "fast-command", "command"), took)
	h.note(&h.slow, s, args, took.Microseconds(), h.config.SlowlogSlowerThan, h.config.SlowlogLength)
}

func (h *diagnostics) noteLarge(s *engine.Session, args [][]byte, cost engine.Traffic) {
	if cost.Commands > 0 { // and it is not one that has run again after blocking
		h.note(&h.largeRequests, s, args, cost.In, h.config.LargeRequest, h.config.LargeRequestLength)
	}
	h.note(&h.largeReplies, s, args, cost.Out, h.config.LargeReply, h.config.LargeReplyLength)
}

// note adds a call to a log of some length, if its amount reaches the threshold.
func (h *diagnostics) note(log *commandLog, s *engine.Session, args [][]byte, amount, threshold, length int64) {
	if threshold < 0 || amount < threshold || isSampling(s, args) {
		return
	}
	call := loggedCall{id: log.nextID, at: h.clients.Now, amount: amount}
	call.addr, call.name = h.senderOf(s)
	for i, arg := range redact(args)[:min(len(args), loggedArgs)] {
		switch {
		case i == loggedArgs-1 && len(args) > loggedArgs:
			call.args = append(call.args, fmt.Sprintf("... (%d more arguments)", len(args)-i))
		case len(arg) > loggedArgBytes:
			call.args = append(call.args, fmt.Sprintf("%s... (%d more bytes)", arg[:loggedArgBytes], len(arg)-loggedArgBytes))
		default:
			call.args = append(call.args, string(arg))
		}
	}
	log.calls = latest(append(log.calls, call), length)
	log.nextID++
}

// SLOWLOG GET [count]
func (h *diagnostics) slowlogGet(s *engine.Session, args [][]byte) error {
	if len(args) > 3 {
		return errSubcommandSyntax(args)
	}
	count := []byte("10")
	if len(args) == 3 {
		count = args[2]
	}
	return h.getFromLog(s, count, []byte("slow"))
}

// COMMANDLOG GET count type
func (h *diagnostics) commandlogGet(s *engine.Session, args [][]byte) error {
	return h.getFromLog(s, args[2], args[3])
}

func (h *diagnostics) getFromLog(s *engine.Session, countArg, kind []byte) error {
	count, ok := resp.ParseInt(countArg)
	if !ok || count < -1 {
		return engine.Error("ERR count should be greater than or equal to -1")
	}
	return h.onLog(kind, s, func(log *commandLog, w *resp.Writer) error {
		calls := latest(log.calls, choose(count == -1, int64(len(log.calls)), count))
		w.Array(len(calls))
		for _, call := range slices.Backward(calls) {
			w.Array(6)
			w.Int(call.id)
			w.Int(call.at.Unix())
			w.Int(call.amount)
			w.Strings(call.args...)
			writeTexts(w, call.addr, call.name)
		}
		return nil
	})
}

func (l *commandLog) length(w *resp.Writer) error {
	w.Count(len(l.calls))
	return nil
}

func (l *commandLog) reset(w *resp.Writer) error {
	l.calls = nil
	w.OK()
	return nil
}
