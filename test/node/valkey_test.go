//go:build valkey

package node_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestValkeyReplicatesBothWays(t *testing.T) {
	source := harness.Valkey(t, "--repl-diskless-sync-delay", "0")
	harness.Fill(t, source.Client, "cut", 300)
	middle := harness.Node(t, replicaOf(source)...)
	middle.CatchUp(source)
	end := harness.Valkey(t, replicaOf(middle)...)
	end.CatchUp(source)
	harness.Fill(t, source.Client, "log", 300)
	converge(t, middle, source)
	converge(t, end, source)
}

// Redis's log names no database at its start if the snapshot has, as that of a replica does.
func TestValkeyAndWeAgreeOnTheSelectedDatabase(t *testing.T) {
	source := harness.Valkey(t, "--repl-diskless-sync-delay", "0")
	writer, last := dial(t, source).send("SELECT 3\r\n").expect("+OK\r\n"), source
	for _, start := range []func(testing.TB, ...string) *harness.Process{harness.Valkey, harness.Node, harness.Valkey} {
		last = start(t, append(replicaOf(last), "--repl-diskless-sync-delay", "0")...)
		last.CatchUp(source)
		writer.send("APPEND k x\r\n").expect(":")
		_, _ = writer.in.ReadString('\n')
		last.CatchUp(source)
	}
	dial(t, last).send("SELECT 3\r\nGET k\r\n").expect("+OK\r\n$3\r\nxxx\r\n")
}

func TestValkeyTakesWhatMigrateSends(t *testing.T) {
	from, to := harness.Node(t), harness.Valkey(t)
	harness.Fill(t, from.Client, "k", 100)
	request := []any{"MIGRATE", "127.0.0.1", to.Port, "", 0, 60000, "KEYS"}
	for _, key := range from.Client.Keys(t.Context(), "*").Val() {
		from.Do("PERSIST %s", key) // A deadline travels as the time that is left.
		request = append(request, key)
	}
	want := harness.Contents(t, from)
	harness.Must(t, from.Client.Do(t.Context(), request...).Err())
	harness.Same(t, harness.Contents(t, to), want)
	from.Expect("DBSIZE", "0")
}
