// Leaderboard keeps scores in a sorted set, where the top and anyone's rank cost O(log n).
package main

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/examples/internal/demo"
)

const board = "example:leaderboard"

func main() { demo.Run(run) }

func run(ctx context.Context, db *redis.ClusterClient) error {
	_, err := db.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.Del(ctx, board)
		for game := range 5000 {
			p.ZIncrBy(ctx, board, float64(game*game%1009), fmt.Sprint("player", game%1000))
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Println("The top three:")
	if err := show(ctx, db, 0, 2); err != nil {
		return err
	}
	rank, err := db.ZRevRank(ctx, board, "player42").Result()
	if err != nil {
		return err
	}
	fmt.Println("Around player42:")
	return show(ctx, db, max(rank-1, 0), rank+1)
}

// show prints the players from one rank to another. The best has rank 0.
func show(ctx context.Context, db *redis.ClusterClient, first, last int64) error {
	players, err := db.ZRevRangeWithScores(ctx, board, first, last).Result()
	for i, player := range players {
		fmt.Printf("%4d. %s %.0f\n", first+int64(i)+1, player.Member, player.Score)
	}
	return err
}
