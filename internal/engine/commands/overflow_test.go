package commands_test

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// These tests take counters and sizes to their limits. Whatever a primary accepts, its copies must load.

const greatest = "9223372036854775807"

// sendAll sends commands with commas between them, none of which may fail.
func sendAll(t *testing.T, r *enginetest.Rig, commands string) {
	t.Helper()
	for command := range strings.SplitSeq(commands, ",") {
		r.Send("", strings.Fields(command)...)
		if reply := r.Client("").Replies()[0]; reply.Kind == '-' {
			t.Fatal(command, reply)
		}
	}
}

func TestAStreamsCountersStopAtTheirLimit(t *testing.T) {
	for _, commands := range []string{
		"XGROUP CREATE s g 1-1 ENTRIESREAD " + greatest,
		"XSETID s 2-1 ENTRIESADDED " + greatest + ",XADD s 3-1 f v,XADD s 4-1 f v,XGROUP CREATE s g 0",
	} {
		r := enginetest.NewRig(t)
		r.BeginSnapshots()
		sendAll(t, r, "XADD s 1-1 f v,XADD s 2-1 f v,"+commands+",XREADGROUP GROUP g c STREAMS s >")
		r.Check()
		if info := r.Client("").Do("XINFO", "STREAM", "s", "FULL").String(); !strings.Contains(info, `"entries-read", (integer) `+greatest) {
			t.Errorf("after %s: %s", commands, info)
		}
	}
}

func TestALogWithACounterThatOverflowedLoads(t *testing.T) {
	var log resp.Writer
	for command := range strings.SplitSeq("XADD s 1-1 f v,XADD s 2-1 f v,XGROUP CREATE s g 1-1 ENTRIESREAD "+greatest+
		",XGROUP SETID s g 2-1 ENTRIESREAD -9223372036854775808,slotkv.stream s history 2-1 0-0 -9223372036854775807,SET after 1", ",") {
		log.Strings(strings.Fields(command)...)
	}
	s := enginetest.Standalone(t)
	s.Replay(s.NewReplayer(engine.FromFile, nil), log.Buf)
	c := s.Client()
	c.Want("GET after", `"1"`)
	c.Want("XREADGROUP GROUP g c STREAMS s >", "(nil array)")
	if info := c.Do("XINFO", "STREAM", "s").String(); !strings.Contains(info, `"entries-added", (integer) `+greatest) {
		t.Error(info)
	}
	c.Want("XGROUP SETID s g 0 ENTRIESREAD -2", "(error) ERR value for ENTRIESREAD must be positive or -1")
}

func TestACuckooFiltersCountersStopAtTheirLimit(t *testing.T) {
	r := enginetest.NewRig(t)
	sendAll(t, r, "CF.RESERVE c 100,CF.INSERT c ITEMS a a a a,CF.DEL c a")
	counters := func(items, deleted uint64) string {
		return string(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, items), deleted))
	}
	payload := unsealed(r.Client("").Do("DUMP", "c").Text)
	for _, count := range []uint64{1 << 62, 1<<63 - 1} {
		r.Send("", "RESTORE", "c", "0", sealed(strings.Replace(payload, counters(3, 1), counters(count, count), 1)), "REPLACE")
		r.Client("").Expect("OK")
		sendAll(t, r, "CF.DEL c a,CF.ADD c b,CF.ADD c c")
		r.Check()
		if info := r.Client("").Do("CF.INFO", "c").String(); strings.Count(info, strconv.Itoa(1<<62)) != 2 {
			t.Error(info)
		}
	}
}

// An empty filter takes addresses, and no memory.
func TestRunningOutOfAddressesIsAnError(t *testing.T) {
	const filters, refusal = 600, "OOM command not allowed: the node holds all the data that it can address"
	for name, fill := range map[string]func(*enginetest.Client) string{
		"transaction": func(c *enginetest.Client) string {
			c.Do("MULTI")
			for i := range filters {
				c.Do("BF.RESERVE", strconv.Itoa(i), "0.01", "500000000")
			}
			return c.Do("EXEC").String()
		},
		"script": func(c *enginetest.Client) string {
			return c.Do("EVAL", "for i = 0, ARGV[1] do redis.call('BF.RESERVE', i, '0.01', 500000000) end", "0", strconv.Itoa(filters)).String()
		},
	} {
		primary, replica := enginetest.Standalone(t), enginetest.Standalone(t)
		c := primary.Client()
		if reply := fill(c); !strings.Contains(reply, refusal) {
			t.Fatalf("the %s got %.200s", name, reply)
		}
		// The replica has data of its own to free, and a snapshot goes on after the last filter.
		fill(replica.Client())
		replica.Clear()
		var after resp.Writer
		after.Strings("SET", "after", "1")
		replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), append(primary.Log.Take(), after.Buf...))
		if got, want := replica.Usage().Keys, primary.Usage().Keys+1; got != want {
			t.Errorf("after the %s the replica has %d keys, want %d", name, got, want)
		}
		c.Want("FLUSHALL SYNC", "OK")
		primary.ReclaimAll()
		c.Want("SET k v", "OK")
	}
}

func TestALogMayUseMoreDatabasesThanItsReaderHas(t *testing.T) {
	primary := enginetest.Standalone(t)
	c := primary.Client()
	for command := range strings.SplitSeq("SET a 1,COPY a b DB 3,MOVE a 5,SWAPDB 3 7,SELECT 9,SET c 3", ",") {
		c.Do(strings.Fields(command)...)
	}
	want := primary.Data(slots.Full())
	replica, restarted := enginetest.WithDatabases(t, 2), enginetest.WithDatabases(t, 2)
	replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), primary.Log.Take())
	restarted.Load(engine.FromFile, primary.BeginSnapshot(slots.Full()).Finish())

	restarted.Log.Restart(0, 12) // the log may have selected one that has no keys
	restarted.NewReplayer(engine.FromPrimary, nil)
	for _, s := range []*enginetest.Server{replica, restarted} {
		if diff := s.Data(slots.Full()).Diff(want, 0); diff != "" {
			t.Error(diff)
		}
		reader := s.Client()
		reader.Want("SELECT 9", "OK")
		reader.Want("GET c", `"3"`)
		reader.Want("SELECT 13", "(error) ERR DB index is out of range")
	}
}
