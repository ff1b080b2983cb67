package commands_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// BenchmarkComputing has the commands that spend their time on computing, rather than on finding a key.
func BenchmarkComputing(b *testing.B) {
	s, random := enginetest.Standalone(b), rand.New(rand.NewPCG(1, 2))
	do := func(words ...any) { s.Client().Do(strings.Fields(fmt.Sprintln(words...))...) }
	for i := range 20_000 {
		do("GEOADD places", 13+random.Float64()/2, 52+random.Float64()/2, i)
		do("PFADD dense", i)
	}
	for i := range 400 {
		do("SET", fmt.Sprint("w", i), random.Float64())
		do("SADD ids", i)
		do("RPUSH numbers", random.IntN(400))
		do("PFADD sparse", i)
		do("APPEND", fmt.Sprint("text", i%2), random.IntN(100))
	}
	do("SETBIT bits 8000000 1")
	const near = " places FROMLONLAT 13.25 52.25 BYRADIUS "
	for _, commands := range []string{
		"INCRBYFLOAT sum 0.1", "BITCOUNT bits", "BITPOS bits 1", "BITOP OR out bits bits bits", "LCS text0 text1",
		"PFCOUNT dense dense dense", "PFCOUNT sparse sparse", "PFMERGE union dense", "PFADD sparse 7",
		"GEOSEARCH" + near + "2 km ASC COUNT 20 WITHDIST", "GEOSEARCHSTORE out" + near + "1 km",
		"SORT ids DESC LIMIT 0 20", "SORT numbers STORE out", "SORT numbers BY w* LIMIT 0 20 GET w*",
		"LPOS numbers none", "LINDEX numbers 200", "LMOVE numbers numbers RIGHT LEFT", "KEYS w*77*", "SCAN 0 MATCH w*7 COUNT 200",
	} {
		b.Run(commands, func(b *testing.B) {
			b.ReportAllocs()
			for l := newLoop(s, commands); b.Loop(); {
				l.run(0)
			}
		})
	}
	if s.Stats.Errors > 0 {
		b.Errorf("%d errors", s.Stats.Errors)
	}
}
