package main

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	knownKey = "example:cache:known" // a Bloom filter of the ids in the database
	lifetime = 10 * time.Minute
	lockTime = 30 * time.Second // frees the lock of a process that has died
)

var errAbsent = errors.New("no such product")

// A cache stands before a slow database.
type cache struct {
	db   *redis.ClusterClient
	load func(id string) (string, error)
}

func valueKey(id string) string { return "example:cache:value:" + id }

func (c cache) get(ctx context.Context, id string) (string, error) {
	for {
		if value, err := c.db.Get(ctx, valueKey(id)).Result(); !errors.Is(err, redis.Nil) {
			return value, err
		}
		// Absent keys: the filter turns nearly all of them away.
		if known, err := c.db.BFExists(ctx, knownKey, id).Result(); err != nil {
			return "", err
		} else if !known {
			return "", errAbsent
		}
		// A hot key: one caller loads it, and the others wait for the result.
		lock, token := "example:cache:lock:"+id, rand.Text()
		if won, err := c.db.SetNX(ctx, lock, token, lockTime).Result(); err != nil {
			return "", err
		} else if won {
			value, err := c.fill(ctx, id)
			return value, errors.Join(err, c.unlock(ctx, lock, token))
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (c cache) fill(ctx context.Context, id string) (string, error) {
	if value, err := c.db.Get(ctx, valueKey(id)).Result(); !errors.Is(err, redis.Nil) {
		return value, err // the lock's last holder has just filled it
	}
	value, err := c.load(id)
	if err != nil {
		return "", err
	}
	// Mass expiry: keys that are filled together die at different times.
	return value, c.db.Set(ctx, valueKey(id), value, lifetime+mathrand.N(lifetime/2)).Err()
}

// unlock leaves a lock alone that has run out and is now another's.
func (c cache) unlock(ctx context.Context, lock, token string) error {
	err := c.db.Watch(ctx, func(tx *redis.Tx) error {
		if holder, err := tx.Get(ctx, lock).Result(); holder != token {
			return err
		}
		_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Del(ctx, lock).Err() })
		return err
	}, lock)
	if errors.Is(err, redis.Nil) || errors.Is(err, redis.TxFailedErr) {
		return nil
	}
	return err
}
