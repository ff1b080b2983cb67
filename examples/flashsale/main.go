// Flashsale lets a crowd race for a few items, and never sells more than there are.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/examples/internal/demo"
)

// The braces put both keys in one slot, so that one transaction can change both.
const stockKey, buyersKey = "example:{sale}:stock", "example:{sale}:buyers"

func main() { demo.Run(run) }

func run(ctx context.Context, db *redis.ClusterClient) error {
	const items, crowd = 20, 100
	if err := errors.Join(db.Del(ctx, buyersKey).Err(), db.Set(ctx, stockKey, items, 0).Err()); err != nil {
		return err
	}
	var shoppers sync.WaitGroup
	errs := make([]error, 2*crowd)
	for i := range errs { // everyone clicks twice
		shoppers.Go(func() { errs[i] = buy(ctx, db, fmt.Sprint("user", i/2)) })
	}
	shoppers.Wait()

	left, buyers := db.Get(ctx, stockKey), db.SCard(ctx, buyersKey)
	fmt.Printf("%d people wanted %d items: %d got one, %s are left\n", crowd, items, buyers.Val(), left.Val())
	return errors.Join(append(errs, left.Err(), buyers.Err())...)
}

// buy sells a user one item, if there is one and the user has none yet.
func buy(ctx context.Context, db *redis.ClusterClient, user string) error {
	attempt := func(tx *redis.Tx) error {
		stock, err := tx.Get(ctx, stockKey).Int()
		if err != nil || stock == 0 {
			return err
		}
		if has, err := tx.SIsMember(ctx, buyersKey, user).Result(); err != nil || has {
			return err
		}
		_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
			p.Decr(ctx, stockKey)
			p.SAdd(ctx, buyersKey, user)
			return nil
		})
		return err
	}
	for { // the transaction fails if someone else has bought since WATCH
		if err := db.Watch(ctx, attempt, stockKey); !errors.Is(err, redis.TxFailedErr) {
			return err
		}
	}
}
