//go:build valkey

package commands_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/resptest"
)

func TestValkeyAndWeRestoreEachOthersPayloads(t *testing.T) {
	source, from := withEveryValue(t, 1000)
	from.Want("DEL bloom cuckoo", "(integer) 2")
	valkey := resptest.StartValkey(t, "--sanitize-dump-payload", "yes").Dial(t)
	target := enginetest.Standalone(t)
	for _, key := range from.Do("KEYS", "*").Items {
		there := valkey.Do("RESTORE", key.Text, "0", from.Do("DUMP", key.Text).Text)
		back := target.Client().Do("RESTORE", key.Text, "0", valkey.Do("DUMP", key.Text).Text)
		if there.Text != "OK" || back.Text != "OK" {
			t.Errorf("%s: Valkey answered %v, and we %v", key.Text, there, back)
		}
	}
	if diff := target.Data(slots.Full()).Diff(source.Data(slots.Full()), 0); diff != "" {
		t.Error(diff)
	}
}

func compressedSnapshot(t *testing.T, s *enginetest.Server) []byte {
	var indexer rdb.Indexer
	var indexed, file bytes.Buffer
	snapshot := s.Snapshot(slots.Full(), replication.History{})
	snapshot.NoteLong()
	for more := true; more; {
		var chunk []byte
		chunk, more = snapshot.Step()
		indexer.Add(chunk, snapshot.Long(), func(p []byte) { indexed.Write(p) })
	}
	sealer := rdb.NewSealer(&file)
	if err := errors.Join(rdb.Compress(sealer, func() ([]byte, error) {
		if indexed.Len() == 0 {
			return nil, io.EOF
		}
		return indexed.Next(1000), nil
	}), sealer.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestValkeyAndRedisLoadEveryValueCompressed(t *testing.T) {
	source, c := withEveryValue(t, 1000)
	c.Want("DEL bloom cuckoo", "(integer) 2")
	c.Do("RPUSH", "big list", strings.Repeat("x", 70_000), strings.Repeat("y", rdb.Unportable), strings.Repeat("z", 20_000), "")
	c.Do(append([]string{"SADD", "wide ints", "-9223372036854775808"}, numbered("", 300)...)...)
	c.Do(append([]string{"HSET", "packed hash"}, numbered(strings.Repeat("m", 60), 400)...)...)
	source.Limits.HashPackedValue, source.Limits.ListPackedSize = 20_000, -5
	odd := strings.Repeat("u", rdb.Unportable)
	c.Do("HSET", "roomy hash", "a", "b", "c", odd)
	c.Do("RPUSH", "roomy list", "a", odd)
	c.Do("RPUSH", "roomy blocks", "a", odd, odd, odd, odd, odd, "b")
	file := compressedSnapshot(t, source)
	if plain := source.BeginSnapshot(slots.Full()).Finish(); len(file) > len(plain)/2 {
		t.Errorf("%d bytes have become %d", len(plain), len(file))
	}
	for _, start := range []func(testing.TB, ...string) *resptest.Valkey{resptest.StartValkey, resptest.StartRedis} {
		dir := t.TempDir()
		path := filepath.Join(dir, "dump.rdb")
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		other := start(t, "--dir", dir, "--sanitize-dump-payload", "yes").Dial(t)
		for other.Do("DBSIZE").Kind == '-' {
			t.Log("the server is loading")
		}
		reply := other.Do("SAVE")
		saved, err := os.ReadFile(path)
		if err != nil || reply.Text != "OK" {
			t.Fatal(reply, err)
		}
		if diff := enginetest.ReadData(t, saved).Diff(source.Data(slots.Full()), 0); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEachDialectSpellsTheSizesInAStreamForItsServer(t *testing.T) {
	for dialect, start := range map[rdb.Dialect]func(testing.TB, ...string) *resptest.Valkey{
		rdb.Valkey9: resptest.StartValkey, rdb.Redis8: resptest.StartRedis,
	} {
		s := enginetest.Standalone(t)
		s.SetDialect(dialect)
		c, odd := s.Client(), strings.Repeat("u", rdb.Unportable)
		c.Do("XADD", "s", "1-1", "short", "-5000", "longer", strings.Repeat("l", 300), odd, odd, "after", "-7")
		for _, size := range []int{16377, 16378, 16379, 2097145, 2097146, 2097147} {
			c.Do("XADD", "s", "*", "f", strings.Repeat("v", size))
		}
		file, payload := compressedSnapshot(t, s), c.Do("DUMP", "s").Text
		server := start(t, "--enable-debug-command", "yes", "--sanitize-dump-payload", "yes")
		if err := os.WriteFile(filepath.Join(server.Dir, "dump.rdb"), file, 0o600); err != nil {
			t.Fatal(err)
		}
		other := server.Dial(t)
		for _, reply := range []string{
			other.Do("DEBUG", "RELOAD", "NOSAVE").Text, other.Do("RESTORE", "copy", "0", payload).Text, c.Do("RESTORE", "copy", "0", payload).Text,
		} {
			if reply != "OK" {
				t.Fatalf("dialect %d: %s", dialect, reply)
			}
		}
		want := c.Do("XREVRANGE", "s", "+", "-").String()
		for i, got := range []string{
			other.Do("XREVRANGE", "s", "+", "-").String(), other.Do("XREVRANGE", "copy", "+", "-").String(), c.Do("XREVRANGE", "copy", "+", "-").String(),
		} {
			if got != want {
				t.Errorf("dialect %d: copy %d of the stream differs", dialect, i)
			}
		}
	}
}
