package main

import (
	"slices"
	"strings"
)

// A work is one line of the table of speeds.
type work struct {
	name string
	load
}

// A scene is a server of each program, the data that they are given, and the work that is compared on them.
type scene struct {
	title       string
	options     []string
	replicated  bool
	secured     bool
	subscribers int
	data        []load
	setup       [][]string
	works       []work
}

const (
	lockScript = `if redis.call("get", KEYS[1]) == ARGV[1] then return redis.call("del", KEYS[1]) end
return redis.call("set", KEYS[1], ARGV[1], "NX", "PX", 30000)`
	limitScript = `local n = redis.call("incr", KEYS[1])
if n == 1 then redis.call("pexpire", KEYS[1], ARGV[2]) end
if n > tonumber(ARGV[1]) then return 0 end
return 1`
)

// command returns the usual load: 50 clients, pipelines of 16, and values of 32 bytes for "value".
func (b *bench) command(text string, more ...string) load {
	words := strings.Fields(strings.NewReplacer("#", number, "value", strings.Repeat("x", 32)).Replace(text))
	return load{command: append(words, more...), clients: 50, pipeline: 16, numbers: b.keys}
}

func (l load) by(clients, pipeline int) load {
	l.clients, l.pipeline = clients, pipeline
	return l
}

func (l load) redialled() load {
	l.redial = true
	return l
}

func (l load) among(numbers int) load {
	l.numbers = max(numbers, 1)
	return l
}

func (b *bench) scenes() []scene {
	get, set := b.command("GET key:#"), b.command("SET key:# value")
	basics := []work{
		{"GET, unpipelined", get.by(50, 1)}, {"SET, unpipelined", set.by(50, 1)}, {"GET", get}, {"SET", set},
	}
	hset, sadd, zadd := b.command("HSET hash:# field value"), b.command("SADD set m:#"), b.command("ZADD zset # m:#")
	set1K := b.command("SET 1k:#", strings.Repeat("x", 1000)).among(b.keys / 10)
	set100K := b.command("SET 100k:#", strings.Repeat("x", 100_000)).among(b.keys/1000).by(50, 1)
	timed := b.command("HSETEX timed EX 3600 FIELDS 1 # value").among(b.keys / 4)
	tagged := b.command("SET {tag}:# value")
	script := func(body, rest string, more ...string) load {
		l := b.command(rest, more...).among(b.keys / 20)
		l.command = append([]string{"EVAL", body}, l.command...)
		return l
	}
	return slices.Concat([]scene{
		{title: "Strings", data: []load{set}, works: slices.Concat(basics, []work{
			{"INCR", b.command("INCR count:#")},
			{"MGET of 100", b.command("MGET"+strings.Repeat(" key:#", 100)).by(50, 1)},
			{"GET, one client, unpipelined", get.by(1, 1)},
			{"GET, 1,000 clients, unpipelined", get.by(1000, 1)},
			{"GET, a connection for each", get.by(50, 1).redialled()},
			{"SET with EX", b.command("SET key:# value EX 600")},
		})},
		{title: "Collections", data: []load{hset, sadd, zadd}, works: []work{
			{"HSET", hset}, {"HGET", b.command("HGET hash:# field")}, {"SADD, one set", sadd},
			{"ZADD, one sorted set", zadd}, {"ZRANK", b.command("ZRANK zset m:#")},
			{"RPUSH", b.command("RPUSH list value")}, {"LRANGE of 100", b.command("LRANGE list 0 99")},
			{"LRANGE of 100, 1,000 clients", b.command("LRANGE list 0 99").by(1000, 4)},
			{"XADD", b.command("XADD stream * field value")},
		}},
		{title: "Deadlines of fields", data: []load{timed}, works: []work{
			{"HEXPIRE", b.command("HEXPIRE timed 3600 FIELDS 1 #").among(timed.numbers)},
			{"HGETEX", b.command("HGETEX timed EX 3600 FIELDS 1 #").among(timed.numbers)},
		}},
		{title: "Scripts", works: []work{
			{"lock script", script(lockScript, "1 lock:# value")}, {"rate-limit script", script(limitScript, "1 limit:# 100 1000")},
			{"script with cjson", script(sessionScript, "1 cart:#", cart)},
			{"script with tables and strings", script(tallyScript, "1 tally:#", sentence)},
		}},
	}, b.computing(), []scene{
		{title: "TLS", secured: true, data: []load{set.among(b.keys / 20)}, works: []work{
			{"GET over TLS, unpipelined", get.among(b.keys/20).by(50, 1)}, {"SET over TLS", set.among(b.keys / 20)},
		}},
		{title: "Fan-out", subscribers: 100, works: []work{{"PUBLISH to 100 subscribers", b.command("PUBLISH "+channel+" value").by(4, 4)}}},
		{title: "Other shapes", data: []load{set1K, set100K, tagged}, works: []work{
			{"GET of 1 KB", b.command("GET 1k:#").among(set1K.numbers)}, {"SET of 1 KB", set1K},
			{"GET of 100 KB, unpipelined", b.command("GET 100k:#").among(set100K.numbers).by(50, 1)},
			{"SET of 100 KB, unpipelined", set100K},
			{"GET, one hash tag", b.command("GET {tag}:#")}, {"SET, one hash tag", tagged},
		}},
		{title: "Eviction", options: []string{"--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"},
			data: []load{set}, works: []work{{"SET at maxmemory", set.among(50 * b.keys)}}},
		{title: "AOF everysec", options: aof("everysec"), data: []load{set},
			works: []work{{"SET, AOF everysec", set}, {"SET, AOF everysec, unpipelined", set.by(50, 1)},
				{"SET, AOF everysec, one client", set.by(1, 1)}}},
		{title: "AOF always", options: aof("always"), data: []load{set.among(b.keys / 10)},
			works: []work{{"SET, AOF always", set.among(b.keys / 10)}, {"SET, AOF always, unpipelined", set.among(b.keys/10).by(50, 1)}}},
		{title: "Replicated", replicated: true, data: []load{set}, works: []work{
			{"GET, with a replica", get}, {"SET, with a replica", set}, {"SET, with a replica, unpipelined", set.by(50, 1)},
		}},
	})
}

// aof turns rewrites off, so that no round pays for another's.
func aof(fsync string) []string {
	return []string{"--appendonly", "yes", "--appendfsync", fsync, "--auto-aof-rewrite-percentage", "0"}
}

// shapes are the data whose size is compared.
func (b *bench) shapes() []work {
	hashes := b.command("HSET hash:# # value")
	hashes.perKey = 10
	timed := b.command("HSETEX hash:# EX 3600 FIELDS 1 # value")
	timed.perKey = 10
	return []work{
		{"strings", b.command("SET key:# value")}, {"strings with a TTL", b.command("SET key:# value EX 3600")},
		{"hashes of 10 fields", hashes}, {"one set", b.command("SADD set m:#")}, {"one sorted set", b.command("ZADD zset # m:#")},
		{"hashes of 10 fields with deadlines", timed}, {"one hash of fields with deadlines", b.command("HSETEX timed EX 3600 FIELDS 1 # value")},
	}
}
