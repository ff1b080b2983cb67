package engine_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// logOf encodes commands that have "; " between them.
func logOf(commands string) []byte {
	var w resp.Writer
	for command := range strings.SplitSeq(commands, "; ") {
		w.Strings(strings.Fields(command)...)
	}
	return w.Buf
}

func TestAReplayAppliesWholeUnitsHoweverTheyArrive(t *testing.T) {
	units := [][]byte{
		logOf("INCR n"), []byte("\n"), logOf("MULTI; " + strings.Repeat("INCR n; ", 70) + "EXEC"), logOf("PING"),
		logOf("multi; INCR n; SET word exec; exec"), logOf("MULTI; EXEC"), logOf("INCR n"),
	}
	log := slices.Concat(units...)
	s, c := start(enginetest.Standalone(t))
	for piece := 1; piece <= len(log); piece += 1 + piece/8 {
		c.Do("SET", "n", "0")
		s.Log.Take()
		r, used := s.NewReplayer(engine.FromPrimary, nil), 0
		for arrived := 0; arrived < len(log); {
			arrived = min(arrived+piece, len(log))
			n, err := r.Apply(slices.Clone(log[used:arrived]))
			used += n
			whole := 0
			for i := 0; i < len(units) && whole+len(units[i]) <= arrived; i++ {
				whole += len(units[i])
			}
			if err != nil || used != whole {
				t.Fatalf("in pieces of %d, %d of %d bytes were used, want %d: %v", piece, used, arrived, whole, err)
			}
			got, _ := resp.ParseInt([]byte(c.Do("GET", "n").Text))
			if want := bytes.Count(log[:whole], []byte("INCR")); int(got) != want {
				t.Fatalf("in pieces of %d, after %d bytes n is %d, want %d", piece, arrived, got, want)
			}
		}
		if !bytes.Equal(s.Log.Take(), log) {
			t.Fatalf("in pieces of %d, the replica's log is not its primary's", piece)
		}
	}
}

func TestAReplayStopsAtWhatItCannotApply(t *testing.T) {
	for log, want := range map[string]string{
		string(logOf("NOSUCH x")):                     `replaying "NOSUCH": slotkv lacks this command, whose key or first argument is "x"`,
		string(logOf("SET a")):                        `replaying "SET": ERR wrong number of arguments for 'set' command`,
		string(logOf("SUBSCRIBE news")):               `replaying "SUBSCRIBE": it has no place in a log`,
		string(logOf("SELECT 16")):                    `replaying "SELECT": ERR DB index is out of range`,
		string(logOf("MULTI; SET a x; INCR a; EXEC")): `replaying "INCR": ERR value is not an integer or out of range`,
		string(logOf("slotkv.drop 16384")):            `replaying "slotkv.drop": ERR "16384" is not a slot or a range of slots between 0 and 16383`,
		"*1\r\n$-2\r\n":                               "ERR Protocol error: invalid bulk length",
	} {
		s, _ := start(enginetest.Standalone(t))
		if used, err := s.NewReplayer(engine.FromPrimary, nil).Apply([]byte(log)); used != 0 || err == nil || err.Error() != want {
			t.Errorf("%q: %d bytes were used: %v", log, used, err)
		}
	}
}

func TestAReplayNeverBlocks(t *testing.T) {
	s, _ := start(enginetest.Standalone(t))
	s.Replay(s.NewReplayer(engine.FromFile, nil), logOf("BLPOP q 0"))
	if s.Usage().Blocked != 0 {
		t.Error("it is blocked")
	}
}

func TestAPrimarysLogServesBlockedReadsAndNoBlockedWrite(t *testing.T) {
	s, reader := start(enginetest.Standalone(t))
	popper := s.Client()
	reader.Want("XREAD BLOCK 0 STREAMS s $")
	popper.Want("BLPOP q 0")
	log := logOf("RPUSH q x; XADD s 1-1 f v")
	s.Replay(s.NewReplayer(engine.FromPrimary, nil), log)
	reader.Expect(`[["s", [["1-1", ["f", "v"]]]]]`)
	if own := s.Log.Take(); reader.Wakes != 1 || !popper.Blocked() || !bytes.Equal(own, log) {
		t.Errorf("the reader woke %d times, the pop got %v, and the log has %q", reader.Wakes, popper.Replies(), own)
	}
}

func TestWhatEachSourceLogsAndAnnounces(t *testing.T) {
	for source, want := range map[engine.Source]struct {
		log    string
		events int
	}{
		engine.FromFile:    {"", 0},
		engine.FromPrimary: {"PING; SELECT 0; MULTI; SET a 1; SET {a}b 2; EXEC", 2},
		engine.FromShard:   {"MULTI; SET a 1; SET {a}b 2; EXEC", 0},
	} {
		s, c := start(enginetest.Sharded(t))
		listener := s.Client()
		s.SetNotifications("KA")
		run(listener, "PSUBSCRIBE *")
		run(c, "WATCH a; MULTI")
		s.Replay(s.NewReplayer(source, nil), logOf("PING; SELECT 0; MULTI; SET a 1; SET {a}b 2; EXEC"))
		wantLog(t, s.Log.Take(), want.log)
		if events := listener.Replies(); len(events) != want.events || listener.Wakes != min(want.events, 1) {
			t.Errorf("source %d announced %v with %d wake-ups", source, events, listener.Wakes)
		}
		c.Want("EXEC", "(nil array)")
	}
}

func TestTheSelectedDatabaseOutlastsALinkAndAPromotion(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	s.Replay(s.NewReplayer(engine.FromPrimary, nil), logOf("SELECT 3"))
	s.Replay(s.NewReplayer(engine.FromPrimary, nil), logOf("SET a 3"))
	s.Log.Take()
	run(c, "SET a 0; SELECT 3")
	c.Want("GET a", `"3"`)
	wantLog(t, s.Log.Take(), "SELECT 0; SET a 0")
}

func TestAnExportHasTheRecordsOfItsSlots(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	run(c, "SET {a}old 1 PX 5; SET {b}old 1 PX 5; SET {a}watched 1 PX 5; WATCH {a}watched")
	s.Log.Export(slotsOf("a"))
	s.SetTime(epoch.Add(time.Second))
	// The watched key expires during a transaction of another slot.
	run(c, "MULTI; SET b 1; SET b 2; EXEC; SET b 3; MULTI; SET a 1; GET {a}old; EXEC; SPUBLISH a x; GET {b}old")
	wantLog(t, s.Log.TakeExport(), "SELECT 0; DEL {a}watched; MULTI; SET a 1; DEL {a}old; EXEC")

	for commands, want := range map[string]string{
		"MULTI; SET a 2; FLUSHALL; SET a 3; EXEC":        "MULTI; SET a 2; slotkv.drop 15495; SET a 3; EXEC",
		"MULTI; SET b 2; FLUSHDB; EXEC":                  "slotkv.drop 15495 0",
		"MULTI; FUNCTION FLUSH; SET a 2; EXEC":           "SET a 2",
		"MULTI; SPUBLISH a x; SET a 2; SET {a}b 2; EXEC": "MULTI; SET a 2; SET {a}b 2; EXEC",
		"EVAL redis.call('set','a',4) 0":                 "set a 4",
	} {
		run(c, commands)
		wantLog(t, s.Log.TakeExport(), want)
	}
	s.Log.Export(slots.Set{})
	run(c, "SET a 3")
	wantLog(t, s.Log.TakeExport(), "")
}

func TestOnlyAFlushOfImportedKeysInvalidatesTheImport(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	s.SetSlots(slots.Full().Without(slotsOf("a")), slotsOf("a"))
	run(c, "SET own 1; FLUSHALL; FUNCTION FLUSH")
	before := s.Flushes()
	s.Replay(s.NewReplayer(engine.FromShard, nil), logOf("SET a 1; slotkv.drop 15495; SET a 2"))
	during := s.Flushes()
	run(c, "FLUSHALL")
	if after := s.Flushes(); before != 0 || during != 0 || after != 1 {
		t.Errorf("the flushes were counted as %d, %d and %d", before, during, after)
	}
}

func TestImportedSlotsAreHiddenUntilTheyAreOwned(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	coming := slotsOf("a")
	run(c, "SET own 1")
	s.SetSlots(slots.Full().Without(coming), coming)
	s.Replay(s.NewReplayer(engine.FromShard, nil), logOf("SET a 1; SET {a}dead 1 PXAT 1; APPEND {a}dead 2"))
	s.Wait(time.Second)
	c.Want("DBSIZE", "(integer) 1")
	c.Want("KEYS *", `["own"]`)
	c.Want("SCAN 0", `["0", ["own"]]`)
	for range 20 {
		c.Want("RANDOMKEY", `"own"`)
	}
	if slot := slots.Of([]byte("a")); s.SlotSize(0, slot) != 2 || len(s.SlotKeys(0, slot, 10)) != 0 {
		t.Errorf("the slot has %d keys, and shows %q", s.SlotSize(0, slot), s.SlotKeys(0, slot, 10))
	}

	s.SetSlots(slots.Full(), slots.Set{})
	s.Wait(0)
	c.Want("DBSIZE", "(integer) 2")
}

func TestSlotsAreDroppedByALogRecordThatNoClientMaySend(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	run(c, "SET a 1; SET b 1")
	c.Want("slotkv.drop 0-16383", "(error) ERR unknown command 'slotkv.drop', with args beginning with: '0-16383' ")
	run(c, "WATCH {a}missing; MULTI")
	s.Drop(slotsOf("a"))
	c.Want("EXEC", "(nil array)")
	c.Want("KEYS *", `["b"]`)

	replica, reader := start(enginetest.Sharded(t))
	replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), s.Log.Take())
	reader.Want("KEYS *", `["b"]`)
}

func TestSlotKeysStaysInItsSlot(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	run(c, "MSET {b}1 x {b}2 x {b}3 x; SET a x")
	b := slots.Of([]byte("b"))
	for _, test := range []struct {
		slot        slots.Slot
		limit, want int
	}{{b, 10, 3}, {b, 2, 2}, {b, 0, 0}, {b - 1, 10, 0}, {0, 10, 0}, {slots.Count - 1, 10, 0}} {
		if got := s.SlotKeys(0, test.slot, test.limit); len(got) != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
