package commands

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
)

// keptSpikes is how many seconds with a spike are kept for each event. Older ones count only for the totals.
const keptSpikes = 160

// spikes are the times that an event took latency-monitor-threshold or longer, in milliseconds.
type spikes struct {
	recent            []spike // the worst of each second, oldest first
	worst, sum, count int64
}

type spike struct{ second, millis int64 }

func (h *diagnostics) latencyCommand() engine.HostCommand {
	const admin = anytime | engine.Admin
	return engine.HostCommand{Name: "latency", Arity: -2, Summary: "Shows how long commands take.", Subcommands: []engine.HostCommand{
		{Name: "latest", Arity: 2, Flags: admin, Tips: engine.AllNodes | engine.SpecialResponse, Run: h.latencyLatest,
			Summary: "Returns the latest and the worst spike of each event."},
		{Name: "history", Arity: 3, Flags: admin, Tips: engine.AllNodes | engine.SpecialResponse, Run: h.latencyHistory,
			Syntax: "event", Summary: "Returns the recent spikes of an event."},
		{Name: "graph", Arity: 3, Flags: admin, Tips: engine.AllNodes | engine.SpecialResponse, Run: h.latencyGraph,
			Syntax: "event", Summary: "Draws the recent spikes of an event."},
		{Name: "doctor", Arity: 2, Flags: admin, Tips: engine.AllNodes | engine.SpecialResponse, Run: h.latencyDoctor,
			Summary: "Sums up the spikes in words."},
		{Name: "reset", Arity: -2, Flags: admin, Tips: engine.AllNodes | engine.AggSum, Run: h.latencyReset,
			Syntax: "[event [event ...]]", Summary: "Forgets spikes."},
		{Name: "histogram", Arity: -2, Flags: admin, Tips: engine.AllNodes | engine.SpecialResponse, Run: h.latencyHistogram,
			Syntax:  "[command [command ...]]",
			Summary: "Returns how many calls of commands took up to 1, 2, 4, ... microseconds."},
	}}
}

func (h *diagnostics) noteLatency(event string, took time.Duration) {
	now := spike{h.clients.Now.Unix(), took.Milliseconds()}
	if limit := h.config.LatencyThreshold; limit == 0 || now.millis < limit {
		return
	}
	if h.spikes == nil {
		h.spikes = map[string]*spikes{}
	}
	s := h.spikes[event]
	if s == nil {
		s = new(spikes)
		h.spikes[event] = s
	}
	s.worst = max(s.worst, now.millis)
	s.sum += now.millis
	s.count++
	if last := len(s.recent) - 1; last >= 0 && s.recent[last].second == now.second {
		s.recent[last].millis = max(s.recent[last].millis, now.millis)
	} else {
		s.recent = latest(append(s.recent, now), keptSpikes)
	}
}

func (h *diagnostics) latencyLatest(s *engine.Session, _ [][]byte) error {
	s.Reply.Array(len(h.spikes))
	for _, event := range slices.Sorted(maps.Keys(h.spikes)) {
		all := h.spikes[event]
		last := all.recent[len(all.recent)-1]
		s.Reply.Array(4) // as in Redis 7.2: libraries refuse Valkey's two more
		writeNumber(&s.Reply, event, last.second)
		s.Reply.Int(last.millis)
		s.Reply.Int(all.worst)
	}
	return nil
}

func (h *diagnostics) latencyHistory(s *engine.Session, args [][]byte) error {
	var recent []spike
	if all := h.spikes[string(args[2])]; all != nil {
		recent = all.recent
	}
	s.Reply.Array(len(recent))
	for _, one := range recent {
		s.Reply.Array(2)
		s.Reply.Int(one.second)
		s.Reply.Int(one.millis)
	}
	return nil
}

func (h *diagnostics) latencyGraph(s *engine.Session, args [][]byte) error {
	const width = 60
	all := h.spikes[string(args[2])]
	if all == nil {
		return engine.Errorf("ERR No samples available for event '%.128s'", args[2])
	}
	graph := fmt.Appendf(nil, "%s - all time high %d ms\n", args[2], all.worst)
	for _, one := range all.recent {
		bar := strings.Repeat("#", int(max(one.millis*width/all.worst, 1)))
		graph = fmt.Appendf(graph, "%6d s ago %6d ms %s\n", h.clients.Now.Unix()-one.second, one.millis, bar)
	}
	s.Reply.Text(string(graph))
	return nil
}

func (h *diagnostics) latencyDoctor(s *engine.Session, _ [][]byte) error {
	var report []byte
	for _, event := range slices.Sorted(maps.Keys(h.spikes)) {
		all := h.spikes[event]
		report = fmt.Appendf(report, "%s: %d spikes, of %d ms on average and %d ms at worst. ", event, all.count, all.sum/all.count, all.worst)
		report = append(report, choose(event == "command", "SLOWLOG GET names the commands; look for those that walk a big value.\n",
			"These commands do little work, so look for huge arguments, a busy processor or swapping.\n")...)
	}
	switch {
	case report != nil:
		s.Reply.Text(string(report))
	case h.config.LatencyThreshold == 0:
		s.Reply.Text("Latency monitoring is disabled. Enable it with CONFIG SET latency-monitor-threshold MILLISECONDS.\n")
	default:
		s.Reply.Text("No command has reached latency-monitor-threshold.\n")
	}
	return nil
}

func (h *diagnostics) latencyReset(s *engine.Session, args [][]byte) error {
	before, events := len(h.spikes), texts(args[2:])
	maps.DeleteFunc(h.spikes, func(event string, _ *spikes) bool { return events == nil || slices.Contains(events, event) })
	s.Reply.Count(before - len(h.spikes))
	return nil
}

func (h *diagnostics) latencyHistogram(s *engine.Session, args [][]byte) error {
	w := &s.Reply
	commands := slices.DeleteFunc(h.engine.CommandStats(), func(c engine.CommandStats) bool {
		parent, _, _ := strings.Cut(c.Name, "|")
		named := func(arg []byte) bool { return engine.Is(arg, c.Name) || engine.Is(arg, parent) }
		return c.Calls == 0 || len(args) > 2 && !slices.ContainsFunc(args[2:], named)
	})
	w.Map(len(commands))
	for _, c := range commands {
		var steps [][2]int64
		for limit, counted := 1024*time.Nanosecond, int64(0); counted < c.Calls; limit *= 2 {
			if below := c.Latency.Below(limit); below > counted {
				steps, counted = append(steps, [2]int64{limit.Microseconds(), below}), below
			}
		}
		w.String(c.Name)
		w.Map(2)
		writeNumber(w, "calls", c.Calls)
		w.String("histogram_usec")
		w.Map(len(steps))
		for _, step := range steps {
			w.Int(step[0])
			w.Int(step[1])
		}
	}
	return nil
}
