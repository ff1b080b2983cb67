package commands_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// BenchmarkCollections runs commands on many hashes, sets and sorted sets of one shape. In a command, a# and b#
// are two of them, which share about half of their members.
func BenchmarkCollections(b *testing.B) {
	const keys = 500
	member := func(n int) []string { return []string{fmt.Sprint("u", n)} }
	integer := func(n int) []string { return []string{strconv.Itoa(n)} }
	scored := func(n int) []string { return []string{fmt.Sprint(float64(n*37%1000) * 1.5), fmt.Sprint("u", n)} }
	field := func(n int) []string { return []string{fmt.Sprint("field", n), strconv.Itoa(n * 1001)} }
	setCommands := []string{"SINTER a# b#", "SUNION a# b#", "SDIFFSTORE c a# b#", "SMEMBERS a#", "SISMEMBER a# u70", "COPY a# c REPLACE"}
	zsetCommands := []string{"ZUNIONSTORE c 2 a# b#", "ZINTER 2 a# b#", "ZRANGE a# 0 99 WITHSCORES", "ZINCRBY a# 1 u70",
		"ZADD a# 700 u1 100 u2 900 u3; ZADD a# 50 u1 1200 u2 400 u3", "COPY a# c REPLACE"}
	hashCommands := []string{"HGETALL a#", "HMGET a# field1 field7 field12 field18 nosuch", "HINCRBY a# visits 1", "HSET a# field1 1 field2 2 field3 3"}
	for _, shape := range []struct {
		name, add string
		size      int
		words     func(n int) []string
		commands  []string
	}{
		{"set", "SADD", 500, member, setCommands},
		{"packed set", "SADD", 60, member, setCommands},
		{"integers", "SADD", 400, integer, setCommands},
		{"zset", "ZADD", 300, scored, zsetCommands},
		{"packed zset", "ZADD", 100, scored, zsetCommands},
		{"packed hash", "HSET", 20, field, hashCommands},
	} {
		b.Run(shape.name, func(b *testing.B) {
			s := enginetest.Standalone(b)
			c := s.Client()
			for i := range 2 * keys {
				args := []string{shape.add, fmt.Sprint("ab"[i%2:][:1], 100_000_000+i/2)}
				for _, n := range rand.Perm(2 * shape.size)[:shape.size] {
					args = append(args, shape.words(n)...)
				}
				c.Do(args...)
			}
			for _, command := range shape.commands {
				b.Run(command, func(b *testing.B) {
					for l := newLoop(s, command); b.Loop(); {
						l.run(rand.IntN(keys))
					}
				})
			}
			if s.Stats.Errors > 0 {
				b.Errorf("%d errors", s.Stats.Errors)
			}
		})
	}
}
