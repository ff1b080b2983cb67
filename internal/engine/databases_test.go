package engine_test

import (
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

const outOfRange = "(error) ERR DB index is out of range"

func shardedWith(t *testing.T, databases int) (*enginetest.Server, *enginetest.Client) {
	s, c := start(enginetest.Sharded(t))
	s.SetShardedDatabases(databases)
	return s, c
}

func TestAShardedEngineHasOneDatabaseAtFirst(t *testing.T) {
	_, c := start(enginetest.Sharded(t))
	c.Want("SELECT 1", outOfRange)
	c.Want("MOVE a 1", "(error) ERR MOVE is not allowed in cluster mode")
	c.Want("COPY a a DB 1", "(error) ERR Copying to another database is not allowed in cluster mode")
}

// The replies are those of Valkey with cluster-databases 4.
func TestAShardedEngineWithSeveralDatabases(t *testing.T) {
	_, c := shardedWith(t, 4)
	c.Want("SELECT 4", outOfRange)
	run(c, "SELECT 3; SET a 1")
	c.Want("MOVE a 2", "(integer) 1")
	c.Want("MOVE a 4", outOfRange)
	run(c, "SET a 3")
	c.Want("COPY a {a}b DB 1", "(integer) 1")
	c.Want("COPY a b DB 1", crossSlot)
	c.Want("COPY a a DB 4", outOfRange)
	c.Want("SWAPDB 0 1", "(error) ERR SWAPDB is not allowed in cluster mode")
	run(c, "MULTI; SELECT 1; GET a; SELECT 2; GET a")
	c.Want("EXEC", `[OK, (nil), OK, "1"]`)
	run(c, "MULTI; GET a; SELECT 1; GET b")
	c.Want("EXEC", crossSlot)
	c.Send("EVAL", "redis.call('select', 3) return redis.call('get', 'a')", "1", "a")
	c.Expect(`"3"`)
	run(c, "FLUSHDB; SELECT 3")
	c.Want("DBSIZE", "(integer) 1")
	run(c, "SELECT 0; FLUSHALL; SELECT 3")
	c.Want("DBSIZE", "(integer) 0")
}

func TestADatabaseWithKeysStaysInReach(t *testing.T) {
	s, c := shardedWith(t, 8)
	run(c, "SELECT 5; SET a 1; SELECT 0")
	s.SetShardedDatabases(1)
	replica, reader := start(enginetest.Sharded(t))
	replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), s.Log.Take())
	for _, client := range []*enginetest.Client{c, reader} {
		client.Want("SELECT 6", outOfRange)
		client.Want("SELECT 5", "OK")
		client.Want("GET a", `"1"`)
	}
	if used := s.UsedSlots(slots.Full()); used != slotsOf("a") {
		t.Errorf("the slots with keys are %s", used)
	}
	run(c, "SELECT 0; FLUSHALL")
	c.Want("SELECT 5", outOfRange)
}

func TestAnExportKeepsTheDatabasesApart(t *testing.T) {
	moving := slotsOf("a")
	drop := "slotkv.drop " + moving.String()
	for commands, want := range map[string]string{
		"SELECT 2; SET b 1; SET a 1; SET a 2; SELECT 0; DEL b":      "SELECT 2; SET a 1; SET a 2",
		"SET a 1; MOVE a 3; SELECT 3; COPY a {a}b DB 1":             "SELECT 0; SET a 1; MOVE a 3; SELECT 3; COPY a {a}b DB 1",
		"MULTI; SELECT 1; SET a 1; SELECT 2; SET a 2; EXEC; DEL a":  "SELECT 1; MULTI; SET a 1; SELECT 2; SET a 2; EXEC; DEL a",
		"MULTI; SET b 1; SELECT 2; SET b 2; FLUSHDB; EXEC; SET a 1": drop + " 2; SELECT 2; SET a 1",
		"SELECT 1; SET b 1; SELECT 0; FLUSHDB; FLUSHALL":            drop + " 0; " + drop,
		"FLUSHDB; SELECT 1; FLUSHDB":                                drop + " 0; " + drop + " 1",
	} {
		s, c := shardedWith(t, 4)
		s.Log.Export(moving)
		run(c, commands)
		wantLog(t, s.Log.TakeExport(), want)
	}
}

func TestEveryCopyHasEveryDatabase(t *testing.T) {
	r := enginetest.NewRig(t)
	send := func(commands string) {
		for _, args := range enginetest.Commands(t, logOf(commands)) {
			r.Send("", args...)
		}
	}
	send("SET a 0; SELECT 1; SET a 1; SELECT 9; SET a 9; SELECT 0")
	r.BeginSnapshots() // which end in database 9
	send("APPEND a x; COPY a {a}b DB 9; SELECT 1; FLUSHDB; SELECT 9; MOVE a 15; MULTI; SET a y; SELECT 2; SET a z; EXEC")
	if data := r.Check(); len(data) != 5 || data["1/a"] != nil {
		t.Errorf("the data is %v", data)
	}
}
