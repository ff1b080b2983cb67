package engine

import (
	"cmp"
	"slices"
)

// hotWays keys share a set. Their hashes and ranks are two cache lines.
const hotWays = 8

// HotKeys follows the keys with the most weight, in fixed memory. It is Metwally's Space-Saving, for each of some
// sets among which keys are divided by their hash. A new key takes the place of its set's lowest, and inherits its rank.
// So a key with more than an eighth of its set's weight is never lost. What is reported of a key is only its own.
type HotKeys struct {
	sets    []hotSet
	keys    []HotKey
	serials uint64
}

type hotSet struct {
	hashes [hotWays]uint64
	ranks  [hotWays]int64
}

// A HotKey has a key's traffic and weight since the table began to follow it. Each such beginning has another Serial.
type HotKey struct {
	Key
	Traffic
	Weight int64
	Serial uint64
}

// NewHotKeys returns a table with so many sets, of eight keys each.
func NewHotKeys(sets int) *HotKeys {
	return &HotKeys{sets: make([]hotSet, sets), keys: make([]HotKey, sets*hotWays)}
}

// Add charges a key. It keeps none of its bytes.
func (h *HotKeys) Add(key *Key, cost Traffic, weight int64) {
	index := int(key.hash >> 32 * uint64(len(h.sets)) >> 32)
	set := &h.sets[index]
	way := slices.Index(set.hashes[:], key.hash)
	if way < 0 {
		way = slices.Index(set.ranks[:], slices.Min(set.ranks[:]))
		set.hashes[way] = key.hash
		newcomer := &h.keys[index*hotWays+way]
		newcomer.keep(key)
		newcomer.Weight = 0
		h.restart(newcomer)
	}
	set.ranks[way] += weight
	followed := &h.keys[index*hotWays+way]
	followed.Weight += weight
	followed.Add(cost, 1)
}

func (h *HotKeys) restart(key *HotKey) {
	h.serials++
	key.Serial, key.Traffic = h.serials, Traffic{}
}

// fade halves all weights so many times, so that keys which were hot long ago give way.
func (h *HotKeys) fade(halvings uint) {
	for i := range h.keys {
		h.keys[i].Weight >>= halvings
		h.sets[i/hotWays].ranks[i%hotWays] >>= halvings
	}
}

func (h *HotKeys) ranked() (keys []*HotKey) {
	for i := range h.keys {
		if h.keys[i].Serial != 0 {
			keys = append(keys, &h.keys[i])
		}
	}
	slices.SortFunc(keys, func(a, b *HotKey) int { return cmp.Compare(b.Weight, a.Weight) })
	return keys
}

// All returns the keys, the heaviest first. Their names are valid until the next Add.
func (h *HotKeys) All() (keys []HotKey) {
	for _, key := range h.ranked() {
		keys = append(keys, *key)
	}
	return keys
}

// restartAllBut returns so many of the heaviest keys, and sets the traffic of the others to zero.
func (h *HotKeys) restartAllBut(count int) (keys []HotKey) {
	for i, key := range h.ranked() {
		if i < count {
			keys = append(keys, *key)
		} else {
			h.restart(key)
		}
	}
	return keys
}
