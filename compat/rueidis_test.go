package compat

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/rueidis"
)

// cacheFor outlasts patience, so only an invalidation can end a cached value.
const cacheFor = time.Hour

func newRueidis(t *testing.T, d *deployment) rueidis.Client {
	t.Helper()
	options := rueidis.ClientOption{InitAddress: d.seeds()}
	if d == sentinel {
		options.Sentinel.MasterSet = serviceName
	}
	client, err := rueidis.NewClient(options)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// awaitCached waits until a client has a key's value, or the error for a missing one, in its cache.
func awaitCached(t *testing.T, client rueidis.Client, key, want string) {
	t.Helper()
	must(t, retry(func() error {
		reply := client.DoCache(t.Context(), client.B().Get().Key(key).Cache(), cacheFor)
		value, err := reply.ToString()
		if err != nil {
			value = err.Error()
		}
		return differ(fmt.Sprintf("%s, cached: %t", value, reply.IsCacheHit()), want+", cached: true")
	}))
}

func TestRueidisCache(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		ctx, reader, writer := t.Context(), newRueidis(t, d), d.client(t)
		expect(t, reader.Mode(), map[*deployment]string{standalone: "standalone", sharded: "cluster", sentinel: "sentinel"}[d])
		keys := []string{"rueidis:a", "rueidis:b", "rueidis:c", "rueidis:d"}
		for _, key := range keys {
			for _, value := range []string{"old", key} {
				must(t, writer.Set(ctx, key, value, 0).Err())
				awaitCached(t, reader, key, value)
			}
		}
		replies, err := rueidis.MGetCache(reader, ctx, cacheFor, keys)
		must(t, err)
		for _, key := range keys {
			reply := replies[key]
			value, err := reply.ToString()
			must(t, err)
			expect(t, value, key)
		}
		must(t, writer.PExpire(ctx, keys[0], time.Millisecond).Err())
		awaitCached(t, reader, keys[0], rueidis.Nil.Error())
	})
}

func TestRueidisCacheThroughAFailover(t *testing.T) {
	inModes(t, []*deployment{sharded, sentinel}, func(t *testing.T, d *deployment) {
		const key = "rueidis:failover"
		ctx, reader, writer := t.Context(), newRueidis(t, d), d.client(t)
		must(t, writer.Set(ctx, key, "before", 0).Err())
		awaitCached(t, reader, key, "before")
		d.crash(t, key)
		for _, value := range []string{"after", "later"} {
			must(t, retry(func() error { return writer.Set(ctx, key, value, 0).Err() }))
			awaitCached(t, reader, key, value)
		}
	})
}
