package commands_test

import (
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/resp"
)

const (
	lockScript = `if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2])`

	rateLimitScript = `local rate, burst = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1000000
local state = redis.call('HMGET', KEYS[1], 'tokens', 'at')
local tokens = math.min(burst, (tonumber(state[1]) or burst) + (now - (tonumber(state[2]) or now)) * rate)
local allowed = tokens >= 1
if allowed then tokens = tokens - 1 end
redis.call('HSET', KEYS[1], 'tokens', tokens, 'at', now)
redis.call('EXPIRE', KEYS[1], math.ceil(burst / rate) + 60)
return {allowed and 1 or 0, math.floor(tokens), tostring(now)}`

	documentScript = `local doc = cjson.decode('{"title":"a cart","owner":{"id":77,"name":"somebody","verified":true},"items":[' ..
	string.rep('{"name":"thing","amount":3,"cost":12.75},', 11) .. '{"name":"last","amount":1,"cost":0.1}]}')
local sum = 0
for _, item in ipairs(doc.items) do sum = sum + item.amount * item.cost end
redis.call('HSET', KEYS[1], 'doc', cjson.encode(doc), 'owner', cmsgpack.pack(doc.owner), 'sum', sum)
return #doc.items`

	reportScript = `if redis.call('EXISTS', KEYS[1]) == 0 then
	for i = 1, 200 do redis.call('HSET', KEYS[1], string.char(97 + i % 10) .. 'land/' .. i, i) end
end
local fields, byRegion, lines = redis.call('HGETALL', KEYS[1]), {}, {}
for i = 1, #fields, 2 do
	local region = fields[i]:match('^(%l+)/')
	byRegion[region] = (byRegion[region] or 0) + tonumber(fields[i + 1])
end
for region, sum in pairs(byRegion) do table.insert(lines, ('%s %d'):format(region, sum)) end
table.sort(lines)
return table.concat(lines, '\n')`

	rankScript = `local seen, words = {}, {}
for word in ('To be or not to be that is the question whether it is nobler in the mind to suffer the slings'):lower():gmatch('%a+') do
	if not seen[word] then words[#words + 1] = word end
	seen[word] = (seen[word] or 0) + 1
end
table.sort(words, function(a, b) return seen[a] > seen[b] or seen[a] == seen[b] and a < b end)
return table.concat(words, ' ', 1, 5)`

	computeScript = `local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local sieve, primes = {}, {}
for i = 2, 1000 do
	if not sieve[i] then
		primes[#primes + 1] = i
		for k = i * i, 1000, i do sieve[k] = true end
	end
end
table.sort(primes, function(a, b) return a % 10 < b % 10 end)
return fib(15) + #primes`
)

func BenchmarkScript(b *testing.B) {
	for name, script := range map[string]string{
		"lock": lockScript, "rate-limit": rateLimitScript, "document": documentScript, "report": reportScript,
		"rank": rankScript, "compute": computeScript,
	} {
		b.Run(name, func(b *testing.B) {
			s := enginetest.Standalone(b)
			c := s.Client()
			args, _ := resp.SplitWords([]byte("EVALSHA "+c.Do("SCRIPT", "LOAD", script).Text+" 1 key:000000000001 100 30000"), nil)
			batch := []engine.Request{{Session: c.Session, Args: args}}
			for b.ReportAllocs(); b.Loop(); s.Log.Take() {
				s.Prepare(batch)
				s.Execute(&batch[0])
				if c.Reply.Buf[0] == '-' {
					b.Fatalf("%s", c.Reply.Buf)
				}
				c.Reply.Rewind(0)
			}
		})
	}
}
