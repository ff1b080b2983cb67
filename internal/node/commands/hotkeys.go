package commands

import (
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	maxTrackedCount   = 64
	maxTrackedSeconds = 1_000_000
	trackedSets       = 128 // of each metric's table
)

// A tracking is a session of HOTKEYS. It has tables of its own, beside the one that the engine always keeps.
type tracking struct {
	byTime, byBytes *engine.HotKeys // nil for a metric that was not asked for
	count, ratio    int64
	limit           time.Duration // 0 for none
	slots           slots.Set
	selects         bool // SLOTS was given

	active                 bool
	began, ended           moment
	all, selected, sampled engine.Traffic
}

// A moment has what the process had used by some time.
type moment struct {
	at           time.Time
	user, system time.Duration
	bytes        int64
}

func (h *diagnostics) moment() moment {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only for a wrong argument
	return moment{time.Now(), time.Duration(usage.Utime.Nano()), time.Duration(usage.Stime.Nano()), h.clients.Stats.BytesIn + h.clients.Stats.BytesOut}
}

func (h *diagnostics) hotkeysCommand() engine.HostCommand {
	const flags = engine.Admin | engine.NoScript
	return engine.HostCommand{Name: "hotkeys", Arity: -2, Summary: "Finds the keys that take the most time or bytes.", Subcommands: []engine.HostCommand{
		{Name: "start", Arity: -2, Flags: flags, Tips: engine.SpecialRequest, Run: h.hotkeysStart,
			Syntax:  "METRICS count [CPU] [NET] [COUNT keys] [DURATION seconds] [SAMPLE ratio] [SLOTS count slot [slot ...]]",
			Summary: "Begins a session, during which every command is timed."},
		{Name: "stop", Arity: 2, Flags: flags, Tips: engine.SpecialRequest, Run: h.hotkeysStop, Summary: "Ends the session, and keeps its results."},
		{Name: "get", Arity: 2, Flags: flags, Tips: engine.SpecialRequest | engine.SpecialResponse, Run: h.hotkeysGet,
			Summary: "Returns the results of the running or the last session."},
		{Name: "reset", Arity: 2, Flags: flags, Tips: engine.SpecialRequest, Run: h.hotkeysReset, Summary: "Forgets the last session."},
	}}
}

// isTracking ends a session whose time is up, and reports whether one is running.
func (h *diagnostics) isTracking() bool {
	t := h.tracking
	if t != nil && t.active && t.limit > 0 && h.clients.Now.Sub(t.began.at) >= t.limit {
		h.stopTracking()
		t.ended.at = t.began.at.Add(t.limit)
	}
	return t != nil && t.active
}

func (h *diagnostics) stopTracking() {
	h.tracking.active, h.tracking.ended = false, h.moment()
	h.observe()
}

// track divides a command's cost among its keys.
func (h *diagnostics) track(keys []engine.Key, cost engine.Traffic) {
	if !h.isTracking() {
		return
	}
	t := h.tracking
	t.all.Add(cost, 1)
	if len(keys) == 0 || t.selects && !t.slots.Has(keys[0].Slot) {
		return
	}
	t.selected.Add(cost, 1)
	if rand.Int64N(t.ratio) != 0 {
		return
	}
	t.sampled.Add(cost, 1)
	for i := range keys {
		if t.byTime != nil {
			t.byTime.Add(&keys[i], engine.Traffic{}, int64(cost.Time)/int64(len(keys)))
		}
		if t.byBytes != nil {
			t.byBytes.Add(&keys[i], engine.Traffic{}, (cost.In+cost.Out)/int64(len(keys)))
		}
	}
}

// HOTKEYS START METRICS count [CPU] [NET] [COUNT keys] [DURATION seconds] [SAMPLE ratio] [SLOTS count slot [slot ...]]
func (h *diagnostics) hotkeysStart(s *engine.Session, args [][]byte) error {
	if h.isTracking() {
		return engine.Error("ERR hotkey tracking session already in progress")
	}
	if len(args) < 4 || !engine.Is(args[2], "metrics") {
		return engine.Error("ERR METRICS parameter is required")
	}
	own, _ := h.cluster.Membership()
	t := &tracking{count: 10, ratio: 1, active: true, slots: choose(own.Sharded, own.shown(), slots.Full())}
	options, err := t.parseMetrics(args[3:])
	for err == nil && len(options) > 0 {
		options, err = t.parseOption(options, own.Sharded)
	}
	if err != nil {
		return err
	}
	t.began = h.moment()
	h.tracking = t
	h.observe()
	s.Reply.OK()
	return nil
}

// parseCounted splits off a list that follows its length.
func parseCounted(args [][]byte, what string, most int64) (list, rest [][]byte, err error) {
	count, err := parseBetween(args[0], what+" count", most)
	if err == nil && count >= int64(len(args)) {
		err = engine.Errorf("ERR %s count does not match the number of arguments", what)
	}
	if err != nil {
		return nil, nil, err
	}
	return args[1 : 1+count], args[1+count:], nil
}

func parseBetween(arg []byte, what string, most int64) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < 1 || n > most {
		return 0, engine.Errorf("ERR %s must be between 1 and %d", what, most)
	}
	return n, nil
}

func (t *tracking) parseMetrics(args [][]byte) (rest [][]byte, err error) {
	metrics, rest, err := parseCounted(args, "METRICS", 2)
	for _, metric := range metrics {
		switch {
		case engine.Is(metric, "cpu") && t.byTime == nil:
			t.byTime = engine.NewHotKeys(trackedSets)
		case engine.Is(metric, "net") && t.byBytes == nil:
			t.byBytes = engine.NewHotKeys(trackedSets)
		default:
			return nil, engine.Error("ERR METRICS must be CPU, NET or both, each once")
		}
	}
	return rest, err
}

func (t *tracking) parseOption(args [][]byte, sharded bool) (rest [][]byte, err error) {
	switch name := args[0]; {
	case len(args) < 2:
		return nil, engine.ErrSyntax
	case engine.Is(name, "count"):
		t.count, err = parseBetween(args[1], "COUNT", maxTrackedCount)
	case engine.Is(name, "duration"):
		var seconds int64
		seconds, err = parseBetween(args[1], "DURATION", maxTrackedSeconds)
		t.limit = time.Duration(seconds) * time.Second
	case engine.Is(name, "sample"):
		t.ratio, err = parseBetween(args[1], "SAMPLE ratio", 1<<31-1)
	case engine.Is(name, "slots") && !sharded:
		err = engine.Error("ERR SLOTS parameter cannot be used in non-cluster mode")
	case engine.Is(name, "slots") && !t.selects:
		return t.parseSlots(args[1:])
	default:
		err = engine.ErrSyntax
	}
	return args[2:], err
}

// parseSlots narrows the session's slots, which until then are all that the node has.
func (t *tracking) parseSlots(args [][]byte) (rest [][]byte, err error) {
	list, rest, err := parseCounted(args, "SLOTS", slots.Count)
	var chosen slots.Set
	for _, arg := range list {
		switch slot, err := parseSlot(arg); {
		case err != nil:
			return nil, err
		case !t.slots.Has(slot):
			return nil, engine.Errorf("ERR slot %d not handled by this node", slot)
		case chosen.Has(slot):
			return nil, engine.Error("ERR duplicate slot number")
		default:
			chosen.Add(slot)
		}
	}
	t.slots, t.selects = chosen, true
	return rest, err
}

func (h *diagnostics) hotkeysStop(s *engine.Session, _ [][]byte) error {
	if !h.isTracking() {
		s.Reply.Null()
		return nil
	}
	h.stopTracking()
	s.Reply.OK()
	return nil
}

func (h *diagnostics) hotkeysReset(s *engine.Session, _ [][]byte) error {
	if h.isTracking() {
		return engine.Error("ERR hotkey tracking session in progress, stop tracking first")
	}
	h.tracking = nil
	s.Reply.OK()
	return nil
}

func (h *diagnostics) hotkeysGet(s *engine.Session, _ [][]byte) error {
	t := h.tracking
	if t == nil {
		s.Reply.Null()
		return nil
	}
	if h.isTracking() {
		t.ended = h.moment()
	}
	w, fields := resp.Writer{RESP3: s.Reply.RESP3}, 0
	field := func(name string) {
		w.String(name)
		fields++
	}
	number := func(shown bool, name string, value int64) {
		if shown {
			field(name)
			w.Int(value)
		}
	}
	ranking := func(name string, table *engine.HotKeys, unit int64) {
		if table == nil {
			return
		}
		keys := slices.DeleteFunc(table.All(), func(key engine.HotKey) bool { return !mayKnow(clients.Of(s).User, key.Key) })
		keys = keys[:min(len(keys), int(t.count))]
		field(name)
		w.Array(2 * len(keys))
		for _, key := range keys {
			w.Bulk(key.Name)
			w.Int(key.Weight / unit)
		}
	}
	number(true, "tracking-active", choose[int64](t.active, 1, 0))
	number(true, "sample-ratio", t.ratio)
	field("selected-slots")
	writeRanges(&w, t.slots.Ranges())
	number(t.selects && t.ratio > 1, "sampled-commands-selected-slots-us", t.sampled.Time.Microseconds())
	number(t.selects, "all-commands-selected-slots-us", t.selected.Time.Microseconds())
	number(true, "all-commands-all-slots-us", t.all.Time.Microseconds())
	number(t.selects && t.ratio > 1, "net-bytes-sampled-commands-selected-slots", t.sampled.In+t.sampled.Out)
	number(t.selects, "net-bytes-all-commands-selected-slots", t.selected.In+t.selected.Out)
	number(true, "net-bytes-all-commands-all-slots", t.all.In+t.all.Out)
	number(true, "collection-start-time-unix-ms", t.began.at.UnixMilli())
	number(true, "collection-duration-ms", t.ended.at.Sub(t.began.at).Milliseconds())
	number(t.byTime != nil, "total-cpu-time-user-ms", (t.ended.user - t.began.user).Milliseconds())
	number(t.byTime != nil, "total-cpu-time-sys-ms", (t.ended.system - t.began.system).Milliseconds())
	number(t.byBytes != nil, "total-net-bytes", max(t.ended.bytes-t.began.bytes, 0)) // CONFIG RESETSTAT may have come between
	ranking("by-cpu-time-us", t.byTime, int64(time.Microsecond))
	ranking("by-net-bytes", t.byBytes, 1)
	s.Reply.Array(1)
	s.Reply.Map(fields)
	s.Reply.Raw(w.Buf)
	return nil
}

// writeRanges writes each range as its first and last slot, or as its only one.
func writeRanges(w *resp.Writer, ranges []slots.Range) {
	w.Array(len(ranges))
	for _, r := range ranges {
		bounds := slices.Compact([]slots.Slot{r.First, r.Last})
		w.Array(len(bounds))
		for _, slot := range bounds {
			w.Int(int64(slot))
		}
	}
}
