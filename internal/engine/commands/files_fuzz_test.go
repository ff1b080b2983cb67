package commands_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/aof"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/slots"
)

// These targets take a file's bytes through its reader into an engine. Nothing may panic or leak, and
// whatever has loaded must make a snapshot that loads again.

// smallEnough is the most data that a target saves again. A few bytes can make a string of 512 MB.
const smallEnough = 1 << 20

// reused spares each input the making of an engine, which takes far longer than loading it.
type reused struct{ *enginetest.Server }

func (s reused) emit() func([]byte) error {
	r := s.NewReplayer(engine.FromFile, nil)
	return func(batch []byte) error {
		used, err := r.Apply(batch)
		if err == nil && used < len(batch) {
			err = errors.New("the batch ends inside a transaction")
		}
		return err
	}
}

func (s reused) empty(t *testing.T) {
	if s.Usage().Keys > 0 {
		s.Clear()
	}
	s.ReclaimAll()
	if s.Usage().Memory != 0 {
		t.Fatalf("an empty engine holds %d bytes", s.Usage().Memory)
	}
	s.Log.Take()
}

func (s reused) check(t *testing.T, loadErr error) {
	if usage := s.Usage(); loadErr == nil && usage.Keys > 0 && usage.Memory < smallEnough {
		file := s.BeginSnapshot(slots.Full()).Finish()
		s.empty(t)
		if _, err := rdb.Load(bytes.NewReader(file), s.emit()); err != nil || s.Usage().Keys != usage.Keys {
			t.Fatalf("%d of %d keys came back: %v", s.Usage().Keys, usage.Keys, err)
		}
	}
	s.empty(t)
}

func addSamples(f *testing.F, pattern string) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		f.Fatal("no sample is at", pattern)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
}

func FuzzRDB(f *testing.F) {
	addSamples(f, "../../format/rdb/testdata/*.rdb")
	addSamples(f, "../../../test/node/testdata/redis/*/dump.rdb")
	seeds, c := withEveryValue(f, 2)
	f.Add(seeds.BeginSnapshot(slots.Full()).Finish())
	for _, key := range c.Do("KEYS", "*").Items { // in files with no checksum, which still load after a change
		if value := unsealed(c.Do("DUMP", key.Text).Text); key.Text != "bloom" && key.Text != "cuckoo" {
			f.Add([]byte("REDIS0004" + value[:1] + "\x01k" + value[1:] + "\xff"))
		} else {
			f.Add([]byte("REDIS0004" + value + "\xff"))
		}
	}
	s := reused{enginetest.Standalone(f)}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := rdb.Decode(bytes.NewReader(file), s.emit())
		s.check(t, err)
		_, err = rdb.Load(bytes.NewReader(file), s.emit())
		s.check(t, err)
	})
}

func FuzzRestore(f *testing.F) {
	_, c := withEveryValue(f, 2)
	for _, key := range c.Do("KEYS", "*").Items {
		f.Add(unsealed(c.Do("DUMP", key.Text).Text))
	}
	s := reused{enginetest.Standalone(f)}
	client := s.Client()
	f.Fuzz(func(t *testing.T, value string) {
		client.Send("RESTORE", "k", "0", sealed(value))
		if reply := client.Replies()[0]; (reply.Kind == '-') != (s.Usage().Keys == 0) {
			t.Fatalf("%v, with %d keys", reply, s.Usage().Keys)
		}
		s.check(t, nil)
	})
}

func FuzzAOF(f *testing.F) {
	addSamples(f, "../../format/aof/testdata/*/*.aof")
	addSamples(f, "../../../test/node/testdata/redis/*/*.aof")
	seeds, _ := withEveryValue(f, 2)
	f.Add(append(seeds.BeginSnapshot(slots.Full()).Finish(), seeds.Log.Take()...))
	o := aof.Options{Dir: f.TempDir(), Name: "a", InParts: true}
	if err := os.WriteFile(filepath.Join(o.Dir, "a.manifest"), []byte("file log seq 1 type i\n"), 0o600); err != nil {
		f.Fatal(err)
	}
	s, path := reused{enginetest.Standalone(f)}, filepath.Join(o.Dir, "log")
	f.Fuzz(func(t *testing.T, file []byte) {
		_ = os.Remove(path) // Writing over a file makes some file systems sync it.
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		_, _, err := aof.Load(o, s.emit(), func(string) {})
		s.check(t, err)
	})
}
