package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/internal/format/rdb"
)

const (
	// sessionScript edits a JSON document in place.
	sessionScript = `local cart = cjson.decode(redis.call("get", KEYS[1]) or ARGV[1])
local total = 0
for _, line in ipairs(cart.lines) do total = total + line.cents * line.count end
cart.total, cart.visits = total, cart.visits + 1
redis.call("set", KEYS[1], cjson.encode(cart))
return total`
	cart = `{"owner":"someone@example.org","visits":0,"currency":"EUR","lines":[{"sku":"tea-250","cents":640,"count":2},` +
		`{"sku":"mug-blue","cents":1190,"count":1},{"sku":"filter-100","cents":275,"count":4}]}`

	// tallyScript counts words in a table, and joins the commonest.
	tallyScript = `local counts, words = {}, {}
for word in string.gmatch(string.lower(ARGV[1]), "%a+") do
  if not counts[word] then words[#words + 1] = word end
  counts[word] = (counts[word] or 0) + 1
end
table.sort(words, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
for i = 1, 5 do words[i] = string.format("%s=%d", words[i], counts[words[i]]) end
return redis.call("set", KEYS[1], table.concat(words, ",", 1, 5))`
	sentence = "The train to the coast leaves at nine, and the train to the hills leaves when the first one is back"
)

// scramble spreads numbers evenly, and the same way in every run.
func scramble(n int) uint64 {
	x := uint64(n+1) * 0x9E3779B97F4A7C15
	x = (x ^ x>>31) * 0xD6E8FEB86659FD93
	return x ^ x>>32
}

// listing returns a command that ends in the words of so many items.
func listing(start string, count int, item func(i int) string) []string {
	words := strings.Fields(start)
	for i := range count {
		words = append(words, strings.Fields(item(i))...)
	}
	return words
}

func noise(size, seed int) string {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(scramble(seed + i))
	}
	return string(b)
}

// packedHash returns a payload for RESTORE.
func packedHash(fields int) string {
	e := rdb.Encoder{Buf: []byte{byte(rdb.PackedHash)}}
	at := e.BeginListpack()
	for i := range fields {
		e.Element(fmt.Append(nil, "option-", i))
		e.Element([]byte(token(i)))
	}
	e.EndListpack(at, 2*fields)
	e.EndPayload()
	return string(e.Buf)
}

// computing returns the scenes whose commands do much with a few keys, so that their data does not depend on -keys.
func (b *bench) computing() []scene {
	heavy := func(text string) load { return b.command(text).by(50, 1) }
	every := func(step int, format string) func(int) string {
		return func(i int) string { return strings.ReplaceAll(format, "#", strconv.Itoa(i*step)) }
	}
	place := func(i int) string {
		return fmt.Sprintf("%.5f %.5f shop:%d", 4+float64(scramble(i)%1e5)/1e5, 52+float64(scramble(-i)%1e5)/1e5, i)
	}
	return []scene{
		{title: "Bits", setup: [][]string{
			{"SET", "monday", noise(128<<10, 0)}, {"SET", "tuesday", noise(128<<10, 1<<20)},
			listing("PFADD north", 30_000, every(2, "visitor:#")), listing("PFADD south", 30_000, every(3, "visitor:#")),
		}, works: []work{
			{"BITCOUNT of 128 KB", heavy("BITCOUNT monday")}, {"BITOP of 128 KB", heavy("BITOP OR either monday tuesday")},
			{"PFCOUNT of two keys", heavy("PFCOUNT north south")},
		}},
		{title: "Numbers", setup: [][]string{
			listing("GEOADD shops", 20_000, place),
			listing("RPUSH prices", 200, func(i int) string { return fmt.Sprint(scramble(i) % 1e5) }),
		}, works: []work{
			{"GEOSEARCH, the 20 nearest", heavy("GEOSEARCH shops FROMLONLAT 4.5 52.5 BYRADIUS 3 km ASC COUNT 20 WITHDIST")},
			{"INCRBYFLOAT", b.command("INCRBYFLOAT balance:# 0.35").among(10_000)}, {"SORT of 200", heavy("SORT prices")},
		}},
		{title: "Algebra", setup: [][]string{
			listing("SADD twos", 400, every(2, "#")), listing("SADD threes", 400, every(3, "#")),
			listing("SADD red", 1000, every(2, "item:#")), listing("SADD round", 1000, every(3, "item:#")),
			listing("ZADD week", 500, every(2, "#.5 player:#")), listing("ZADD month", 500, every(3, "# player:#")),
		}, works: []work{
			{"SINTER of 400 integers", heavy("SINTER twos threes")}, {"SINTER of 1,000 strings", heavy("SINTER red round")},
			{"SUNIONSTORE of 1,000", heavy("SUNIONSTORE all red round")},
			{"ZUNIONSTORE of 500", heavy("ZUNIONSTORE season 2 week month")}, {"ZINTERSTORE of 500", heavy("ZINTERSTORE both 2 week month")},
		}},
		{title: "Look-ups", data: []load{b.command("SET key:# value").among(50_000)}, setup: [][]string{
			listing("HSET options", 100, every(1, "option-# setting-#")), listing("ZADD top", 100, every(1, "# player:#")),
		}, works: []work{
			{"HMGET of a packed hash", b.command("HMGET options option-7 option-48 option-93 absent")},
			{"ZSCORE of a packed sorted set", b.command("ZSCORE top player:61")},
			{"DUMP of a packed hash", b.command("DUMP options")},
			{"RESTORE of a packed hash", b.command("RESTORE copy:# 0", packedHash(20), "REPLACE").among(10_000)},
			{"SCAN MATCH", heavy("SCAN 0 MATCH key:*4?2 COUNT 500")},
		}},
	}
}
