package commands_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

func expireAll(s *enginetest.Server) {
	for range 3 {
		for s.Tick(time.Hour); s.Expire(); {
		}
	}
}

// The hash grows, shrinks and is copied, so that its agenda is split, merged and rebuilt.
func TestFieldsDieOnTimeAsInAModel(t *testing.T) {
	rig, random := enginetest.NewRig(t), rand.New(rand.NewPCG(1, 2))
	s, model := rig.Primary, map[string]int64{}
	do := func(format string, args ...any) {
		rig.Send("", strings.Fields(fmt.Sprintf(format, args...))...)
		rig.Client("").Replies()
	}
	for round := range 30 {
		rig.BeginSnapshots()
		now := s.Now().UnixMilli()
		for range []int{3000, 200, 10}[round/3%3] {
			field, deadline := fmt.Sprint("f", random.IntN(5000)), now+1+random.Int64N(400)
			_, exists := model[field]
			switch n := random.IntN(100); {
			case n < 60:
				do("HSETEX {a}h PXAT %d FIELDS 1 %s %s", deadline, field, strings.Repeat("v", 1+random.IntN(40)))
				model[field] = deadline
			case n < 62:
				do("HSET {a}h %s v", field)
				model[field] = 0
			case n < 90 && exists:
				do("HPEXPIREAT {a}h %d FIELDS 1 %s", deadline, field)
				model[field] = deadline
			default:
				do("HDEL {a}h %s", field)
				delete(model, field)
			}
		}
		if round%4 == 0 {
			do("COPY {a}h {a}copy")
			do("RENAME {a}copy {a}h")
		}
		rig.Wait(100 * time.Millisecond)
		expireAll(s)
		got := rig.Check()["0/{a}h"]
		for field, deadline := range model {
			if deadline != 0 && deadline < s.Now().UnixMilli() {
				delete(model, field)
			} else if got.FieldDeadlines[field] != deadline {
				t.Fatalf("round %d: %s has the deadline %d, want %d", round, field, got.FieldDeadlines[field], deadline)
			}
		}
		if len(got.Items) != len(model) {
			t.Fatalf("round %d: %d fields, want %d", round, len(got.Items), len(model))
		}
	}
}

func fillWithBriefFields(c *enginetest.Client, key string, fields int) {
	for i := range fields {
		c.Do("HSETEX", key, "PX", "10", "FIELDS", "1", fmt.Sprint("f", i), "5")
	}
}

func TestAReplicaHidesDeadFieldsAndChangesNothing(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	fillWithBriefFields(c, "h", 2000)
	fillWithBriefFields(c, "all", 3)
	c.Want("HSET h kept 1", "(integer) 1")
	c.Want("RPUSH l h", "(integer) 1")
	s.Log.Take()
	s.SetSlots(slots.Set{}, slots.Set{})
	s.Wait(time.Second)
	expireAll(s)
	for command, want := range map[string]string{
		"HGET h f1": "(nil)", "HEXISTS h f1": "(integer) 0", "HSTRLEN h f1": "(integer) 0", "HMGET h f1 kept": `[(nil), "1"]`,
		"HGETALL h": `["kept", "1"]`, "HKEYS h": `["kept"]`, "HVALS h": `["1"]`, "HSCAN h 0 COUNT 9999": `["0", ["kept", "1"]]`,
		"HRANDFIELD h": `"kept"`, "HRANDFIELD h 5": `["kept"]`, "HRANDFIELD h -2": `["kept", "kept"]`,
		"HTTL h FIELDS 2 f1 kept": "[(integer) -2, (integer) -1]", "SORT_RO l BY nosort GET *->f1": "[(nil)]",
		"HRANDFIELD all": "(nil)", "HRANDFIELD all -2": "[]", "HRANDFIELD all 2": "[]", "HGETALL all": "[]",
	} {
		c.Want(command, want)
	}
	if log := s.Log.Take(); len(log) > 0 {
		t.Errorf("it logged %.200q", log)
	}
}

// So many fields die that a command's share of the clearing does not reach the one that it names.
func TestAWriteFindsADeadFieldMissingAndSoDoesItsReplay(t *testing.T) {
	primary, replica := enginetest.Standalone(t), enginetest.Standalone(t)
	c := primary.Client()
	fillWithBriefFields(c, "h", 20_000)
	c.Want("RPUSH l h", "(integer) 1")
	primary.SetTime(primary.Now().Add(time.Second))
	c.Want("HSET h f1 1", "(integer) 1")
	c.Want("HSETNX h f2 1", "(integer) 1")
	c.Want("HINCRBY h f3 1", "(integer) 1")
	c.Want("HINCRBYFLOAT h f4 1.5", `"1.5"`)
	c.Want("HDEL h f5", "(integer) 0")
	c.Want("HPERSIST h FIELDS 1 f6", "[(integer) -2]")
	c.Want("HSETEX h FNX KEEPTTL FIELDS 1 f7 1", "(integer) 1")
	c.Want("HTTL h FIELDS 3 f3 f4 f7", "[(integer) -1, (integer) -1, (integer) -1]")
	c.Want("SORT l BY nosort GET *->f8 STORE out", "(integer) 1")
	c.Want("LRANGE out 0 -1", `[""]`)
	replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), primary.Log.Take())
	if diff := replica.Data(slots.Full()).Diff(primary.Data(slots.Full()), 0); diff != "" {
		t.Error(diff)
	}
}

func TestWritersOfBriefFieldsClearThemWithNoTimeLeftForExpiry(t *testing.T) {
	for name, keyOf := range map[string]func(int) string{
		"one hash":    func(int) string { return "h" },
		"many hashes": func(i int) string { return fmt.Sprint("h", i/4) },
	} {
		s := enginetest.Standalone(t)
		c := s.Client()
		const fields = 40_000
		for i := range fields {
			c.Do("HSETEX", keyOf(i), "PX", "10", "FIELDS", "1", fmt.Sprint(i), "v")
			if i%50 == 0 {
				s.SetTime(s.Now().Add(time.Millisecond))
			}
		}
		if left := fields - s.Stats.ExpiredFields; left > fields/10 {
			t.Errorf("%s: %d fields are left, of which 500 are alive", name, left)
		}
	}
}

func TestEveryWayOutOfAKeyTakesItOffTheListAndFreesAll(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	for _, commands := range []string{
		"DEL h", "SET h x", "FLUSHALL", "RENAME h g;DEL g", "SET g x;RENAME g h", "COPY h g;UNLINK h g", "MOVE h 1;SWAPDB 0 1;DEL h",
		"PEXPIRE h 1", "SADD g x;SUNIONSTORE h g", "PING",
	} {
		fillWithBriefFields(c, "h", 300)
		c.Do("RESTORE", "h", "0", c.Do("DUMP", "h").Text, "REPLACE")
		if s.TimedKeys(0) != 1 {
			t.Fatalf("before %s, %d keys are listed", commands, s.TimedKeys(0))
		}
		for command := range strings.SplitSeq(commands, ";") {
			c.Do(strings.Fields(command)...)
		}
		if commands == "PING" || commands == "PEXPIRE h 1" {
			s.Wait(time.Second)
			expireAll(s)
		}
		listed := s.TimedKeys(0) + s.TimedKeys(1)
		c.Do("DEL", "h", "g")
		s.ReclaimAll()
		if left := s.Usage().Memory; listed != 0 || left != 0 {
			t.Errorf("after %s, %d keys are listed and %d bytes are left", commands, listed, left)
		}
	}
}

func TestASnapshotIsInANewerDialectOnlyIfItMustBe(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	c.Want("HSETEX h PXAT 9223372036854775807 FIELDS 1 a 1", "(integer) 1")
	var past resp.Writer
	past.Strings("HSETEX", "h", "PXAT", "0", "FIELDS", "1", "b", "2")
	s.Replay(s.NewReplayer(engine.FromFile, nil), past.Buf)
	want := s.Data(slots.Full())
	for dialect, magic := range map[rdb.Dialect]string{rdb.Valkey9: "VALKEY080", rdb.Redis8: "REDIS0012"} {
		s.SetDialect(dialect)
		file := s.BeginSnapshot(slots.Full()).Finish()
		if diff := enginetest.ReadData(t, file).Diff(want, 0); diff != "" || !strings.HasPrefix(string(file), magic) {
			t.Errorf("%.9s, want %s: %s", file, magic, diff)
		}
	}
	c.Want("HPERSIST h FIELDS 1 a", "[(integer) 1]")
	if file := s.BeginSnapshot(slots.Full()).Finish(); !strings.HasPrefix(string(file), "REDIS0010") {
		t.Errorf("without deadlines it starts with %.9s", file)
	}
}

func TestRESTOREIsLoggedInTheEnginesOwnDialect(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	c.Want("HSETEX h EXAT 5000000000 FIELDS 1 a 1", "(integer) 1")
	payload := c.Do("DUMP", "h").Text
	s.SetDialect(rdb.Redis8)
	s.Log.Take()
	c.Do("RESTORE", "copy", "0", payload)
	if logged := enginetest.Commands(t, s.Log.Take())[0]; logged[2] != "0" || logged[3] != c.Do("DUMP", "h").Text {
		t.Errorf("it logged %q", logged)
	}
}

// The samples hold a small and a large hash, of which every other field has a deadline.
func TestSnapshotsWithDeadlinesOfFieldsLoad(t *testing.T) {
	for _, writer := range []string{"slotkv-valkey", "slotkv-redis", "valkey-9", "redis-8"} {
		file, err := os.ReadFile("testdata/fields-" + writer + ".rdb")
		if err != nil {
			t.Fatal(err)
		}
		s := enginetest.Standalone(t)
		s.Load(engine.FromFile, file)
		c := s.Client()
		for _, key := range []string{"small", "large"} {
			c.Want("HPEXPIRETIME "+key+" FIELDS 4 a b c d", "[(integer) 5000000000001, (integer) -1, (integer) 6000000000000, (integer) -1]")
			c.Want("HMGET "+key+" a b c", `["1", "two", "three"]`)
		}
	}
}

func TestOptionsMayFollowTheFieldsAsInRedis(t *testing.T) {
	c := enginetest.Standalone(t).Client()
	c.Want("HSETEX h FIELDS 1 a 1 EXAT 5000000000", "(integer) 1")
	c.Want("HEXPIREAT h 4000000000 FIELDS 1 a GT", "[(integer) 0]")
	c.Want("HGETEX h FIELDS 1 a PERSIST", `["1"]`)
	c.Want("HTTL h FIELDS 1 a", "[(integer) -1]")
}
