package commands_test

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// A restoreGenerator makes values that no other command could: it alters the payloads of some, and
// restores them under keys that the commands of their families then work on.
type restoreGenerator struct{ samples []restoreSample }

type restoreSample struct {
	family  family
	payload string // without its footer
}

// A counter this large is stored in eight bytes, and so can be altered to any other.
const wideCounter = 1 << 40

func newRestoreGenerator(t testing.TB, all []family) *restoreGenerator {
	makers := map[string]string{
		"stream": "XADD k 1-1 f 1,XADD k 2-1 f v,XADD k 3-1 g v,XDEL k 2-1,XSETID k 4 ENTRIESADDED 1099511627776," +
			"XGROUP CREATE k g 0 ENTRIESREAD 1099511627776,XCLAIM k g ann 0 1-1 FORCE TIME 1099511627776 RETRYCOUNT 1099511627776",
		"bloom": "BF.INSERT k CAPACITY 2 ITEMS 1 2 3", "cuckoo": "CF.INSERT k CAPACITY 4 ITEMS 0 2 4 m1 m3",
		"zset": "ZADD k 1.5 a inf b", "hash": "HSET k a 1 b 2", "set": "SADD k 1 2", "list": "RPUSH k a b", "hll": "PFADD k a b c",
	}
	c, g := enginetest.Standalone(t).Client(), new(restoreGenerator)
	for _, f := range all {
		if makers[f.name] == "" {
			continue
		}
		c.Do("DEL", "k")
		for command := range strings.SplitSeq(makers[f.name], ",") {
			c.Do(strings.Fields(command)...)
		}
		g.samples = append(g.samples, restoreSample{f, unsealed(c.Do("DUMP", "k").Text)})
	}
	return g
}

func (r *restoreGenerator) generate(g *generator) {
	sample := r.samples[g.IntN(len(r.samples))]
	payload := []byte(sample.payload)
	extreme := g.pick(uint64(0), uint64(1), uint64(1<<62), uint64(math.MaxInt64), uint64(1<<63), uint64(math.MaxUint64)).(uint64)
	at := g.IntN(len(payload))
	wide := strings.Index(sample.payload[at:], string(binary.BigEndian.AppendUint64(nil, wideCounter)))
	switch {
	case g.oneIn(4):
		payload[at] = byte(g.Uint32())
	case wide >= 0:
		binary.BigEndian.PutUint64(payload[at+wide:], extreme)
	default:
		copy(payload[at:], binary.LittleEndian.AppendUint64(nil, extreme))
	}
	g.addIntact("RESTORE", "{a}"+sample.family.name+"0", g.pick(0, 0, g.counter()), sealed(string(payload)), "REPLACE", g.maybe("ABSTTL"))
	for range g.IntN(12) {
		sample.family.generate(g)
	}
}
