package commands_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// A loop runs some commands again and again, as a host would, and allocates nothing itself.
type loop struct {
	server  *enginetest.Server
	batch   []engine.Request
	numbers [][]byte // the parts of the arguments that stand for a number
}

// placeholder stands for a number in a command. It has only digits, and none of them a leading zero.
const placeholder = "100000000"

// newLoop takes commands with "; " between, in which # stands for the number that run is given.
func newLoop(s *enginetest.Server, commands string) *loop {
	l, session := &loop{server: s}, s.Client().Session
	for command := range strings.SplitSeq(commands, "; ") {
		request := engine.Request{Session: session}
		for word := range strings.FieldsSeq(command) {
			arg := []byte(strings.Replace(word, "#", placeholder, 1))
			if at := strings.IndexByte(word, '#'); at >= 0 {
				l.numbers = append(l.numbers, arg[at:at])
			}
			request.Args = append(request.Args, arg)
		}
		l.batch = append(l.batch, request)
	}
	return l
}

func (l *loop) run(n int) {
	for _, place := range l.numbers {
		strconv.AppendInt(place, int64(1e8+n), 10)
	}
	l.server.Prepare(l.batch)
	for i := range l.batch {
		l.server.Execute(&l.batch[i])
	}
	l.batch[0].Session.Reply.Rewind(0)
	l.server.Log.Take()
}

func TestCommonCommandsAllocateNothing(t *testing.T) {
	for _, size := range []int{10, 5000} {
		s := enginetest.Standalone(t)
		fill := newLoop(s, "SET k# v; RPUSH l #; HSET h # 1; SADD s #; ZADD z # m#; BF.ADD bf #; PFADD hll #; GEOADD g 1.# 2 m#")
		for i := range size {
			fill.run(i)
		}
		for _, commands := range []string{
			"GET k#", "GET missing", "SET k# value", "SET new# value; DEL new#", "SET k# value EX 100", "SET k# v NX", "INCR n",
			"MSET k# a x b; MGET k# x", "EXPIRE k# 100; TTL k#", "SETBIT b 77 1; BITCOUNT b",
			"LPUSH l x; RPOP l", "LRANGE l 0 9", "LINDEX l 3", "LMOVE l l LEFT RIGHT",
			"HSET h f v; HDEL h f", "HGET h #", "HMGET h # f", "HINCRBY h # 1",
			"HEXPIRE h 100 FIELDS 1 #", "HGETEX h EX 100 FIELDS 1 #", "HSETEX h EX 100 FIELDS 1 # 1", "HTTL h FIELDS 1 #",
			"SADD s -1; SREM s -1", "SISMEMBER s #", "SRANDMEMBER s", "SADD s -1 -2; SPOP s",
			"ZADD z 1 x; ZREM z x", "ZINCRBY z 1.5 m#", "ZSCORE z m#", "ZRANK z m#", "ZRANGE z 0 9 WITHSCORES",
			"BF.ADD bf x", "BF.EXISTS bf x", "CF.ADD cf x; CF.DEL cf x", "PFADD hll x#; PFCOUNT hll",
			"INCRBYFLOAT f 0.1", "HINCRBYFLOAT h # 1.5e-3", "BITOP XOR b b k#", "BITOP ONE out b k#", "BITPOS b 1",
			"PFMERGE both hll; PFCOUNT hll both", "RPUSH few 3 1.5 2; SORT few LIMIT 0 2; SORT few ALPHA STORE out; DEL few",
			"GEOPOS g m#", "GEOSEARCH g FROMMEMBER m# BYRADIUS 1 km COUNT 5 WITHDIST",
			"GEOADD g 1 2 m#", "GEOSEARCH g FROMMEMBER m# BYRADIUS 1 m COUNT 5 ANY",
		} {
			l, n := newLoop(s, commands), 0
			allocations := testing.AllocsPerRun(50, func() { n++; l.run(n % size) })
			if allocations > 0 || s.Stats.Errors > 0 {
				t.Errorf("%q at size %d: %v allocations, %d errors", commands, size, allocations, s.Stats.Errors)
			}
		}
	}
}

// BenchmarkScale shows how the time of a command grows from 10 thousand members to 10 million.
// Each line leaves the size as it was.
func BenchmarkScale(b *testing.B) {
	for _, structure := range []struct {
		name, fill string
		commands   []string
	}{
		{"keys", "SET k# v", []string{"GET k#", "SET k# w", "RANDOMKEY"}},
		{"list", "RPUSH k #", []string{"LPUSH k #; RPOP k", "LRANGE k -10 -1"}},
		{"hash", "HSET k f# v", []string{"HGET k f#", "HDEL k f#; HSET k f# v", "HRANDFIELD k"}},
		{"set", "SADD k m#", []string{"SISMEMBER k m#", "SREM k m#; SADD k m#", "SRANDMEMBER k"}},
		{"zset", "ZADD k # m#", []string{"ZSCORE k m#", "ZRANK k m#", "ZCOUNT k # +inf", "ZRANGE k # +inf BYSCORE LIMIT 0 10", "ZREM k m#; ZADD k # m#"}},
	} {
		for _, size := range []int{10_000, 10_000_000} {
			b.Run(fmt.Sprint(structure.name, "/", size), func(b *testing.B) {
				s := enginetest.Standalone(b)
				fill := newLoop(s, structure.fill)
				for i := range size {
					fill.run(i)
				}
				for _, commands := range structure.commands {
					b.Run(commands, func(b *testing.B) {
						for l := newLoop(s, commands); b.Loop(); {
							l.run(rand.IntN(size))
						}
					})
				}
				if s.Stats.Errors > 0 {
					b.Errorf("%d errors", s.Stats.Errors)
				}
			})
		}
	}
}
