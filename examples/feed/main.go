// Feed pages through posts, newest first. A page starts from the last post seen and not from a position,
// so a post that arrives meanwhile makes the reader see nothing twice.
package main

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/examples/internal/demo"
)

const (
	feedKey, lastIDKey = "example:{feed}", "example:{feed}:id"
	pageSize, kept     = 3, 1000
)

func main() { demo.Run(run) }

func run(ctx context.Context, db *redis.ClusterClient) error {
	if err := db.Del(ctx, feedKey, lastIDKey).Err(); err != nil {
		return err
	}
	for range 8 {
		if err := post(ctx, db); err != nil {
			return err
		}
	}
	for cursor := "+inf"; ; {
		page, err := db.ZRevRangeByScoreWithScores(ctx, feedKey, &redis.ZRangeBy{Max: cursor, Min: "-inf", Count: pageSize}).Result()
		if err != nil || len(page) == 0 {
			return err
		}
		fmt.Print("page:")
		for _, item := range page {
			fmt.Print(" ", item.Member)
			cursor = fmt.Sprintf("(%.0f", item.Score) // the bracket leaves this post out
		}
		fmt.Println()
		if err := post(ctx, db); err != nil {
			return err
		}
	}
}

// post adds a post, whose score is a number that only grows, and drops the oldest beyond those kept.
func post(ctx context.Context, db *redis.ClusterClient) error {
	id, err := db.Incr(ctx, lastIDKey).Result()
	if err != nil {
		return err
	}
	_, err = db.TxPipelined(ctx, func(p redis.Pipeliner) error {
		p.ZAdd(ctx, feedKey, redis.Z{Score: float64(id), Member: fmt.Sprint("post", id)})
		p.ZRemRangeByRank(ctx, feedKey, 0, -kept-1)
		return nil
	})
	return err
}
