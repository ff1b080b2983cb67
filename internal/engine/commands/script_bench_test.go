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
)

func BenchmarkScript(b *testing.B) {
	for name, script := range map[string]string{"lock": lockScript, "rate-limit": rateLimitScript} {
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
