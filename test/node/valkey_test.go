//go:build valkey

package node_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/bed"
)

func TestValkeyReplicatesBothWays(t *testing.T) {
	source := bed.Valkey(t, "--repl-diskless-sync-delay", "0")
	bed.Fill(t, source.Client, "cut", 300)
	middle := bed.Node(t, replicaOf(source)...)
	middle.CatchUp(source)
	end := bed.Valkey(t, replicaOf(middle)...)
	end.CatchUp(source)
	bed.Fill(t, source.Client, "log", 300)
	converge(t, middle, source)
	converge(t, end, source)
}

// Redis's log names no database at its start if the snapshot has, as that of a replica does.
func TestValkeyAndWeAgreeOnTheSelectedDatabase(t *testing.T) {
	source := bed.Valkey(t, "--repl-diskless-sync-delay", "0")
	writer, last := dial(t, source).send("SELECT 3\r\n").expect("+OK\r\n"), source
	for _, start := range []func(testing.TB, ...string) *bed.Process{bed.Valkey, bed.Node, bed.Valkey} {
		last = start(t, append(replicaOf(last), "--repl-diskless-sync-delay", "0")...)
		last.CatchUp(source)
		writer.send("APPEND k x\r\n").expect(":")
		_, _ = writer.in.ReadString('\n')
		last.CatchUp(source)
	}
	dial(t, last).send("SELECT 3\r\nGET k\r\n").expect("+OK\r\n$3\r\nxxx\r\n")
}
