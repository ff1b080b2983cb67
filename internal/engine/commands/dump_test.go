package commands_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/slots"
)

// redisValues are commands that make a value of each of Redis's types in each form, with about n items if it is big.
func redisValues(n int) (commands [][]string) {
	for _, line := range []string{
		"SET text hello", "SET number -70000", "SET long " + strings.Repeat("ab", 20*n), "RPUSH list a 1 b", "SADD ints 1 -5",
		"SADD set a 1", "HSET hash f v 1 2", "ZADD zset -inf a 0.1 b", "XADD stream 1-1 f v", "XADD stream 2-0 g 1",
		"XGROUP CREATE stream group $", "XCLAIM stream group ann 0 1-1 FORCE TIME 1700000000000 JUSTID",
	} {
		commands = append(commands, strings.Fields(line))
	}
	for i := range n {
		item := fmt.Sprint(strings.Repeat("m", i%90), i)
		commands = append(commands, []string{"RPUSH", "big list", item}, []string{"SADD", "big set", item},
			[]string{"HSET", "big hash", item, item}, []string{"ZADD", "big zset", fmt.Sprint(i%7, ".5"), item})
	}
	return commands
}

func withEveryValue(t testing.TB, n int) (*enginetest.Server, *enginetest.Client) {
	server := enginetest.Standalone(t)
	c := server.Client()
	for _, args := range append(redisValues(n), []string{"BF.MADD", "bloom", "a", "b"}, []string{"CF.ADD", "cuckoo", "a"}) {
		if reply := c.Do(args...); reply.Kind == '-' {
			t.Fatal(args, reply)
		}
	}
	return server, c
}

func TestEveryValueComesBackFromItsDump(t *testing.T) {
	source, from := withEveryValue(t, 3000)
	rig := enginetest.NewRig(t)
	rig.BeginSnapshots()
	for _, key := range from.Do("KEYS", "*").Items {
		from.Do("EXPIRE", key.Text, "1000") // which is no part of a payload
		rig.Send("", "RESTORE", "other", "0", from.Do("DUMP", key.Text).Text)
		rig.Send("", "RENAME", "other", key.Text)
		rig.Client("").Expect("OK", "OK")
		from.Do("PERSIST", key.Text)
	}
	if diff := rig.Check().Diff(source.Data(slots.Full()), 0); diff != "" {
		t.Error(diff)
	}
}

func sealed(value string) string {
	e := rdb.Encoder{Buf: []byte(value)}
	e.EndPayload()
	return string(e.Buf)
}

func unsealed(payload string) string { return payload[:len(payload)-len(sealed(""))] }

func TestABadPayloadChangesNothing(t *testing.T) {
	server, c := withEveryValue(t, 3000)
	list, bloom := unsealed(c.Do("DUMP", "big list").Text), unsealed(c.Do("DUMP", "bloom").Text)
	c.Do("BF.RESERVE", "wide", "0.01", "1000000")
	wide := unsealed(c.Do("DUMP", "wide").Text)
	server.Limits.FilterMaxSize = 1 << 20
	var flush rdb.Encoder
	flush.Command([]byte("FLUSHALL"), []byte("SYNC"))
	before := server.Data(slots.Full())
	c.Want("WATCH text", "OK")
	server.Log.Take()
	for value, want := range map[string]string{
		list[:len(list)-1]: "Bad data format", // after several batches
		list + "\x00":      "Bad data format",
		bloom + bloom:      "Bad data format", // which only the engine can tell
		string(flush.Buf):  "Bad data format",
		wide:               "filter-max-size",

		"\x00\x80\x1f\xff\xff\xff":                      "Bad data format",
		"\x00\xc3\x01\x80\x1f\xff\xff\xff\x00":          "Bad data format",
		"\x01\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x01a": "Bad data format",
		"\x1c": `"text" is of the unknown type 28`,
	} {
		if got := c.Do("RESTORE", "text", "0", sealed(value), "REPLACE"); got.Kind != '-' || !strings.Contains(got.Text, want) {
			t.Errorf("%.40q gave %v, want %s", value, got, want)
		}
	}
	if diff, log := server.Data(slots.Full()).Diff(before, 0), server.Log.Take(); diff != "" || len(log) > 0 {
		t.Errorf("%s; logged %.100q", diff, log)
	}
	c.Want("MULTI", "OK")
	c.Want("EXEC", "[]")
}
