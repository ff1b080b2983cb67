package console

import (
	"context"
	"math"
	"strings"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// binSlots is how many neighbouring slots make one cell of the heat map.
	binSlots = 64
	bins     = slots.Count / binSlots
	// maxHotSlots bounds the list of the hottest slots.
	maxHotSlots = 10
)

// measures are what the heat map can show, for one second: commands, microseconds of CPU time, and bytes.
var measures = map[string]func(admin.Rates) float64{
	"commands": func(r admin.Rates) float64 { return r.Commands },
	"cpu":      func(r admin.Rates) float64 { return r.CPU * 1e6 },
	"bytes":    func(r admin.Rates) float64 { return r.BytesIn + r.BytesOut },
}

// A heatRow is one measure of all slots, from one sample to the next.
type heatRow struct {
	stamp
	Since   int64         `json:"since"`
	Values  [bins]float32 `json:"values"`
	Hottest [bins]uint8   `json:"hottest"` // which slot of each bin
}

func heatOf(load *admin.Load, measure func(admin.Rates) float64) heatRow {
	row := heatRow{stamp: stamp{load.At.UnixMilli()}}
	row.Since = row.At - int64(load.Seconds*1000)
	for bin := range bins {
		var sum, most float64
		for i, slot := range load.Slots[bin*binSlots:][:binSlots] {
			value := measure(slot.Rates)
			sum += value
			if value > most {
				most = value
				row.Hottest[bin] = uint8(i)
			}
		}
		row.Values[bin] = float32(math.Ceil(sum))
	}
	return row
}

// A loadView is the latest sample of the load.
type loadView struct {
	Seconds   float64           `json:"seconds"` // that it covers; 0 until there have been two samples
	Shards    []admin.ShardLoad `json:"shards,omitempty"`
	HotSlots  []admin.SlotLoad  `json:"hotSlots,omitempty"`
	HotKeys   []keyView         `json:"hotKeys,omitempty"`
	BigKeys   []keyView         `json:"bigKeys,omitempty"`
	Slow      []slowView        `json:"slow,omitempty"`
	Searching bool              `json:"searching"`
	Silent    int               `json:"silent"`  // nodes whose figures are missing
	Problem   string            `json:"problem"` // of the first of those
}

type keyView struct {
	Name  string           `json:"name"`
	DB    int              `json:"db"`
	Slot  slots.Slot       `json:"slot"`
	Shard topology.ShardID `json:"shard"`
	admin.Usage
	Type string `json:"type"`
}

type slowView struct {
	At      int64  `json:"at"`
	Micros  int64  `json:"micros"`
	Command string `json:"command"`
	Node    string `json:"node"`
	Client  string `json:"client"`
}

func (s *sampler) followLoad(ctx context.Context) {
	nodes := s.client().NewLoadSampler()
	defer nodes.Close()
	var before *admin.Load
	repeat(ctx, loadEvery, func(ctx context.Context) {
		status := s.latestStatus()
		load := nodes.Sample(ctx, status)
		s.recordLoad(load.Steadied(before, status))
		before = load
	})
}

func (s *sampler) recordLoad(load *admin.Load) {
	view := viewLoad(load)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load = view
	if load.Seconds == 0 {
		return
	}
	for name, measure := range measures {
		s.heat[name] = s.heat[name].with(heatOf(load, measure))
	}
}

func viewLoad(load *admin.Load) loadView {
	view := loadView{
		Seconds: load.Seconds, Shards: load.Shards, HotSlots: load.HotSlots(maxHotSlots), Searching: load.Searching, Silent: len(load.Silent),
		HotKeys: each(load.HotKeys, func(k admin.HotKey) keyView { return viewKey(k.Key, admin.Usage{Rates: k.Rates, Share: k.Share}, "") }),
		BigKeys: each(load.BigKeys, func(k admin.BigKey) keyView { return viewKey(k.Key, admin.Usage{Memory: k.Memory}, k.Type) }),
		Slow:    each(load.Slow, viewSlow),
	}
	if len(load.Silent) > 0 {
		view.Problem = legible(load.Silent[0].Node + ": " + string(load.Silent[0].Why))
	}
	return view
}

func viewKey(key admin.Key, usage admin.Usage, kind string) keyView {
	return keyView{shown(key.Name, maxName, key.Omitted), key.DB, key.Slot, key.Shard, usage, kind}
}

func viewSlow(c admin.SlowCommand) slowView {
	words := each(c.Args, func(arg admin.Text) string {
		if arg == "" || strings.ContainsAny(string(arg), ` "'\`) || arg.String() != string(arg) {
			return arg.Quoted()
		}
		return string(arg)
	})
	client := shown(admin.Text(strings.TrimSpace(string(c.Client+" "+c.ClientName))), maxName, 0)
	return slowView{c.At.UnixMilli(), c.Microseconds, legible(strings.Join(words, " ")), legible(c.Node), client}
}

func (s *sampler) latestLoad() loadView {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load
}

func (s *sampler) heatAfter(measure string, millis int64) []heatRow {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]heatRow{}, s.heat[measure].after(millis)...)
}
