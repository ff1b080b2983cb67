package commands

import (
	"cmp"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

type slotMetric struct {
	name string
	of   func(*engine.SlotLoad) int64
}

// slotMetrics are in the order of the reply. Valkey has all but the second, which is Redis's.
var slotMetrics = []slotMetric{
	{"key-count", func(l *engine.SlotLoad) int64 { return l.Keys }},
	{"memory-bytes", func(l *engine.SlotLoad) int64 { return l.Memory }},
	{"cpu-usec", func(l *engine.SlotLoad) int64 { return l.Recent.Time.Microseconds() }},
	{"network-bytes-in", func(l *engine.SlotLoad) int64 { return l.Recent.In }},
	{"network-bytes-out", func(l *engine.SlotLoad) int64 { return l.Recent.Out }},
}

// CLUSTER SLOT-STATS SLOTSRANGE first last | ORDERBY metric [LIMIT count] [ASC|DESC]
func (v view) slotStats(args [][]byte) (err error) {
	var loads []engine.SlotLoad
	switch {
	case engine.Is(args[0], "slotsrange") && len(args) == 3:
		loads, err = v.slotsInRange(args[1], args[2])
	case engine.Is(args[0], "orderby"):
		loads, err = v.slotsInOrder(args[1], args[2:])
	default:
		err = errSubcommandSyntax([][]byte{[]byte("cluster"), []byte("slot-stats")})
	}
	if err != nil {
		return err
	}
	v.engine.Reveal(v.client.Session)
	v.w.Array(len(loads))
	for i := range loads {
		v.w.Array(2)
		v.w.Int(int64(loads[i].Slot))
		v.w.Map(len(slotMetrics))
		for _, metric := range slotMetrics {
			writeNumber(v.w, metric.name, metric.of(&loads[i]))
		}
	}
	return nil
}

// shown returns the slots whose contents the node lets clients see.
func (m Membership) shown() (set slots.Set) {
	if m.Shard != nil && !m.Loading {
		set = m.Shard.Slots
	}
	return set
}

func parseSlot(arg []byte) (slots.Slot, error) {
	slot, ok := resp.ParseInt(arg)
	if !ok || slot < 0 || slot >= slots.Count {
		return 0, engine.Error("ERR Invalid or out of range slot")
	}
	return slots.Slot(slot), nil
}

func (v view) slotsInRange(from, to []byte) ([]engine.SlotLoad, error) {
	first, firstErr := parseSlot(from)
	last, lastErr := parseSlot(to)
	if err := cmp.Or(firstErr, lastErr); err != nil {
		return nil, err
	}
	if first > last {
		return nil, engine.Errorf("ERR Start slot number %d is greater than end slot number %d", first, last)
	}
	return slices.Collect(v.engine.SlotLoads(v.own.shown().Intersect(slots.Span(first, last)))), nil
}

func (v view) slotsInOrder(name []byte, options [][]byte) ([]engine.SlotLoad, error) {
	at := slices.IndexFunc(slotMetrics, func(metric slotMetric) bool { return engine.Is(name, metric.name) })
	if at < 0 {
		return nil, engine.Error("ERR Unrecognized sort metric for ORDERBY.")
	}
	limit, sign, limits, orders := int64(slots.Count), int64(-1), 0, 0
	for ; len(options) > 0; options = options[1:] {
		switch {
		case engine.Is(options[0], "limit") && len(options) > 1:
			var ok bool
			options = options[1:]
			limit, ok = resp.ParseInt(options[0])
			if !ok || limit < 1 || limit > slots.Count {
				return nil, engine.Errorf("ERR Limit has to lie in between 1 and %d (maximum number of slots).", slots.Count)
			}
			limits++
		case engine.Is(options[0], "asc"):
			sign = 1
			orders++
		case engine.Is(options[0], "desc"):
			orders++
		default:
			return nil, engine.ErrSyntax
		}
		if limits > 1 || orders > 1 {
			return nil, engine.Error("ERR Multiple filters of the same type are disallowed.")
		}
	}

	// Only the ranks are sorted, which is several times quicker.
	type rank struct {
		value int64
		index int
	}
	shown := v.own.shown()
	loads := slices.AppendSeq(make([]engine.SlotLoad, 0, shown.Len()), v.engine.SlotLoads(shown))
	ranks := make([]rank, len(loads))
	for i := range loads {
		ranks[i] = rank{sign * slotMetrics[at].of(&loads[i]), i}
	}
	slices.SortFunc(ranks, func(a, b rank) int { return cmp.Or(cmp.Compare(a.value, b.value), a.index-b.index) })
	var first []engine.SlotLoad
	for _, r := range ranks[:min(int(limit), len(ranks))] {
		first = append(first, loads[r.index])
	}
	return first, nil
}
