// Follows finds whom two users both follow, and draws a lottery, on sets.
package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/examples/internal/demo"
)

// The braces put the sets in one slot, which SINTER and SDIFF need.
func follows(user string) string { return "example:{follows}:" + user }

const entrants = "example:lottery"

func main() { demo.Run(run) }

func run(ctx context.Context, db *redis.ClusterClient) error {
	p := db.Pipeline()
	p.SAdd(ctx, follows("ann"), "cy", "dee", "eve")
	p.SAdd(ctx, follows("bob"), "dee", "eve", "flo", "gus")
	common, suggested := p.SInter(ctx, follows("ann"), follows("bob")), p.SDiff(ctx, follows("bob"), follows("ann"))

	// Entering twice does not help, and a winner leaves the set, so nobody wins twice.
	p.SAdd(ctx, entrants, "ann", "bob", "cy", "dee", "eve", "ann")
	winners, others := p.SPopN(ctx, entrants, 2), p.SCard(ctx, entrants)
	if _, err := p.Exec(ctx); err != nil {
		return err
	}
	fmt.Println("ann and bob both follow", slices.Sorted(slices.Values(common.Val())))
	fmt.Println("ann may also like", slices.Sorted(slices.Values(suggested.Val())))
	fmt.Println("the winners are", winners.Val(), "and", others.Val(), "stay in the draw")
	return nil
}
