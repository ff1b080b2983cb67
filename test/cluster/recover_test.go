package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

const recovered = "The cluster is recovered."

func killAll(processes ...*harness.Process) {
	for _, p := range processes {
		p.Signal(syscall.SIGKILL)
	}
	for _, p := range processes {
		p.Exit()
	}
}

func startAll(processes ...*harness.Process) {
	for _, p := range processes {
		p.Start()
	}
}

// startOn starts sentinels on some folders. Those that get none have an empty one.
func startOn(t *testing.T, sentinels []*harness.Process, folders ...string) {
	for i, s := range sentinels {
		s.Dir = t.TempDir()
		if i < len(folders) {
			s.Dir = folders[i]
		}
		s.Start()
	}
}

// backUpSentinels stops them all, and returns copies of their folders.
func backUpSentinels(t *testing.T, c *harness.Cluster) (copies []string) {
	killAll(c.Sentinels...)
	for _, s := range c.Sentinels {
		copies = append(copies, copyFolder(t, s.Dir))
	}
	startAll(c.Sentinels...)
	awaitWhole(t, c)
	return copies
}

// survivesAFailover kills the primary of a key, and starts it again once its replica has taken over.
func survivesAFailover(t *testing.T, c *harness.Cluster, key string) {
	t.Helper()
	primary, replicas := c.Shard(key)
	primary.Kill()
	awaitPrimary(t, replicas[0])
	primary.Start()
	awaitWhole(t, c)
}

// One cluster goes through every disaster in turn, so all but the first recover a cluster that has been recovered.
func TestLostAndOutdatedSentinelsAreRecovered(t *testing.T) {
	for name, restarted := range map[string]bool{"the nodes run on": false, "the nodes are restarted": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 2, Replicas: 1})
			id := c.Status().Map.Cluster
			for round, disaster := range []struct {
				warning string
				folders func(old []string) []string
			}{
				{"clusterctl recover", func([]string) []string { return []string{c.Sentinels[0].Dir} }},
				{"the sentinels have no cluster", func([]string) []string { return nil }},
				{"the sentinels decide nothing", func(old []string) []string { return old }},
			} {
				old := backUpSentinels(t, c)
				c.Ctl("move --slots %d-%d --to 2 --yes", round*400, round*400+399)
				harness.Fill(t, c.Client(), fmt.Sprint("round", round, ":"), 30)
				want := c.Contents()
				c.Ctl("config set maxmemory %dgb", round+1)
				c.Nodes[0].Expect(fmt.Sprintf("ACL SETUSER user%d on >secret +ping", round), "OK")

				killAll(c.Sentinels...)
				if restarted {
					killAll(c.Nodes...)
				}
				startOn(t, c.Sentinels, disaster.folders(old)...)
				if restarted {
					if round == 1 { // which hear of no cluster, and so found one
						awaitCheck(t, c, "there is no cluster yet")
					}
					startAll(c.Nodes...)
				}
				awaitCheck(t, c, disaster.warning)
				says(t, c.Ctl("recover --yes"), recovered)
				awaitWhole(t, c)
				holdsAll(t, c, want)
				for _, node := range c.Nodes {
					node.Expect("CONFIG GET maxmemory", fmt.Sprintf("[maxmemory %d]", (round+1)<<30))
					for user := range round + 1 {
						says(t, as(t, node.Addr(), fmt.Sprint("user", user), "secret", "PING"), "PONG")
					}
				}
				if now := c.Status().Map.Cluster; now != id {
					t.Fatalf("cluster %s has become %s", id, now)
				}
				survivesAFailover(t, c, "")
				holdsAll(t, c, want)
			}
		})
	}
}

func TestRecoverRefusesUnlessItIsNeededAndSafe(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t)
	primary.Expect("SET k shared", "OK")
	refused(t, c, "recover --yes --accept-data-loss", "alive and current")
	c.Sentinels[2].Kill()
	refused(t, c, "recover --yes", "alive and current")
	c.Sentinels[2].Start()

	// Only the primary knows of what follows.
	replica.Kill()
	awaitAlone(t, c, primary)
	primary.Expect("SET k lost", "OK")
	c.Ctl("config set maxmemory 1gb")
	killAll(c.Sentinels...)
	primary.Kill()
	replica.Start().Ready()
	startOn(t, c.Sentinels[:1])
	refused(t, c, "--timeout 1s recover --yes", "only 1 of 3 sentinels")
	startOn(t, c.Sentinels[1:])
	refused(t, c, "recover --yes", "the node at "+primary.Addr()+" did not answer")
	says(t, c.Ctl("recover --accept-data-loss --dry-run"), "shard 1 may lose acknowledged writes")
	awaitCheck(t, c, "the sentinels have no cluster")

	says(t, c.Ctl("recover --yes --accept-data-loss"), recovered)
	replica.Expect("GET k", "shared")
	replica.Expect("SET k later", "OK")

	// It comes back with a newer map than the one that was recovered, and becomes a replica.
	primary.Start()
	c.Settle()
	awaitCheck(t, c, "shard 1 may have lost acknowledged writes")
	says(t, c.Ctl("acknowledge"), "Cleared: shard 1")
	awaitWhole(t, c)
	survivesAFailover(t, c, "")
	primary.Expect("GET k", "later")
}

func TestAClusterIsRecoveredWithoutANodeThatIsLost(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t)
	primary.Expect("SET k v", "OK")
	killAll(append(c.Sentinels, primary)...)
	startOn(t, c.Sentinels)
	says(t, c.Ctl("recover --yes --accept-data-loss"), "the node at "+primary.Addr()+" did not answer")
	c.Ctl("acknowledge")
	c.Ctl("remove-node %s", primary.Addr())
	awaitCheck(t, c, "")
	replica.Expect("GET k", "v")

	c.AddNodes(1)
	says(t, c.Ctl("add-shard --replicas 0"), "Shard 1001")
}

func TestRecoveryInTheMiddleOfAMove(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 2, Replicas: 1})
	harness.Fill(t, c.Client(), "k", 300)
	want := c.Contents()
	for round, restarted := range []bool{false, true} {
		load := harness.StartLoad(t, c.Client())
		before := c.Status().Map.LastAttempt
		ctl := c.Command("move --slots 0-7999 --to %d --yes", 2-round)
		harness.Must(t, ctl.Start())
		harness.Await(t, "some slots have moved", func() bool { return c.Status().Map.LastAttempt > before+1 })
		killAll(c.Sentinels...)
		_ = ctl.Process.Kill() // It may have ended.
		_ = ctl.Wait()
		if restarted {
			restart(syscall.SIGKILL, c.Nodes...)
		}
		startOn(t, c.Sentinels)
		says(t, c.Ctl("recover --yes"), recovered)
		awaitWhole(t, c)
		load.Finish()
		if owner := c.Status().Map.Owner(7999).ID; int(owner) != 2-round {
			t.Fatalf("the move has not been finished: shard %d owns its last slot", owner)
		}
	}
	harness.Await(t, "no key is held twice", func() bool {
		primaries, _ := c.Settle()
		return primaries[0].Client.DBSize(t.Context()).Val()+primaries[1].Client.DBSize(t.Context()).Val() == int64(len(want))+200
	})
	holdsAll(t, c, want)
}

func TestOldSentinelsThatComeBackDecideNothing(t *testing.T) {
	t.Parallel()
	c, primary, _ := pair(t)
	primary.Expect("SET k v", "OK")
	killAll(c.Sentinels...)
	var old, present []string
	for _, s := range c.Sentinels {
		old = append(old, s.Dir)
	}
	startOn(t, c.Sentinels)
	c.Ctl("recover --yes")
	awaitWhole(t, c)

	// All of them, in place of the present ones.
	killAll(c.Sentinels...)
	for _, s := range c.Sentinels {
		present = append(present, s.Dir)
	}
	startOn(t, c.Sentinels, old...)
	awaitCheck(t, c, "the cluster has been recovered without them")
	refused(t, c, "failover", "decide nothing")
	primary.Expect("INCR n", "1")

	// One of them, beside the present ones. It joins them.
	killAll(c.Sentinels...)
	startOn(t, c.Sentinels, present[0], present[1], old[2])
	awaitLog(t, c.Sentinels[2], "discards its state")
	awaitWhole(t, c)
	c.Sentinels[0].Kill()
	_, replicas := c.Shard("")
	primary.Kill()
	awaitPrimary(t, replicas[0])
	replicas[0].Expect("GET k", "v")
}

func TestSentinelsOfDifferentAgesAreRecoveredByTwoCommandsAtOnce(t *testing.T) {
	t.Parallel()
	c, _, _ := unsharded(t, 1, "")
	old := backUpSentinels(t, c)
	c.Sentinels[1].Kill()
	startOn(t, c.Sentinels[1:2]) // so that the old copies name a voter that is no more
	awaitLog(t, c.Sentinels[1], " leads")
	awaitWhole(t, c)
	c.Ctl("failover")
	primary, _ := c.Shard("")
	primary.Expect("SET k v", "OK")
	killAll(c.Sentinels...)
	startOn(t, c.Sentinels, old[0], c.Sentinels[1].Dir)

	outputs := make(chan string)
	for _, s := range c.Sentinels[1:] {
		ctl := exec.CommandContext(t.Context(), harness.Program("clusterctl"), "--addr", s.Addr(), "recover", "--yes")
		go func() {
			out, _ := ctl.CombinedOutput()
			outputs <- string(out)
		}()
	}
	both := []string{<-outputs, <-outputs}
	says(t, strings.Join(both, ""), recovered)
	if slices.ContainsFunc(both, func(out string) bool {
		return !strings.Contains(out, recovered) && !strings.Contains(out, "nothing to recover")
	}) {
		t.Errorf("they said %q", both)
	}
	awaitWhole(t, c)
	if count := strings.Count(c.Sentinels[0].Log()+c.Sentinels[1].Log()+c.Sentinels[2].Log(), "has asked for a recovery"); count != 1 {
		t.Errorf("there were %d recoveries", count)
	}
	says(t, c.Sentinels[0].Do("SENTINEL GET-MASTER-ADDR-BY-NAME main"), fmt.Sprint(primary.Port))
	survivesAFailover(t, c, "")
	primary, _ = c.Shard("")
	primary.Expect("GET k", "v")
}

func TestAnInterruptedRecoveryIsRunAgain(t *testing.T) {
	t.Parallel()
	c, primary, _ := pair(t)
	primary.Expect("SET k v", "OK")
	killAll(c.Sentinels...)
	startOn(t, c.Sentinels)
	harness.Await(t, "a sentinel has begun", func() bool {
		return strings.Contains(c.Sentinels[0].Do(`SLOTKV.RECOVER {"apply":true}`), `"applied":true`)
	})
	c.Sentinels[0].Kill()
	restart(syscall.SIGKILL, c.Sentinels[1:]...)
	says(t, c.Ctl("recover --yes"), recovered)

	// The first comes back with a recovery of its own, which has been overtaken.
	c.Sentinels[0].Start()
	awaitWhole(t, c)
	survivesAFailover(t, c, "")
	primary, _ = c.Shard("")
	primary.Expect("GET k", "v")
}

func TestRecoveryNeedsTheSecretAndOpensNothing(t *testing.T) {
	t.Parallel()
	security := harness.NewSecurity(t)
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 1, Replicas: 1, Security: security})
	primary, _ := c.Shard("")
	primary.Expect("SET k v", "OK")
	lose := func(files ...string) {
		killAll(slices.Concat(c.Sentinels, c.Nodes)...)
		for _, node := range c.Nodes {
			if i := slices.Index(node.Command, "--requirepass"); i >= 0 { // so that only the cluster's users protect it
				node.Command = slices.Delete(node.Command, i, i+2)
			}
			for _, name := range files {
				harness.Must(t, os.Remove(filepath.Join(node.Dir, name)))
			}
		}
		startAll(c.Nodes...)
		startOn(t, c.Sentinels)
	}
	get := func(password string) string {
		primary, _ := c.Shard("")
		options := security.Application()
		options.Addr, options.Password = primary.Addr(), password
		client := redis.NewClient(&options)
		defer client.Close()
		return harness.Do(t, client, "GET k")
	}

	lose()
	awaitCheck(t, c, "the sentinels have no cluster")
	withoutSecret := append([]string{"--addr", c.Join(), "recover", "--yes"}, security.Flags()[2:]...)
	out, _ := exec.Command(harness.Program("clusterctl"), withoutSecret...).CombinedOutput()
	says(t, string(out), "has not proved")
	says(t, c.Ctl("recover --yes"), recovered)
	says(t, get(""), "NOAUTH")
	says(t, get(security.Password), "v")

	awaitWhole(t, c)
	lose("settings.json")
	refused(t, c, "recover --yes", "the default user's password is lost")
	says(t, c.Ctl("recover --yes --accept-data-loss"), "may have lost a change of its users")
	says(t, get(""), "NOAUTH")
	c.Ctl("config set requirepass another")
	says(t, get("another"), "v")
}
