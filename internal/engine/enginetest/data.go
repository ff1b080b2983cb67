package enginetest

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Data is what a server holds, whatever its encodings, by "database/key".
type Data map[string]*Value

// A Value is the command that builds it and that command's arguments, sorted if their order means nothing.
type Value struct {
	Command    string
	Items      []string
	Deadline   int64   // or 0
	Deliveries []int64 // the times of a stream's pending entries
	// FieldDeadlines are those of a hash's fields, by name.
	FieldDeadlines map[string]int64

	owner string // of the last of those
}

// Data returns the keys of some slots, dead ones too. No snapshot may be running.
func (s *Server) Data(set slots.Set) Data { return ReadData(s.t, s.BeginSnapshot(set).Finish()) }

// ReadData returns what an RDB file holds.
func ReadData(t testing.TB, file []byte) Data {
	t.Helper()
	data, db := Data{}, ""
	_, err := rdb.Decode(bytes.NewReader(file), func(batch []byte) error {
		for _, args := range Commands(t, batch) {
			switch args[0] {
			case "SELECT":
				db = args[1]
			case "XGROUP":
				data.add(db+"/"+args[2], args[0], args[3:])
			default:
				data.add(db+"/"+args[1], args[0], args[2:])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range data {
		if v.Command == "SADD" || v.Command == "HSET" || v.Command == "ZADD" {
			slices.Sort(v.Items)
		}
	}
	return data
}

func (d Data) add(name, command string, args []string) {
	if d[name] == nil {
		d[name] = &Value{Command: command}
	}
	switch v := d[name]; {
	case command == "PEXPIREAT" || command == "SET" && len(args) > 1:
		v.Deadline, _ = strconv.ParseInt(args[len(args)-1], 10, 64)
		if command == "SET" {
			v.Items = args[:1]
		}
	case command == "XADD" || command == "XGROUP" || command == rdb.StreamCommand:
		v.addToStream(command, args)
	case command == rdb.FieldsCommand:
		v.addFields(args)
	case command == "HSET" || command == "ZADD":
		for pair := range slices.Chunk(args, 2) {
			if command == "ZADD" && pair[0] == "-0" { // which only Valkey stores
				pair[0] = "0"
			}
			v.Items = append(v.Items, strconv.Quote(pair[0])+" "+pair[1])
		}
	default:
		v.Items = append(v.Items, args...)
	}
}

func (v *Value) addFields(args []string) {
	v.Command = "HSET"
	for field := range slices.Chunk(args, 3) {
		v.Items = append(v.Items, strconv.Quote(field[0])+" "+field[1])
		if deadline, _ := strconv.ParseInt(field[2], 10, 64); deadline != rdb.NoDeadline {
			if v.FieldDeadlines == nil {
				v.FieldDeadlines = map[string]int64{}
			}
			v.FieldDeadlines[field[0]] = deadline
		}
	}
}

// Commands splits a piece of a log.
func Commands(t testing.TB, log []byte) (commands [][]string) {
	for len(log) > 0 {
		args, size, err := new(resp.Parser).Next(log, nil)
		if size == 0 {
			t.Fatalf("the log goes on with %.100q: %v", log, err)
		}
		words := make([]string, len(args))
		for i, arg := range args {
			words[i] = string(arg)
		}
		commands, log = append(commands, words), log[size:]
	}
	return commands
}

// Diff describes the first key that differs, or returns "". Times may be up to slack apart.
func (d Data) Diff(want Data, slack time.Duration) string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(d)), maps.Keys(want))
	slices.Sort(names)
	near := func(a, b int64) bool { return max(a-b, b-a) <= slack.Milliseconds() }
	for _, name := range slices.Compact(names) {
		a, b := d[name], want[name]
		if a == nil || b == nil || a.Command != b.Command || !slices.Equal(a.Items, b.Items) ||
			!near(a.Deadline, b.Deadline) || !slices.EqualFunc(a.Deliveries, b.Deliveries, near) || !maps.EqualFunc(a.FieldDeadlines, b.FieldDeadlines, near) {
			return fmt.Sprintf("the key %q is\n%.2000s\nand should be\n%.2000s", name, a, b)
		}
	}
	return ""
}

// String describes a value, which may be nil.
func (v *Value) String() string {
	if v == nil {
		return "missing"
	}
	return fmt.Sprintf("%s with deadline %d: %q %v %v", v.Command, v.Deadline, v.Items, v.Deliveries, v.FieldDeadlines)
}

// Sum returns the digest of some slots. Memory is rehashed between its steps.
func (s *Server) Sum(set slots.Set) uint64 {
	digest := s.Digest(set)
	for digest.Step() {
		s.Reclaim()
		s.Compact()
	}
	return digest.Sum()
}

// A Snapshot collects an engine's snapshot as a file.
type Snapshot struct {
	snapshot *keyspace.Snapshot
	file     bytes.Buffer
	sealer   *rdb.Sealer
}

// BeginSnapshot begins a snapshot of some slots.
func (s *Server) BeginSnapshot(set slots.Set) *Snapshot {
	c := &Snapshot{snapshot: s.Snapshot(set, replication.History{ID: replication.NewID()})}
	c.sealer = rdb.NewSealer(&c.file)
	return c
}

// Step takes a step, and reports whether more remain.
func (c *Snapshot) Step() bool {
	if c.snapshot == nil {
		return false
	}
	chunk, more := c.snapshot.Step()
	_, _ = c.sealer.Write(chunk) // to memory
	if !more {
		c.snapshot = nil
		c.sealer.Close()
	}
	return more
}

// Finish takes the remaining steps and returns the file.
func (c *Snapshot) Finish() []byte {
	for c.Step() {
	}
	return c.file.Bytes()
}

// Load replays a file, and returns its stamp.
func (s *Server) Load(source engine.Source, file []byte) replication.Stamp {
	s.t.Helper()
	if source == engine.FromFile {
		return s.load(rdb.Load, s.NewReplayer(source, nil), file)
	}
	return s.LoadWith(s.NewReplayer(source, nil), file)
}

// LoadWith is Load with a replayer that may go on to a log.
func (s *Server) LoadWith(r *engine.Replayer, file []byte) replication.Stamp {
	s.t.Helper()
	return s.load(rdb.Decode, r, file)
}

func (s *Server) load(decode func(io.Reader, func([]byte) error) (replication.Stamp, error), r *engine.Replayer, file []byte) replication.Stamp {
	s.t.Helper()
	stamp, err := decode(bytes.NewReader(file), func(batch []byte) error {
		s.Replay(r, batch)
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return stamp
}

// Replay applies whole units of a log.
func (s *Server) Replay(r *engine.Replayer, log []byte) {
	s.t.Helper()
	if used, err := r.Apply(log); err != nil || used != len(log) {
		s.t.Fatalf("the replay stopped before %.300q: %v", log[used:], err)
	}
}
