//go:build valkey

package cluster_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestValkeySlotStats(t *testing.T) {
	ours := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1}).Nodes[0]
	theirs := harness.Valkey(t, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(harness.Port(t)), "--cluster-slot-stats-enabled", "yes")
	theirs.Expect("CLUSTER ADDSLOTSRANGE 0 16383", "OK")
	harness.Await(t, "Valkey serves", func() bool { return strings.Contains(theirs.Do("CLUSTER INFO"), "cluster_state:ok") })

	// Times differ, and only Redis has the memory.
	varying := regexp.MustCompile(`memory-bytes[ :]\d+ ?|(cpu-usec)[ :]\d+`)
	commands := []string{"CONFIG RESETSTAT", "SET a b", "GET a", "SET {a}2 long-value", "RPUSH l x y", "LRANGE l 0 -1", "GET l", "GET none"}
	for options := range strings.SplitSeq("SLOTSRANGE 15494 15496; slotsrange 0 0; ORDERBY key-count; ORDERBY key-count ASC LIMIT 3; "+
		"ORDERBY network-bytes-in LIMIT 4 DESC; ORDERBY NETWORK-BYTES-OUT LIMIT 4; x; x y; slotsrange 1; slotsrange 1 2 3; slotsrange 2 1; "+
		"slotsrange a 1; slotsrange 1 16384; orderby x; orderby key-count limit; orderby key-count limit 0; orderby key-count limit 16385; "+
		"orderby key-count limit 1 limit 1; orderby key-count asc desc; orderby key-count x", "; ") {
		commands = append(commands, "cluster slot-stats "+options)
	}
	for _, protocol := range []int{2, 3} {
		a, b := ours.Connect(protocol), theirs.Connect(protocol)
		for _, command := range commands {
			got, want := harness.Do(t, a, command), harness.Do(t, b, command)
			if varying.ReplaceAllString(got, "$1") != varying.ReplaceAllString(want, "$1") {
				t.Errorf("RESP%d, %s:\ngot  %s\nwant %s", protocol, command, got, want)
			}
		}
	}
}
