package commands_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// unchecked returns a file without a checksum.
func unchecked(write func(*rdb.Encoder)) []byte {
	e := rdb.Encoder{Buf: []byte("REDIS0004")}
	write(&e)
	e.End()
	return e.Buf
}

func writeListpack(e *rdb.Encoder, elements ...string) {
	at := e.BeginListpack()
	for _, element := range elements {
		e.Element([]byte(element))
	}
	e.EndListpack(at, len(elements))
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// writePlain writes a key whose every item has a name, and then what rest writes.
func writePlain(e *rdb.Encoder, t rdb.Type, names []string, rest func()) {
	e.Key(t, []byte("k"))
	e.Length(len(names))
	for _, name := range names {
		e.String([]byte(name))
		rest()
	}
}

func TestPartsBuildWhatCommandsWould(t *testing.T) {
	source, c := withEveryValue(t, 3000)
	c.Do(append([]string{"SADD", "wide ints", "-9223372036854775808", "32768"}, numbered("", 300)...)...)
	c.Do("SADD", "edge of a width", "-32769", "32767")
	c.Do("RPUSH", "big list", strings.Repeat("x", 70_000), "", "-4097")
	c.Do("HSETEX", "timed", "EX", "500", "FIELDS", "1", "f", "v")
	for i, name := range numbered("", 1000) {
		c.Do("XADD", "big stream", "*", fmt.Sprint("field", i/70), strings.Repeat(name, i%60), "n", name)
	}
	c.Do("XADD", "big stream", "*", "long", strings.Repeat("x", 20_000))
	c.Do("XTRIM", "big stream", "MAXLEN", "990")
	for _, key := range c.Do("KEYS", "big*").Items {
		c.Do("EXPIRE", key.Text, "1000")
	}
	files := map[string][]byte{
		"ours": source.BeginSnapshot(slots.Full()).Finish(),
		"a listpack too large for a part": unchecked(func(e *rdb.Encoder) {
			e.Key(rdb.PackedHash, []byte("k"))
			writeListpack(e, numbered("a rather long name, ", 50_000)...)
		}),
	}
	for _, pattern := range []string{"../../format/rdb/testdata/[v]*.rdb", "../../../test/node/testdata/redis/*/dump.rdb", "testdata/*.rdb"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			file, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			files[path] = file
		}
	}
	for name, file := range files {
		inParts, byCommands := enginetest.Standalone(t), enginetest.Standalone(t)
		inParts.Load(engine.FromFile, file)
		byCommands.LoadWith(byCommands.NewReplayer(engine.FromFile, nil), file)
		if diff := inParts.Data(slots.Full()).Diff(byCommands.Data(slots.Full()), 0); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		got, want := inParts.Client(), byCommands.Client()
		for _, key := range want.Do("KEYS", "*").Items {
			if a, b := got.Do("OBJECT", "ENCODING", key.Text), want.Do("OBJECT", "ENCODING", key.Text); a.Text != b.Text {
				t.Errorf("%s: %s is a %s, not a %s", name, key.Text, a.Text, b.Text)
			}
		}
		if _, err := rdb.Skim(bytes.NewReader(file)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatComesTwiceInAFileIsRefused(t *testing.T) {
	const key, member = "it comes twice", "a field or member twice"
	s := reused{enginetest.Standalone(t)}
	refused := func(name, want string, write func(*rdb.Encoder)) {
		t.Helper()
		if _, err := rdb.Load(bytes.NewReader(unchecked(write)), s.emit()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
		s.empty(t)
	}
	for _, count := range []int{2, 100, 20_000} { // the last takes several parts
		for _, prefix := range []string{"", "name"} {
			names := append(numbered(prefix, count), prefix+"0")
			refused("a set", member, func(e *rdb.Encoder) { writePlain(e, rdb.Set, names, func() {}) })
			refused("a hash", member, func(e *rdb.Encoder) { writePlain(e, rdb.Hash, names, func() { e.String(nil) }) })
			refused("a sorted set", member, func(e *rdb.Encoder) { writePlain(e, rdb.ZSet, names, func() { e.Float(float64(len(e.Buf))) }) })
			refused("a hash with deadlines", member, func(e *rdb.Encoder) {
				e.Buf = []byte("VALKEY004")
				writePlain(e, rdb.TimedHash, names, func() { e.String(nil); e.EndField(math.MaxInt64 / 2) })
			})
		}
	}
	refused("a listpack", member, func(e *rdb.Encoder) {
		e.Key(rdb.PackedHash, []byte("k"))
		writeListpack(e, "7", "a", "7", "b")
	})
	refused("an intset", member, func(e *rdb.Encoder) {
		e.Key(rdb.IntSet, []byte("k"))
		e.Ints([]int64{1, 2, 2})
	})
	_, c := withEveryValue(t, 2)
	for _, name := range []string{"text", "list", "ints", "set", "hash", "zset", "stream"} {
		value := unsealed(c.Do("DUMP", name).Text)
		refused(name, key, func(e *rdb.Encoder) { e.Buf = append(e.Buf, strings.Repeat(value[:1]+"\x01k"+value[1:], 2)...) })
	}
}

func TestSetsOfIntegersAreRestoredInEveryWidthAndOrder(t *testing.T) {
	c := enginetest.Standalone(t).Client()
	restore := func(width int, members []int64) string {
		body := binary.LittleEndian.AppendUint32(nil, uint32(width))
		body = binary.LittleEndian.AppendUint32(body, uint32(len(members)))
		for _, n := range members {
			body = append(body, binary.LittleEndian.AppendUint64(nil, uint64(n))[:width]...)
		}
		e := rdb.Encoder{Buf: []byte{byte(rdb.IntSet)}}
		e.String(body)
		e.EndPayload()
		return c.Do("RESTORE", "k", "0", string(e.Buf), "REPLACE").Text
	}
	for _, width := range []int{2, 4, 8} {
		for needed := 1; needed <= width; needed++ {
			lowest := int64(-1) << (8*needed - 1)
			all := []int64{lowest, lowest + 1, -2, -1, 0, 1, 2, 3, 4, ^lowest}
			for count := 1; count <= len(all); count++ {
				for _, members := range [][]int64{all[:count], all[len(all)-count:]} {
					want := fmt.Sprint(members)
					for at := range count { // The members at and before this place are swapped, and then the same.
						changed := slices.Clone(members)
						before := max(at-1, 0)
						changed[before], changed[at] = changed[at], changed[before]
						reply := restore(width, changed)
						var got []string
						for _, member := range c.Do("SMEMBERS", "k").Items {
							got = append(got, member.Text)
						}
						if reply != "OK" || fmt.Sprint(got) != want {
							t.Fatalf("%v in %d bytes each: %s, and the set has %v", changed, width, reply, got)
						}
						changed[at] = changed[before]
						if reply := restore(width, changed); at > 0 && reply != "ERR Bad data format" {
							t.Fatalf("%v in %d bytes each: %s", changed, width, reply)
						}
					}
				}
			}
		}
	}
}

func TestAMemberTwiceIsRefusedToAClientButNotToALog(t *testing.T) {
	s := enginetest.Standalone(t)
	c, restore := s.Client(), []string{"RESTORE", "k", "0", sealed("\x02\x02\x01a\x01a")}
	if reply := c.Do(restore...); reply.Text != "ERR Bad data format" {
		t.Errorf("got %v", reply)
	}
	var log resp.Writer
	log.Strings(restore...)
	s.Replay(s.NewReplayer(engine.FromFile, nil), log.Buf)
	c.Want("SMEMBERS k", `["a"]`)
}

// An AOF can hold any part, on any key.
func FuzzPart(f *testing.F) {
	source, _ := withEveryValue(f, 3)
	var parts [][]string
	if _, err := rdb.Load(bytes.NewReader(source.BeginSnapshot(slots.Full()).Finish()), func(batch []byte) error {
		parts = append(parts, slices.DeleteFunc(enginetest.Commands(f, batch), func(args []string) bool { return args[0] != rdb.PartCommand })...)
		return nil
	}); err != nil {
		f.Fatal(err)
	}
	for _, part := range parts {
		further := []byte(part[2])
		further[1] = 0
		binary.LittleEndian.PutUint32(further[2:], math.MaxUint32)
		f.Add([]byte(part[2]), []byte(part[3]), further, []byte(part[3]))
	}
	s := reused{enginetest.Standalone(f)}
	client := s.Client()
	f.Fuzz(func(t *testing.T, head, body, nextHead, nextBody []byte) {
		var log resp.Writer
		log.Bulks([]byte(rdb.PartCommand), []byte("k"), head, body)
		log.Bulks([]byte(rdb.PartCommand), []byte("k"), nextHead, nextBody)
		_ = s.emit()(log.Buf) // What a part that fails leaves behind must be sound too.
		client.Send("XREVRANGE", "k", "+", "-")
		client.Replies()
		s.check(t, nil)
	})
}
