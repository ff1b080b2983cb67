package cluster_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

func closedPair(t *testing.T, sentinels int) *harness.Cluster {
	return harness.NewCluster(t, harness.Shape{Sentinels: sentinels, Shards: 1, Replicas: 1, Secret: "secret", Options: []string{"--requirepass", "first"}})
}

// everywhere sends a command to all nodes at once, as stock clients do, and expects each to agree.
func everywhere(t *testing.T, c *harness.Cluster, command string) {
	t.Helper()
	var all sync.WaitGroup
	for _, node := range c.Nodes {
		all.Go(func() {
			if got := node.Do("%s", command); got != "OK" {
				t.Errorf("%s at %s: %s", command, node.Addr(), got)
			}
		})
	}
	all.Wait()
}

func awaitLogin(t *testing.T, node *harness.Process, user, password, want string) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%s answers %s with %s", node.Addr(), password, want), func() bool {
		return strings.Contains(as(t, node.Addr(), user, password, "PING"), want)
	})
}

func TestUsersHoldThroughRestartsAndWithoutSentinels(t *testing.T) {
	t.Parallel()
	c := closedPair(t, 1)
	for _, command := range []string{
		"ACL SETUSER default >second", "ACL SETUSER default <first", "ACL SETUSER app on >apps ~\xff* +ping (+get ~a)", "ACL SETUSER gone on",
	} {
		everywhere(t, c, command)
	}
	says(t, c.Nodes[0].Do("ACL SETUSER default <mistyped"), "does not exist")
	c.Nodes[1].Expect("ACL DELUSER gone never", "1")
	c.Nodes[0].Expect("ACL DELUSER gone never", "0")
	users := c.Nodes[0].Do("ACL LIST")
	if strings.Count(users, "(") != 1 || !strings.Contains(users, "~\xff*") {
		t.Errorf("the users are %q", users)
	}
	awaitWhole(t, c)
	if shown := c.Ctl("events") + c.Ctl("status --json"); strings.Contains(shown, "second") || strings.Contains(shown, users[strings.Index(users, "#")+1:][:16]) {
		t.Errorf("a password or its hash is in %s", shown)
	}

	c.Sentinels[0].Stop()
	for _, node := range c.Nodes {
		node.Stop()
		node.Start().Ready()
		says(t, as(t, node.Addr(), "", "first", "PING"), "WRONGPASS")
		says(t, as(t, node.Addr(), "app", "apps", "PING"), "PONG")
		says(t, as(t, node.Addr(), "", "second", "CONFIG GET requirepass"), "[requirepass ]")
		says(t, node.Do("ACL SETUSER late on"), "have not been changed")
	}
	c.Sentinels[0].Start()
	awaitWhole(t, c)
	for _, node := range c.Nodes {
		node.Expect("ACL LIST", users)
	}
}

func TestWithoutAMajorityNothingChanges(t *testing.T) {
	t.Parallel()
	c := closedPair(t, 3)
	var followers []*harness.Process
	harness.Await(t, "there is a leader", func() bool {
		followers = nil
		for _, s := range c.Status().Sentinels {
			if !s.Leader {
				followers = append(followers, harness.At(c.Sentinels, s.Addr))
			}
		}
		return len(followers) == 2
	})
	followers[0].Kill()
	followers[1].Kill()
	says(t, c.Nodes[0].Do("CONFIG SET hz 20 requirepass second"), "have not been changed")
	refused(t, c, "--timeout 1s config set hz 30", "nothing has been changed")
	followers[0].Start()
	followers[1].Start()
	awaitWhole(t, c)
	says(t, as(t, c.Nodes[0].Addr(), "", "first", "CONFIG GET hz"), "[hz 10]")
}

func TestALaterNodeGetsTheUsersOrIsRefused(t *testing.T) {
	t.Parallel()
	c := closedPair(t, 1)
	c.Nodes[0].Expect("CONFIG SET requirepass second", "OK")
	for _, options := range [][]string{{"--requirepass", "other"}, {"--user", "extra on >second"}, {"--user", "default off"}} {
		node := c.NewNode(options...).Start()
		if node.Exit() == 0 {
			t.Errorf("%v has run", options)
		}
		says(t, node.Log(), "start it without requirepass")
	}
	for _, options := range [][]string{nil, {"--requirepass", "first"}, {"--requirepass", "second"}} {
		node := c.NewNode(options...).Start()
		c.Nodes = append(c.Nodes, node)
		awaitLogin(t, node, "", "", "NOAUTH")
		awaitLogin(t, node, "", "first", "WRONGPASS")
		awaitLogin(t, node, "", "second", "PONG")
	}
	harness.Await(t, "those, and no others, have joined", func() bool { return len(c.Status().Map.Nodes) == 5 })
	awaitWhole(t, c)
}

func TestAClientThatCameBeforeTheUsersIsClosed(t *testing.T) {
	t.Parallel()
	c := closedPair(t, 1)
	c.Sentinels[0].Stop()
	spare := c.NewNode().Start().Ready()
	client := redis.NewClient(&redis.Options{Addr: spare.Addr(), MaxRetries: -1})
	defer client.Close()
	early := client.Conn()
	says(t, fmt.Sprint(early.ACLSetUser(t.Context(), "intruder", "on", "nopass", "+@all").Err()), "TRYAGAIN")
	says(t, fmt.Sprint(early.ConfigSet(t.Context(), "maxmemory", "1mb").Err()), "TRYAGAIN")
	c.Sentinels[0].Start()
	awaitLogin(t, spare, "", "", "NOAUTH")
	if early.Ping(t.Context()).Err() == nil {
		t.Error("it is still logged in")
	}
	says(t, as(t, spare.Addr(), "", "first", "ACL USERS"), "[default]")
}

func TestAMemberOfAnOpenClusterTakesAdminCommandsWithoutSentinels(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Secret: "a secret of the cluster"})
	c.Sentinels[0].Stop()
	c.Nodes[0].Stop()
	c.Nodes[0].Start().Ready()
	says(t, as(t, c.Nodes[0].Addr(), "", "", "CONFIG SET hz 11"), "OK")
}

func TestADeletedUserCannotBringItselfBack(t *testing.T) {
	t.Parallel()
	c := closedPair(t, 1)
	for round := range 10 {
		everywhere(t, c, "ACL SETUSER bob on >bobs +@all")
		client := redis.NewClient(&redis.Options{Addr: c.Nodes[round%2].Addr(), Username: "bob", Password: "bobs", MaxRetries: -1})
		harness.Must(t, client.Ping(t.Context()).Err())
		deleted := later(c.Nodes[0], "ACL DELUSER bob")
		_ = client.ACLSetUser(t.Context(), "bob", "on", ">another", "+@all") // It may come first.
		says(t, <-deleted, "1")
		harness.Must(t, client.Close())
		everywhere(t, c, "ACL SETUSER other on")
		says(t, c.Nodes[0].Do("ACL USERS"), "[default other]")
	}
}

func TestAStrayNodeCannotMakeTheSecretThePassword(t *testing.T) {
	t.Parallel()
	c := closedPair(t, 1)
	c.NewNode("--requirepass", "secret").Start().Exit()
	says(t, as(t, c.Nodes[0].Addr(), "", "first", "PING"), "PONG")
}

func TestOnlyAMemberBringsAPasswordToAnOpenCluster(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, Secret: "secret"})
	stray := c.NewNode("--requirepass", "pw").Start()
	stray.Exit()
	says(t, stray.Log(), "running without a password")

	member := c.Nodes[1]
	member.Stop()
	member.Command = append(member.Command, "--requirepass", "pw")
	member.Start()
	awaitLogin(t, c.Nodes[0], "", "", "NOAUTH")
	awaitWhole(t, c)
	harness.Must(t, member.Client.ConfigSet(t.Context(), "requirepass", "").Err())
	awaitLogin(t, c.Nodes[0], "", "", "PONG")
	c.Ctl("config set requirepass again")
	awaitLogin(t, member, "", "", "NOAUTH")
	awaitLogin(t, member, "", "again", "PONG")
}

func TestACLLoadChangesTheCluster(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "users.acl")
	harness.Must(t, os.WriteFile(path, []byte("user a on >a +ping\n"), 0o600))
	c, primary, replica := pair(t, "--aclfile", path)
	harness.Must(t, os.WriteFile(path, []byte("user b on >b +ping\n"), 0o600))
	primary.Expect("ACL LOAD", "OK")
	awaitLogin(t, replica, "b", "b", "PONG")
	awaitLogin(t, replica, "a", "a", "WRONGPASS")
	replica.Stop()
	replica.Start()
	awaitWhole(t, c)
}

func TestHTTPShowsStrangersOnlyHealth(t *testing.T) {
	t.Parallel()
	ports := []string{fmt.Sprint(harness.Port(t)), fmt.Sprint(harness.Port(t))}
	c := harness.NewCluster(t, harness.Shape{
		Sentinels: 1, Shards: 1, Secret: "secret", SentinelOptions: []string{"--http-port", ports[0], "--pprof", "yes"},
		Options: []string{"--requirepass", "pw", "--user", "scraper on >scrape", "--user", "former off >former", "--user", "guest on nopass",
			"--http-port", ports[1], "--pprof", "yes"},
	})
	c.Settle()
	for _, port := range ports {
		for _, path := range []string{"/healthz", "/readyz", "/metrics", "/targets", "/debug/pprof/heap"} {
			for _, login := range []string{"", "default:wrong@", "former:former@", "guest:@", "default:pw@", ":pw@", "scraper:scrape@"} {
				response, err := http.Get("http://" + login + "127.0.0.1:" + port + path)
				harness.Must(t, err)
				harness.Must(t, response.Body.Close())
				admitted := strings.HasSuffix(path, "z") || slices.Contains([]string{"default:pw@", ":pw@", "scraper:scrape@"}, login)
				if (response.StatusCode != http.StatusUnauthorized) != admitted {
					t.Errorf("%s%s%s: %s", login, port, path, response.Status)
				}
			}
		}
	}
}
