// Activity counts daily active users and a user's login days on bitmaps, at one bit a user and day.
package main

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/examples/internal/demo"
)

// A day's bitmap has a bit for each user. The braces put all days in one slot, which BITOP needs.
func dayKey(day int64) string { return fmt.Sprint("example:{active}:", day) }

// A user's bitmap has a bit for each day. These spread over the cluster.
func userKey(user int64) string { return fmt.Sprint("example:logins:", user) }

func login(ctx context.Context, p redis.Pipeliner, user, day int64) {
	p.SetBit(ctx, dayKey(day), user, 1)
	p.SetBit(ctx, userKey(user), day, 1)
}

func main() { demo.Run(run) }

func run(ctx context.Context, db *redis.ClusterClient) error {
	const anyDay, everyDay = "example:{active}:any", "example:{active}:every"
	p := db.Pipeline()
	var week []string
	for day := range int64(7) {
		week = append(week, dayKey(day))
		for user := range int64(1000) {
			if user%(day+2) == 0 {
				login(ctx, p, user, day)
			}
		}
	}
	p.BitOpOr(ctx, anyDay, week...)
	p.BitOpAnd(ctx, everyDay, week...)
	daily, weekly, loyal := p.BitCount(ctx, dayKey(0), nil), p.BitCount(ctx, anyDay, nil), p.BitCount(ctx, everyDay, nil)
	days, first := p.BitCount(ctx, userKey(105), nil), p.BitPos(ctx, userKey(105), 1)
	if _, err := p.Exec(ctx); err != nil {
		return err
	}
	fmt.Printf("active on day 0: %d, in the week: %d, every day: %d\n", daily.Val(), weekly.Val(), loyal.Val())
	fmt.Printf("user 105 came on %d days, first on day %d\n", days.Val(), first.Val())
	return nil
}
