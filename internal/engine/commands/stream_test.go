package commands_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestStreamTimes(t *testing.T) {
	s := enginetest.Standalone(t)
	s.SetTime(time.UnixMilli(5000))
	c := s.Client()
	c.Want("XADD s * f v", `"5000-0"`)
	c.Want("XGROUP CREATE s g 0", "OK")
	c.Want("XREADGROUP GROUP g ann STREAMS s >", `[["s", [["5000-0", ["f", "v"]]]]]`)
	s.Wait(70 * time.Millisecond)
	c.Want("XREADGROUP GROUP g ann STREAMS s >", "(nil array)")
	c.Want("XCLAIM s g bob 71 5000-0", "[]")
	s.Wait(30 * time.Millisecond)

	restarted := enginetest.Standalone(t)
	restarted.SetTime(s.Now())
	restarted.Load(engine.FromFile, s.BeginSnapshot(slots.Full()).Finish())
	for _, c := range []*enginetest.Client{c, restarted.Client()} {
		c.Want("XPENDING s g IDLE 100 - + 1", `[["5000-0", "ann", (integer) 100, (integer) 1]]`)
		c.Want("XINFO CONSUMERS s g", `[["name", "ann", "pending", (integer) 1, "idle", (integer) 30, "inactive", (integer) 100], `+
			`["name", "bob", "pending", (integer) 0, "idle", (integer) 30, "inactive", (integer) -1]]`)
	}
}

func TestStreamReadsAreRoutedAndGatedByTheirKeys(t *testing.T) {
	s := enginetest.Sharded(t)
	c := s.Client()
	c.Want("XGROUP CREATE {a}1 streams $ MKSTREAM", "OK")
	c.Want("XADD {a}1 1 f v", `"1-0"`)
	c.Want("XREAD STREAMS {a}1 {b}1 0 0", "(error) CROSSSLOT Keys in request don't hash to the same slot")
	c.Do("XREADGROUP", "GROUP", "streams", "{b}", "STREAMS", "{a}1", ">")
	written := s.Log.End()
	if c.Needs != written {
		t.Errorf("a delivery waits for offset %d of %d", c.Needs, written)
	}
	c.Want("SET {b}2 v", "OK")
	for _, read := range []string{"XREAD COUNT 1 STREAMS {a}1 {a}2 0 0", "XPENDING {a}1 streams"} {
		reader := s.Client()
		reader.Do(strings.Fields(read)...)
		if reader.Needs != written {
			t.Errorf("%s waits for offset %d, not %d", read, reader.Needs, written)
		}
	}
}

func TestStreamCommandsDoNotAllocate(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	c.Want("XGROUP CREATE s g $ MKSTREAM", "OK")
	var batch []engine.Request
	for _, command := range []string{
		"XADD s MAXLEN ~ 500 * job 7 state new", "XREADGROUP GROUP g ann COUNT 1 STREAMS s >", "XREAD COUNT 2 STREAMS s 0",
		"XRANGE s - + COUNT 2", "XACK s g 1-1", "XAUTOCLAIM s g ann 0 " + lastStreamID,
	} {
		batch = append(batch, engine.Request{Session: c.Session, Args: bytes.Fields([]byte(command))})
	}
	if allocs := testing.AllocsPerRun(1000, func() {
		s.Prepare(batch)
		for i := range batch {
			s.Execute(&batch[i])
		}
		c.Reply.Rewind(0)
		s.Log.Take()
	}); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

// The sample was saved by Valkey 9.1 without compression and checksum, so that damage reaches the decoder.
func TestDamagedStreamsAreRefusedOrSound(t *testing.T) {
	sound, err := os.ReadFile("testdata/streams-valkey-9.rdb")
	if err != nil {
		t.Fatal(err)
	}
	s := enginetest.Standalone(t)
	c := s.Client()
	s.Load(engine.FromFile, sound)
	c.Want("XRANGE s - +", `[["2-0", ["n", "-5000"]], ["3-1", ["other", "fields", "a", ""]], ["4-0", ["n", "x"]]]`)
	c.Want("XPENDING s g", `[(integer) 3, "1-0", "3-1", [["ann", "2"], ["bob", "1"]]]`)
	c.Want("XINFO GROUPS empty", "[]")
	for at := bytes.Index(sound, []byte("aof-base")) + 15; at < len(sound); at++ {
		for _, flip := range []byte{1, 0x80} {
			file := slices.Clone(sound)
			file[at] ^= flip
			s.Clear()
			if _, err := rdb.Load(bytes.NewReader(file), reused{s}.emit()); err != nil {
				continue
			}
			c.Do("XINFO", "STREAM", "s", "FULL")
			c.Do("XREADGROUP", "GROUP", "g", "ann", "STREAMS", "s", "s", "0", ">")
			c.Do("XADD", "s", "*", "f", "v")
			s.Data(slots.Full())
		}
	}
}
