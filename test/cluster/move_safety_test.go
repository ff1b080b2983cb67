package cluster_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestSlotsThatWereSavedAreSavedAtTheTargetBeforeTheFlip(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1, Options: noAOF})
	source, _ := c.Shard(lastTag)
	target, replicas := c.Shard("")
	source.Expect("SET "+lastTag+" saved", "OK")
	source.Expect("SAVE", "OK")
	c.Ctl("move --slots 16383 --to 1 --yes")

	target.Signal(syscall.SIGSTOP)
	replicas[0].Kill()
	target.Kill()
	target.Wipe() // so that the replica's files must have them too
	target.Start()
	replicas[0].Start()
	c.Settle()
	owner, _ := c.Shard(lastTag)
	owner.Expect("GET "+lastTag, "saved")
}

func TestATargetThatIsStoppedInAMoveLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1, Options: noAOF})
	harness.Fill(t, c.Client(), "k", 2000)
	want := c.Contents()
	target, replicas := c.Shard(lastTag)
	ctl := c.Command("move --slots 0-7999 --to 2 --yes")
	harness.Must(t, ctl.Start())
	harness.Await(t, "the move has begun", func() bool { return c.Status().Map.LastAttempt > 0 })
	restart(syscall.SIGTERM, target, replicas[0])
	harness.Must(t, ctl.Wait())
	holdsAll(t, c, want)
	awaitCheck(t, c, "")
}

func TestAMoveNeedsRoomAtItsTarget(t *testing.T) {
	for _, policy := range []string{"noeviction", "allkeys-lru"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Options: []string{"--maxmemory", "20mb", "--maxmemory-policy", policy}})
			source, _ := c.Shard(lastTag)
			target, _ := c.Shard("")
			value := strings.Repeat("x", 10_000)
			for i := range 1200 {
				source.Expect(fmt.Sprint("SET ", lastTag, i, " ", value), "OK")
				target.Expect(fmt.Sprint("SET {b}", i, " ", value), "OK")
			}
			harness.Await(t, "the sentinel has heard of the keys", func() bool {
				keys := int64(0)
				for _, health := range c.Status().Nodes {
					keys += health.Report.Keys
				}
				return keys == 2400
			})
			refused(t, c, "remove-shard 2 --yes", "shard 1 has room for")
			awaitCheck(t, c, "")

			// One slot looks small until it has been tried.
			refused(t, c, "move --slots 16383 --to 1 --yes", "slots 16383 stay in shard 2")
			awaitCheck(t, c, "")
			target.Expect("SET {b}0 still", "OK")
			target.Expect("DBSIZE", "1200")

			target.Expect("CONFIG SET maxmemory 60mb", "OK")
			c.Ctl("move --slots 16383 --to 1 --yes")
			target.Expect("DBSIZE", "2400")
		})
	}
}
