package admin

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestTextIsPrintableAndComesBackFromJSON(t *testing.T) {
	for raw, want := range map[Text]string{
		"user:1 é\"": `user:1 é"`, "\xff\x00\n\x1b[2J": `\xff\x00\x0a\x1b[2J`, `\xff`: `\\xff`, "\u202e\u0085\ufffd": `\xe2\x80\xae\xc2\x85\xef\xbf\xbd`,
	} {
		var back Text
		encoded, _ := json.Marshal(raw)
		if err := json.Unmarshal(encoded, &back); err != nil || back != raw || raw.String() != want {
			t.Errorf("%q is shown as %s, and comes back as %q: %v", string(raw), raw, string(back), err)
		}
	}
}

// countsAt returns a report in which slot 7, and a key of it with some serial, have had so many commands.
func countsAt(start int64, age time.Duration, serial uint64, commands int64) nodeCounts {
	traffic := topology.Traffic{Commands: commands}
	key := topology.HotKey{KeyName: topology.KeyName{Slot: 7}, Serial: serial, Traffic: traffic}
	return nodeCounts{topology.LoadReport{Start: start, Age: age, HotKeys: []topology.HotKey{key}}, []topology.SlotRecord{{Slot: 7, Traffic: traffic}}}
}

func TestRatesHoldAcrossRestartsAndGaps(t *testing.T) {
	before := countsAt(1, time.Hour, 1, 5000)
	for name, c := range map[string]struct {
		before, now nodeCounts
		want        float64
	}{
		"steady":          {before, countsAt(1, time.Hour+2*time.Second, 1, 5200), 100},
		"after a silence": {before, countsAt(1, time.Hour+20*time.Second, 1, 7000), 100},
		"restarted":       {before, countsAt(2, time.Second, 1, 200), 100},
		"just started":    {nodeCounts{}, countsAt(2, time.Second, 1, 200), 100},
		"first seen":      {nodeCounts{}, before, 0},
	} {
		load, hot := &Load{Seconds: 2, Slots: make([]SlotLoad, slots.Count)}, map[Key]Rates{}
		(&sampledNode{before: c.before, now: c.now}).addRates(load, hot)
		if slot, key := load.Slots[7].Commands, hot[Key{Slot: 7}].Commands; slot != c.want || key != c.want {
			t.Errorf("%s: the slot has %v commands a second, and the key %v", name, slot, key)
		}
	}
}

func TestANodeThatAnswersOnlyOnceIsSaidToBeMissing(t *testing.T) {
	sentinel, _ := admintest.StartReachable(t, 2, 1)
	status, sampler := StatusOf(&sentinel.Status), new(Client).NewLoadSampler()
	defer sampler.Close()
	late := &status.View.Map.Nodes[0]
	for i, want := range []int{1, 1, 0} {
		late.Down = i == 0
		if silent := sampler.Sample(t.Context(), status).Silent; len(silent) != want || want > 0 && silent[0].Node != late.Addr {
			t.Errorf("sample %d lacks %v", i, silent)
		}
	}
}

// partsOf returns the loads of a window's parts, for two shards with half of the slots each.
func partsOf(fill func(part int, all []SlotLoad)) (loads []*Load) {
	for part := range loadParts {
		load := &Load{Slots: make([]SlotLoad, slots.Count)}
		for slot := range load.Slots {
			load.Slots[slot] = SlotLoad{Slot: slots.Slot(slot), Shard: topology.ShardID(1 + slot/(slots.Count/2)), Usage: Usage{Keys: 1}}
		}
		fill(part, load.Slots)
		loads = append(loads, load)
	}
	return loads
}

func levelOf(loads []*Load) slots.Level {
	return slots.Leveling{Load: lastingWork(loads), Tolerance: loadTolerance}.Plan(slots.Divide(2))
}

// All slots of the first shard have the same load, of which each part sees a few samples. The other shard has stalls.
func TestAPlanIsNotMisledByChanceOrStalls(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	level := levelOf(partsOf(func(part int, all []SlotLoad) {
		for range 1500 {
			all[random.IntN(slots.Count/2)].Commands += 64
		}
		all[slots.Count-1-part].CPU = 1
	}))
	if len(level.Steps) != 1 || math.Abs(float64(level.Steps[0].Slots.Len())/(slots.Count/4)-1) > 0.1 {
		t.Errorf("the plan does not move half of the loaded slots: %.200v", level.Steps)
	}
}

func TestABurstOfCommandsMovesNothing(t *testing.T) {
	for _, width := range []int{1, 5000} {
		level := levelOf(partsOf(func(part int, all []SlotLoad) {
			for slot := range all {
				all[slot].Commands = 1
				if part == 2 && slot < width {
					all[slot].Commands += 100_000 / float64(width)
				}
			}
		}))
		if len(level.Steps) > 0 {
			t.Errorf("a burst in %d slots moves %d", width, level.Steps[0].Slots.Len())
		}
	}
}

// The first shard has long commands, each in another slot. The second has a third of that work, in small ones.
func TestLongCommandsCountThoughTheirSlotsDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	level := levelOf(partsOf(func(_ int, all []SlotLoad) {
		for range 150 {
			slot := &all[random.IntN(slots.Count/2)]
			slot.Commands, slot.CPU = slot.Commands+1, slot.CPU+0.004
		}
		for slot := slots.Count / 2; slot < slots.Count; slot++ {
			all[slot].Commands = 0.2 / workPerCommand / (slots.Count / 2)
		}
	}))
	if math.Abs(level.Before[0]/level.Before[1]-3) > 0.2 {
		t.Errorf("the shards seem to have %v", level.Before)
	}
}
