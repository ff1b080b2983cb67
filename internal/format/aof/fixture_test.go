package aof

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

var (
	first  = replication.History{ID: strings.Repeat("a", 40), Epoch: 1}
	second = replication.History{ID: strings.Repeat("b", 40), Epoch: 2, PrevID: first.ID, PrevEpoch: 1, Fork: 1000}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// records frames commands that are written as "SET a 1; SET b 2".
func records(commands string) []byte {
	var w resp.Writer
	for command := range strings.SplitSeq(commands, "; ") {
		w.Strings(strings.Fields(command)...)
	}
	return w.Buf
}

// snapshot returns a sealed RDB in which a key of database 0 is 1.
func snapshot(key string, at replication.Stamp) []byte {
	var e rdb.Encoder
	e.Header()
	e.Stamp(at)
	e.Key(rdb.String, []byte(key))
	e.String([]byte("1"))
	e.End()
	var out bytes.Buffer
	sealer := rdb.NewSealer(&out)
	_, _ = sealer.Write(e.Buf)
	_ = sealer.Close()
	return out.Bytes()
}

// A fixture plays the node.
type fixture struct {
	*Log
	Options
	t        testing.TB
	at       replication.Stamp
	notified chan struct{}
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, at: replication.Stamp{History: first, Offset: 100}, notified: make(chan struct{}, 1)}
	f.Options = Options{Dir: filepath.Join(t.TempDir(), "appendonlydir"), Name: "appendonly.aof", Fsync: No, Notify: func() { wake(f.notified) }}
	t.Cleanup(func() {
		if f.Log != nil {
			_ = f.Close()
		}
	})
	return f
}

func (f *fixture) create(empty bool) *fixture {
	var err error
	f.Log, err = Create(f.Options, f.at, empty)
	must(f.t, err)
	return f
}

func (f *fixture) open() {
	var err error
	f.Log, err = Open(f.Options, f.at)
	must(f.t, err)
}

func (f *fixture) close() {
	log := f.Log
	f.Log = nil
	must(f.t, log.Close())
}

// await looks at Progress only when notified, as the loop does.
func (f *fixture) await(reached func(Progress) bool) {
	f.t.Helper()
	for !reached(f.Progress()) {
		select {
		case <-f.notified:
		case <-time.After(time.Minute):
			f.t.Fatalf("stuck at %+v", f.Progress())
		}
	}
}

func (f *fixture) written(p Progress) bool { return p.Written == f.at.Offset && p.Err == nil }
func (f *fixture) synced(p Progress) bool  { return p.Synced == f.at.Offset && p.Err == nil }
func failing(p Progress) bool              { return p.Err != nil }

func (f *fixture) append(commands string) {
	data := records(commands)
	f.at.Offset += replication.Offset(len(data))
	f.Append(data, f.at.Offset)
}

// put appends commands as a frame of their own.
func (f *fixture) put(commands string) {
	f.t.Helper()
	f.append(commands)
	f.await(f.written)
}

func (f *fixture) rewrite(key string) *Rewrite {
	r := f.BeginRewrite(f.at)
	_, err := r.Write(snapshot(key, f.at))
	must(f.t, err)
	return r
}

func (f *fixture) read(name string) []byte {
	data, err := os.ReadFile(f.path(name))
	must(f.t, err)
	return data
}

func (f *fixture) set(name string, data ...[]byte) {
	must(f.t, os.MkdirAll(f.Dir, 0o750))
	_ = os.Remove(f.path(name)) // Writing over a file makes some file systems sync it.
	must(f.t, os.WriteFile(f.path(name), slices.Concat(data...), 0o600))
}

// loaded is what Load gave.
type loaded struct {
	commands string // as "0:SET a 1; 3:SET b 2", with the databases and without the SELECTs
	at       replication.Stamp
	found    bool
	warnings string
	err      error
}

func (f *fixture) load() (l loaded) {
	var commands []string
	var db string
	l.at, l.found, l.err = Load(f.Options, func(batch []byte) error {
		for in := resp.NewStream(bytes.NewReader(batch), len(batch)); ; {
			args, _, err := in.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			must(f.t, err)
			if len(args) == 2 && strings.EqualFold(string(args[0]), "SELECT") {
				db = string(args[1])
			} else {
				commands = append(commands, db+":"+string(bytes.Join(args, []byte(" "))))
			}
		}
	}, func(text string) { l.warnings += text })
	l.commands = strings.Join(commands, "; ")
	return l
}

// wantLoad loads the files as they are, which with the Log open is what a killed process would find.
func (f *fixture) wantLoad(commands string) {
	f.t.Helper()
	if got, want := f.load(), (loaded{commands: commands, at: f.at, found: true}); got != want {
		f.t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func (f *fixture) wantRefusal(text string) {
	f.t.Helper()
	if got := f.load(); got.err == nil || !strings.Contains(got.err.Error(), text) {
		f.t.Fatalf("got %+v, want %s", got, text)
	}
}

func (f *fixture) wantFiles(want string) {
	f.t.Helper()
	entries, err := os.ReadDir(f.Dir)
	must(f.t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, strings.TrimPrefix(entry.Name(), f.Name+"."))
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("the folder holds %s, want %s", got, want)
	}
}

// story writes a base, both kinds of frame, and a transaction. testdata/format-1 holds the result.
func (f *fixture) story() {
	f.create(false)
	f.put("SET gone 1; SELECT 2")
	f.at.DB = 2
	r := f.rewrite("base")
	f.put("SET a 1; PING")
	must(f.t, r.Commit())
	f.at.History = second
	f.SetHistory(f.at)
	f.put("MULTI; INCR a; SELECT 5; SET b 2; EXEC; REPLCONF GETACK *")
	f.at.DB = 5
	f.close()
}

const storyCommands = "0:SET base 1; 2:SET a 1; 2:PING; 2:MULTI; 2:INCR a; 5:SET b 2; 5:EXEC; 5:REPLCONF GETACK *"
