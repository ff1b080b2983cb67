package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Doer is any of go-redis's clients.
type Doer interface {
	Do(ctx context.Context, args ...any) *redis.Cmd
}

// Do sends a command that is split at spaces, and returns its reply or error as text. A null is "nil".
func Do(t testing.TB, client Doer, command string) string {
	var args []any
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	reply, err := client.Do(t.Context(), args...).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return "nil"
	case err != nil:
		return err.Error()
	}
	return fmt.Sprint(reply)
}

// Fill writes count keys of each core type, some with a deadline, and a tenth as many streams.
func Fill(t testing.TB, client redis.Cmdable, prefix string, count int) {
	t.Helper()
	ctx := t.Context()
	_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range count {
			key, members := fmt.Sprint(prefix, i), 1+i*i%7
			if i%100 == 99 {
				members = 600
			}
			p.Set(ctx, key, i, Patience*100*time.Duration(i%2))
			var pairs []any
			for m := range members {
				pairs = append(pairs, m, fmt.Sprint("m", m))
			}
			p.HSet(ctx, key+"h", pairs...)
			p.RPush(ctx, key+"l", pairs...)
			p.SAdd(ctx, key+"s", pairs...)
			p.Do(ctx, append([]any{"ZADD", key + "z"}, pairs...)...)
			if i%10 == 9 {
				fillStream(ctx, p, key+"x", members)
			}
		}
		return nil
	})
	Must(t, err)
}

// fillStream leaves a stream with a gap, and with pending entries of which one is deleted.
func fillStream(ctx context.Context, p redis.Pipeliner, key string, entries int) {
	p.Del(ctx, key)
	p.Do(ctx, "XADD", key, "1-1", "first", "entry")
	for n := range entries {
		p.Do(ctx, "XADD", key, "*", "n", n)
	}
	p.XGroupCreate(ctx, key, "workers", "0")
	p.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "workers", Consumer: "ann", Streams: []string{key, ">"}, Count: 3, Block: -1})
	p.XDel(ctx, key, "1-1")
}

// Contents returns the keys of the nodes' database 0, each with its deadline and value as text.
func Contents(t testing.TB, nodes ...*Process) map[string]string {
	t.Helper()
	return ContentsOf(t, 0, nodes...)
}

// ContentsOf is Contents for any database.
func ContentsOf(t testing.TB, db int, nodes ...*Process) map[string]string {
	t.Helper()
	ctx, contents := t.Context(), map[string]string{}
	for _, node := range nodes {
		client := node.Client
		if db != 0 {
			options := *client.Options()
			options.DB = db
			options.PushNotificationProcessor = nil // each client makes its own
			client = redis.NewClient(&options)
			defer client.Close()
		}
		keys, err := client.Keys(ctx, "*").Result()
		Must(t, err)
		types, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
			p.Do(ctx, "READONLY")
			for _, key := range keys {
				p.Type(ctx, key)
			}
			return nil
		})
		if err != nil && types[0].Err() == nil { // a standalone Valkey refuses READONLY
			t.Fatal(err)
		}
		pipe := client.Pipeline()
		pipe.Do(ctx, "READONLY")
		var values, deadlines []*redis.Cmd
		for i, key := range keys {
			values = append(values, pipe.Do(ctx, reading(types[1+i].(*redis.StatusCmd).Val(), key)...))
			deadlines = append(deadlines, pipe.Do(ctx, "PEXPIRETIME", key))
		}
		pipe.Do(ctx, "READWRITE")
		_, _ = pipe.Exec(ctx) // the errors that matter are looked at below
		hasTimed := timedKeys.MatchString(client.Info(ctx, "keyspace").Val())
		for i, key := range keys {
			if err := values[i].Err(); errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "no such key") {
				continue // It has just expired.
			}
			Must(t, values[i].Err())
			if _, twice := contents[key]; twice {
				t.Fatalf("two nodes have the key %s", key)
			}
			contents[key] = fmt.Sprint(deadlines[i].Val(), " ", canonical(values[i]))
			if hasTimed && types[1+i].(*redis.StatusCmd).Val() == "hash" {
				contents[key] += fieldDeadlines(t, client, key)
			}
		}
	}
	return contents
}

// timedKeys finds in INFO, as Redis and as Valkey write it, that some hash has a field with a deadline.
var timedKeys = regexp.MustCompile(`(subexpiry|keys_with_volatile_items)=[1-9]`)

func fieldDeadlines(t testing.TB, client *redis.Client, key string) (text string) {
	conn, ctx := client.Conn(), t.Context()
	defer conn.Close()
	conn.ReadOnly(ctx)
	defer conn.ReadWrite(ctx)
	fields := conn.HKeys(ctx, key).Val()
	slices.Sort(fields)
	for i, deadline := range conn.HPExpireTime(ctx, key, fields...).Val() {
		if deadline >= 0 {
			text += fmt.Sprintf(" %q until %d", fields[i], deadline)
		}
	}
	return text
}

func reading(kind, key string) []any {
	return map[string][]any{
		"none": {"GET", key}, "string": {"GET", key}, "hash": {"HGETALL", key}, "set": {"SMEMBERS", key},
		"list": {"LRANGE", key, 0, -1}, "zset": {"ZRANGE", key, 0, -1, "WITHSCORES"},
		"stream": {"XINFO", "STREAM", key, "FULL", "COUNT", 0},
	}[kind]
}

// withoutLocals drops from XINFO's reply what each copy of a stream has its own of.
func withoutLocals(reply any) any {
	items, isList := reply.([]any)
	if !isList {
		return reply
	}
	var kept []any
	for i := 0; i < len(items); i++ {
		switch items[i] {
		case "radix-tree-keys", "radix-tree-nodes", "seen-time", "active-time":
			i++
		default:
			kept = append(kept, withoutLocals(items[i]))
		}
	}
	return kept
}

func canonical(cmd *redis.Cmd) string {
	if cmd.Name() == "xinfo" {
		return fmt.Sprint(withoutLocals(cmd.Val()))
	}
	width := map[string]int{"hgetall": 2, "smembers": 1}[cmd.Name()]
	if width == 0 {
		return fmt.Sprint(cmd.Val())
	}
	var items []string
	for item := range slices.Chunk(cmd.Val().([]any), width) {
		items = append(items, fmt.Sprint(item))
	}
	slices.Sort(items)
	return strings.Join(items, "")
}

// Same fails unless two results of Contents are equal and not empty.
func Same(t testing.TB, got, want map[string]string) {
	t.Helper()
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if got[key] != want[key] {
			t.Fatalf("%s is %.200q, want %.200q", key, got[key], want[key])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d keys, want %d", len(got), len(want))
	}
}
