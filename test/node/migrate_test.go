package node_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestMigrate(t *testing.T) {
	from, to := harness.Node(t, "--appendonly", "yes"), harness.Node(t)
	replica := harness.Node(t, replicaOf(from)...)
	replica.CatchUp(from)
	to.Expect("ACL SETUSER mover on >secret ~* +@all", "OK")
	from.Expect("MSET a 1 b 2 c 3 d 4", "OK")
	from.Expect("EXPIRE a 1000", "1")
	to.Expect("SET b old", "OK")
	w := dial(t, from)
	for _, step := range [][2]string{
		{`none 0 60000`, "+NOKEY"},
		{`a 0 60000 COPY`, "+OK"},
		{`a 0 60000`, "-ERR Target instance replied with error: BUSYKEY Target key name already exists."},
		{`a 0 60000 REPLACE AUTH2 mover secret`, "+OK"},
		{`"" 0 60000 KEYS b c c none`, "-ERR Target instance replied with error: BUSYKEY Target key name already exists."},
		{`d 99 60000`, "-ERR Target instance replied with error: ERR DB index is out of range"},
		{`d 0 60000 AUTH2 mover wrong`, "-ERR Target instance replied with error: WRONGPASS invalid username-password pair or user is disabled."},
		{`d 0 60000 KEYS d`, "-ERR When using MIGRATE KEYS option, the key argument must be set to the empty string"},
		{`d 0 60000 AUTH`, "-ERR syntax error"},
		{`d x 60000`, "-ERR value is not an integer or out of range"},
	} {
		w.send(fmt.Sprintf("MIGRATE 127.0.0.1 %d %s\r\n", to.Port, step[0])).expect(step[1] + "\r\n")
	}
	to.Expect("MGET a b c d", "[1 old 3 <nil>]")
	if left := to.Client.TTL(t.Context(), "a").Val().Seconds(); left < 1 || left > 1000 {
		t.Errorf("a has %v seconds left", left)
	}
	from.Expect("MGET a b c d", "[<nil> 2 <nil> 4]")

	to.Expect("CONFIG SET requirepass word", "OK")
	from.Expect(fmt.Sprintf("MIGRATE 127.0.0.1 %d d 3 60000 AUTH word", to.Port), "OK")
	dial(t, to).send("AUTH word\r\nSELECT 3\r\nGET d\r\n").expect("+OK\r\n+OK\r\n$1\r\n4\r\n")
	to.Signal(syscall.SIGSTOP)
	contains(t, from.Do("MIGRATE 127.0.0.1 %d b 0 20", to.Port), "IOERR")
	to.Kill()
	contains(t, from.Do("MIGRATE 127.0.0.1 %d b 0 60000", to.Port), "IOERR", "connecting")

	from.Expect("ACL SETUSER narrow on nopass ~a* +@all", "OK")
	w.send(fmt.Sprintf("AUTH narrow x\r\nMIGRATE 127.0.0.1 %d \"\" 0 20 KEYS a b\r\n", to.Port)).expect("+OK\r\n-NOPERM")
	converge(t, replica, from)
	from.Kill()
	from.Start().Ready().Expect("KEYS *", "[b]")
}

func TestMigrateLosesNoWriteThatComesMeanwhile(t *testing.T) {
	from, to := harness.Node(t), harness.Node(t)
	for _, command := range []string{"MSET n 1 gone 1 same 1 timed 1", "XADD x 1-1 f v", "XGROUP CREATE x g 0"} {
		from.Do("%s", command)
	}
	to.Signal(syscall.SIGSTOP)
	w := dial(t, from).send(fmt.Sprintf("MIGRATE 127.0.0.1 %d \"\" 0 60000 KEYS n gone same timed x\r\nDBSIZE\r\n", to.Port))
	harness.Await(t, "it has begun", func() bool {
		return len(from.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_migrate")) > 0
	})
	from.Expect("INCR n", "2")
	from.Expect("DEL gone", "1")
	from.Expect("EXPIRE timed 1000", "1")
	contains(t, from.Do("XREADGROUP GROUP g ann STREAMS x >"), "1-1")
	to.Signal(syscall.SIGCONT)
	w.expect("+OK\r\n:0\r\n")
	to.Expect("MGET n gone same", "[2 <nil> 1]")
	to.Expect("PERSIST timed", "1")
	contains(t, to.Do("XPENDING x g"), "ann")
}

func TestMigrateMovesAKeyThatNeverRests(t *testing.T) {
	from, to := harness.Node(t), harness.Node(t)
	const writes = 2000
	done := make(chan error)
	go func() {
		var err error
		for i := 0; i < writes && err == nil; i++ {
			err = from.Client.Incr(t.Context(), "n").Err()
		}
		done <- err
	}()
	var total int64
	for finished := false; !finished; {
		select {
		case err := <-done:
			harness.Must(t, err)
			finished = true
		default:
		}
		if reply := from.Do("MIGRATE 127.0.0.1 %d n 0 60000", to.Port); reply != "NOKEY" {
			moved, err := to.Client.GetDel(t.Context(), "n").Int64()
			if reply != "OK" || err != nil {
				t.Fatal(reply, err)
			}
			total += moved
		}
	}
	if total != writes {
		t.Errorf("%d of %d writes have arrived", total, writes)
	}
}

func TestMigrateToItselfIsRefused(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SET k v", "OK")
	contains(t, node.Do("MIGRATE 127.0.0.1 %d k 1 60000 REPLACE", node.Port), "this node itself")
	node.Expect("GET k", "v")
	node.ExpectInfo("db1", "")
}

func TestAKeyIsInOneMigrateAtATime(t *testing.T) {
	from, to := harness.Node(t), harness.Node(t)
	from.Expect("SET k v", "OK")
	to.Signal(syscall.SIGSTOP)
	command := fmt.Sprintf("MIGRATE 127.0.0.1 %d k 0 60000 REPLACE", to.Port)
	first := dial(t, from).send(command + "\r\n")
	harness.Await(t, "the first runs", func() bool { return from.Info("total_watched_keys") == "1" })
	contains(t, from.Do("%s", command), "TRYAGAIN")
	to.Signal(syscall.SIGCONT)
	first.expect("+OK\r\n")
	from.Expect(command, "NOKEY")
	to.Expect("GET k", "v")
}

func TestAMemberRefusesMigrateAndAPriority(t *testing.T) {
	node := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1}).Nodes[0]
	contains(t, node.Do("MIGRATE 127.0.0.1 %d k 0 20", node.Port), "standalone", "clusterctl move")
	contains(t, node.Do("CONFIG SET replica-priority 0"), "can only be 100")
}
