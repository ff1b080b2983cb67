package cluster_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAnOverfilledBloomFilterSurvivesARestartAFailoverAndAMove(t *testing.T) {
	t.Parallel()
	const key, items = lastTag + "filter", 100 * 100
	c, a, b := pair(t)
	var added, others []any
	for i := range items {
		added, others = append(added, i), append(others, -1-i)
	}
	a.Expect("BF.RESERVE "+key+" 0.01 100", "OK")
	harness.Must(t, a.Client.BFMAdd(t.Context(), key, added...).Err())
	check := func(after string) {
		t.Helper()
		c.Settle()
		owner, _ := c.Shard(key)
		present := func(items []any) (n int) {
			answers, err := owner.Client.BFMExists(t.Context(), key, items...).Result()
			harness.Must(t, err)
			for _, yes := range answers {
				if yes {
					n++
				}
			}
			return n
		}
		if right, wrong := present(added), present(others); right != items || wrong > items/100 {
			t.Fatalf("after %s, %d of %d items are present, and %d others", after, right, items, wrong)
		}
	}

	a.Kill()
	awaitPrimary(t, b)
	a.Start().Ready()
	check("a failover")

	a.Kill()
	b.Kill()
	a.Start().Ready()
	b.Start().Ready()
	check("a restart of both")

	grow(c)
	c.Ctl("rebalance --yes")
	if owner, _ := c.Shard(key); owner == a || owner == b {
		t.Fatal("the filter has not moved")
	}
	check("a move")
}
