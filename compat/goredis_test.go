package compat

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

func TestGoRedisPipelinesAcrossSlots(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		ctx, client := t.Context(), d.client(t)
		replies, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for i := range 100 {
				pipe.Set(ctx, fmt.Sprint("go:", i), i, time.Hour)
				pipe.Incr(ctx, fmt.Sprint("go:", i))
			}
			return nil
		})
		must(t, err)
		for i := range 100 {
			expect(t, replies[2*i+1], fmt.Sprintf("incr go:%d: %d", i, i+1))
		}
	})
}

func TestGoRedisTransactionsAndScripts(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		const key = "go:balance"
		ctx, client := t.Context(), d.client(t)
		deposit := func(meanwhile func()) error {
			return client.Watch(ctx, func(tx *redis.Tx) error {
				meanwhile()
				_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.IncrBy(ctx, key, 5).Err() })
				return err
			}, key)
		}
		expect(t, deposit(func() { must(t, client.Set(ctx, key, 10, 0).Err()) }), redis.TxFailedErr.Error())
		must(t, deposit(func() {}))
		doubled, err := redis.NewScript(`return redis.call('GET', KEYS[1]) * ARGV[1]`).Run(ctx, client, []string{key}, 2).Int()
		must(t, err)
		expect(t, doubled, "30")
	})
}

func TestGoRedisMessages(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		ctx, client := t.Context(), d.client(t)
		for _, kind := range []struct {
			subscription *redis.PubSub
			publish      string
		}{{client.Subscribe(ctx, "go:news"), "publish"}, {client.SSubscribe(ctx, "go:news"), "spublish"}} {
			_, err := kind.subscription.ReceiveTimeout(ctx, patience)
			must(t, err)
			must(t, client.Do(ctx, kind.publish, "go:news", kind.publish).Err())
			for text := ""; text != fmt.Sprintf("Message<go:news: %s>", kind.publish); {
				message, err := kind.subscription.ReceiveTimeout(ctx, patience)
				must(t, err)
				text = fmt.Sprint(message)
			}
			must(t, kind.subscription.Close())
		}
	})
}

func TestGoRedisStreams(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		const key = "go:orders"
		ctx, client := t.Context(), d.client(t)
		must(t, client.Del(ctx, key).Err())
		must(t, client.XGroupCreateMkStream(ctx, key, "packers", "$").Err())
		must(t, client.XAdd(ctx, &redis.XAddArgs{Stream: key, ID: "1-1", Values: []string{"item", "tea"}}).Err())
		read, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "packers", Consumer: "ada", Streams: []string{key, ">"}}).Result()
		must(t, err)
		expect(t, read[0].Messages[0].Values, "map[item:tea]")
		claimed, _, err := client.XAutoClaimJustID(ctx, &redis.XAutoClaimArgs{Stream: key, Group: "packers", Consumer: "bob", Start: "0"}).Result()
		must(t, err)
		expect(t, claimed, "[1-1]")
		info, err := client.XInfoStreamFull(ctx, key, 0).Result()
		must(t, err)
		expect(t, info.Groups[0].Pending[0].Consumer, "bob")
		expect(t, client.XAck(ctx, key, "packers", "1-1"), "xack go:orders packers 1-1: 1")
	})
}

func TestRedsync(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		locks := redsync.New(goredis.NewPool(d.client(t)))
		// The default expiry of 8 s gives each request 0.4 s, which a saturated machine can miss.
		mine, yours := locks.NewMutex("redsync", redsync.WithExpiry(time.Hour)), locks.NewMutex("redsync", redsync.WithExpiry(time.Hour))
		succeed := func(ok bool, err error) {
			t.Helper()
			must(t, err)
			expect(t, ok, "true")
		}
		must(t, mine.Lock())
		if _, taken := errors.AsType[*redsync.ErrTaken](yours.TryLock()); !taken {
			t.Fatal("a second holder was not told that the lock is taken")
		}
		succeed(mine.Extend())
		succeed(mine.Unlock())
		must(t, yours.Lock())
		if ok, _ := mine.Unlock(); ok { // the error says the same
			t.Fatal("a former holder has released the lock")
		}
		succeed(yours.Unlock())
	})
}

func TestRedisRate(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		limiter := redis_rate.NewLimiter(d.client(t))
		limit := redis_rate.Limit{Rate: 1, Period: time.Hour, Burst: 10}
		must(t, limiter.Reset(t.Context(), "user"))
		var callers sync.WaitGroup
		results, errs := make([]*redis_rate.Result, 25), make([]error, 25)
		for i := range results {
			callers.Go(func() { results[i], errs[i] = limiter.Allow(t.Context(), "user", limit) })
		}
		callers.Wait()
		must(t, errors.Join(errs...))
		allowed := 0
		for _, result := range results {
			allowed += result.Allowed
			if result.Allowed == 0 && (result.RetryAfter < time.Hour-patience || result.RetryAfter > time.Hour) {
				t.Errorf("a refused caller is to wait %v, not about an hour", result.RetryAfter)
			}
		}
		expect(t, allowed, "10")
	})
}
