//go:build valkey

package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/resptest"
)

func TestValkeyTakesTheLogAndSnapshotsOfStreams(t *testing.T) {
	start := func() oracle {
		server := resptest.StartValkey(t, "--enable-debug-command", "yes", "--sanitize-dump-payload", "yes")
		return oracle{t: t, dir: server.Dir, client: server.Dial(t)}
	}
	replayed, loaded, s, r := start(), start(), enginetest.Standalone(t), newRun(t, true)
	r.all = []family{{name: "stream", generate: new(streamGenerator).generate}}
	c := s.Client()
	for _, size := range []int{16377, 16378, 16379, 2097145, 2097146} { // around where the size after an element grows
		c.Do("XADD", "long", "*", "f", strings.Repeat("v", size))
	}
	for round := range 5 {
		s.SetTime(time.Now())
		for _, args := range r.plan() {
			c.Send(args...)
			s.Unblock(c.Session, nil)
			c.Replies()
		}
		file := s.BeginSnapshot(slots.Full()).Finish()
		want := enginetest.ReadData(t, file)
		for _, args := range enginetest.Commands(t, s.Log.Take()) {
			if reply := replayed.client.Do(args...); strings.Contains(reply.String(), "(error)") {
				t.Fatalf("Valkey answers %.200q with %v", args, reply)
			}
		}
		if diff := replayed.data().Diff(want, 0); diff != "" {
			t.Fatalf("after the log of round %d %s", round, diff)
		}
		if err := os.WriteFile(filepath.Join(loaded.dir, "dump.rdb"), file, 0o600); err != nil {
			t.Fatal(err)
		}
		if reply := loaded.client.Do("DEBUG", "RELOAD", "NOSAVE"); reply.Kind == '-' {
			t.Fatalf("Valkey refuses the snapshot of round %d: %v", round, reply)
		}
		compareLoadedStreams(t, c, loaded)
		c.Do("DEL", "long")
	}
}

// compareLoadedStreams compares all that XINFO tells, times too, after a snapshot's way to Valkey and after the way back.
func compareLoadedStreams(t *testing.T, c *enginetest.Client, loaded oracle) {
	loaded.client.Do("SAVE")
	file, err := os.ReadFile(filepath.Join(loaded.dir, "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}
	back := enginetest.Standalone(t)
	back.Load(engine.FromFile, file)
	c.Do("HELLO", "2")
	for _, key := range c.Do("KEYS", "*").Items {
		describe := func(do func(...string) resptest.Reply) string {
			reply := do("XINFO", "STREAM", key.Text, "FULL", "COUNT", "0")
			reply.Items[3].Text, reply.Items[5].Text = "", "" // the blocks, and the tree
			return reply.String() + do("XREVRANGE", key.Text, "+", "-").String()
		}
		want := describe(c.Do)
		for place, got := range map[string]string{"in Valkey": describe(loaded.client.Do), "back here": describe(back.Client().Do)} {
			if got != want {
				t.Fatalf("%s %s is\n%.2000s\nand should be\n%.2000s", key.Text, place, got, want)
			}
		}
	}
}
