//go:build docs

package docs_test

import (
	"slices"
	"strings"
)

// A gap is some of Valkey's commands that slotkv lacks for one reason.
type gap struct {
	names  string // with commas between; an option is written "COMMAND … OPTION"
	Reason string
}

func (g gap) Names() []string { return strings.Split(g.names, ", ") }

var missing = []gap{
	{"BGSAVE … CANCEL, CLIENT IMPORT-SOURCE, " +
		"CLUSTER FLUSHSLOT, SHUTDOWN … FAILOVER, SHUTDOWN … SAFE", "They came after Redis 7.2."},
	{"CLUSTER ADDSLOTS, CLUSTER ADDSLOTSRANGE, CLUSTER BUMPEPOCH, CLUSTER DELSLOTS, CLUSTER DELSLOTSRANGE, CLUSTER FAILOVER, " +
		"CLUSTER FLUSHSLOTS, CLUSTER FORGET, CLUSTER MEET, CLUSTER REPLICATE, CLUSTER RESET, CLUSTER SAVECONFIG, " +
		"CLUSTER SET-CONFIG-EPOCH, FAILOVER", "The sentinels keep the cluster's map. Change it with [clusterctl](clusterctl.md)."},
	{"CLUSTER SETSLOT, CLUSTER MIGRATESLOTS, CLUSTER CANCELSLOTMIGRATIONS, CLUSTER GETSLOTMIGRATIONS, CLUSTER SYNCSLOTS, " +
		"RESTORE-ASKING", "Slots move whole, with `clusterctl move` or `rebalance`."},
	{"CLUSTER COUNT-FAILURE-REPORTS, CLUSTER LINKS", "Nodes do not gossip. `clusterctl status` shows their health."},
	{"MODULE LOAD, MODULE LOADEX, MODULE UNLOAD", "There are no modules. The filters and Lua are built in."},
	{"SCRIPT DEBUG … SYNC, SCRIPT DEBUG … YES", "There is no Lua debugger."},
	{"SHUTDOWN … ABORT", "A shutdown does not wait for replicas, so there is no wait to abort."},
	{"DEBUG, PFDEBUG, PFSELFTEST", "They are for testing Redis itself."},
}

// stillMissing returns the gaps without what a node has, so that a new command or option needs no change here.
func stillMissing(ours table) (gaps []gap) {
	for _, g := range missing {
		if names := slices.DeleteFunc(g.Names(), ours.has); len(names) > 0 {
			gaps = append(gaps, gap{strings.Join(names, ", "), g.Reason})
		}
	}
	return gaps
}
