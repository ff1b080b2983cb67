//go:build valkey

package rdb

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slotkv/slotkv/test/resptest"
)

// valkeyWith returns a server that has loaded a dump, if any, and then run the commands.
func valkeyWith(t *testing.T, dump []byte, commands [][]string, options ...string) (conn *resptest.Conn, path string) {
	t.Helper()
	dir := t.TempDir()
	path = filepath.Join(dir, "dump.rdb")
	if dump != nil {
		if err := os.WriteFile(path, dump, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	conn = resptest.StartValkey(t, append(options, "--dir", dir, "--enable-debug-command", "yes", "--sanitize-dump-payload", "yes")...).Dial(t)
	for conn.Do("DBSIZE").Kind == '-' {
		t.Log("Valkey is loading")
	}
	for _, args := range commands {
		if reply := conn.Do(args...); reply.Kind == '-' {
			t.Fatalf("%.80q: %v", args, reply)
		}
	}
	return conn, path
}

func TestValkeyFilesDecode(t *testing.T) {
	for _, options := range [][]string{
		nil,
		{"--rdbcompression", "no", "--rdbchecksum", "no", "--maxmemory-policy", "allkeys-lru"},
		{"--list-max-listpack-size", "100", "--list-compress-depth", "1", "--maxmemory-policy", "allkeys-lfu"},
		{"--hash-max-listpack-entries", "1000", "--set-max-listpack-entries", "1000", "--zset-max-listpack-entries", "1000"},
	} {
		_, path := valkeyWith(t, nil, append(everyEncoding(), []string{"SAVE"}), options...)
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		wantContents(t, data, everyEncoding())
		sample(t, "valkey-9.rdb", data)
	}
}

func TestValkeyReadsTheSame(t *testing.T) {
	for name, data := range map[string][]byte{"ours": ourFile(formatOne), "old": oldFile()} {
		commands := mustDecode(t, data)
		if name == "ours" {
			commands = commands[:len(commands)-1] // Valkey passes over the filter.
		}
		loaded, _ := valkeyWith(t, data, nil)
		replayed, _ := valkeyWith(t, nil, commands)
		if got, want := replayed.Do("DEBUG", "DIGEST"), loaded.Do("DEBUG", "DIGEST"); got.Kind == '-' || got.Text != want.Text {
			t.Errorf("%s: our commands give %v, and the file %v", name, got, want)
		}
	}
}

func TestOtherServersLoadACompressedFile(t *testing.T) {
	data, commands := compressedFile(t, assortedValues(), 64<<10, flushSize)
	for _, start := range []func(testing.TB, ...string) *resptest.Valkey{resptest.StartValkey, resptest.StartRedis} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "dump.rdb"), data, 0o600); err != nil {
			t.Fatal(err)
		}
		conn := start(t, "--dir", dir).Dial(t)
		for conn.Do("DBSIZE").Kind == '-' {
			t.Log("the server is loading")
		}
		for _, set := range commands {
			if got := conn.Do("GET", set[1]); got.Text != set[2] {
				t.Errorf("the key %s has %.80q, not %.80q", set[1], got.Text, set[2])
			}
		}
	}
}
