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
