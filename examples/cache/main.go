// Cache shields a database from mass expiry, from look-ups of absent keys, and from a hot key's expiry.
// The cache is in cache.go; this file puts it to the test.
package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/examples/internal/demo"
)

const products, visitors = 100, 200

func main() { demo.Run(run) }

func run(ctx context.Context, db *redis.ClusterClient) error {
	var queries atomic.Int64
	c := cache{db, func(id string) (string, error) {
		queries.Add(1)
		time.Sleep(20 * time.Millisecond)
		if n, err := strconv.Atoi(id); err != nil || n >= products {
			return "", errAbsent
		}
		return "product " + id, nil
	}}
	crowd := func(what string, wants func(visitor int) int) error {
		var all sync.WaitGroup
		errs := make([]error, visitors)
		for i := range visitors {
			all.Go(func() {
				if _, err := c.get(ctx, strconv.Itoa(wants(i))); !errors.Is(err, errAbsent) {
					errs[i] = err
				}
			})
		}
		all.Wait()
		fmt.Printf("%d visitors, %s: %d database queries\n", visitors, what, queries.Swap(0))
		return errors.Join(errs...)
	}
	return errors.Join(
		reset(ctx, db),
		crowd("a cold cache", func(i int) int { return i % products }),
		crowd("absent products", func(i int) int { return products + i }),
		db.PExpireAt(ctx, valueKey("7"), time.UnixMilli(1)).Err(),
		crowd("one product that has just expired", func(int) int { return 7 }),
		showLifetimes(ctx, db),
	)
}

// reset empties the cache, and tells the filter which products exist.
func reset(ctx context.Context, db *redis.ClusterClient) error {
	_, err := db.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.Del(ctx, knownKey)
		p.BFReserve(ctx, knownKey, 0.001, 10_000)
		for id := range products {
			p.BFAdd(ctx, knownKey, id)
			p.Del(ctx, valueKey(strconv.Itoa(id)))
		}
		return nil
	})
	return err
}

func showLifetimes(ctx context.Context, db *redis.ClusterClient) error {
	first, last := 2*lifetime, time.Duration(0)
	for id := range products {
		left, err := db.TTL(ctx, valueKey(strconv.Itoa(id))).Result()
		if err != nil {
			return err
		}
		first, last = min(first, left), max(last, left)
	}
	fmt.Printf("the keys expire over %.0f minutes\n", (last - first).Minutes())
	return nil
}
