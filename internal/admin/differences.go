package admin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// differences returns where processes disagree with the cluster, which is a fault, and where only with each other.
func differences(status *topology.Status) (warnings, advice []Warning) {
	warnings = slices.Concat(unappliedSettings(status), libraryDifferences(status))
	for _, o := range optionStatuses(status) {
		switch {
		case o.Uniform():
		case o.IsSet:
			delete(o.Nodes, o.Value)
			warnings = append(warnings, Warning{
				Kind: OptionOverridden, Operation: "config",
				Text:   fmt.Sprintf("%s is %q for the cluster, but %s", o.Name, o.Value, ByValue(o.Nodes, "%q at %s")),
				Remedy: "use `clusterctl config set` again, or `clusterctl config unset`",
			})
		default:
			advice = append(advice, Warning{
				Kind: OptionsDiffer, Operation: "config",
				Text: fmt.Sprintf("%s is %s", o.Name, ByValue(o.Nodes, "%q at %s")), Remedy: "`clusterctl config set` gives all nodes one value",
			})
		}
	}
	if builds := buildsOf(status); len(builds) > 1 {
		advice = append(advice, Warning{Kind: VersionsDiffer, Text: "the version is " + ByValue(builds, "%s at %s"), Remedy: "finish the upgrade"})
	}
	return warnings, advice
}

// ByValue lists names under their values. The format takes a value, and the names that have it.
func ByValue(names map[string][]string, format string) string {
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(names)) {
		parts = append(parts, fmt.Sprintf(format, value, list(names[value])))
	}
	return strings.Join(parts, ", and ")
}

func unappliedSettings(status *topology.Status) (all []Warning) {
	for _, node := range byAddr(status.Map.Nodes) {
		switch health := status.Nodes[node.ID]; {
		case !health.Up:
		case health.Report.Joining || health.Report.Settings < status.Map.SettingsVersion:
			all = append(all, nodeWarning(SettingsUnapplied, node, "does not have the cluster's present users and options"))
		case len(health.Report.UnappliedOptions) > 0 || health.Report.UnappliedUser != "":
			all = append(all, nodeWarning(SettingsUnapplied, node, "cannot apply "+unapplied(&health.Report)))
		}
	}
	return all
}

// libraryDifferences leaves out shards without slots, which get the libraries with their first.
func libraryDifferences(status *topology.Status) []Warning {
	groups := map[uint32][]string{}
	for _, shard := range status.Map.Shards {
		if shard.Slots.Len() > 0 && outage(status, &shard) == "" {
			sum := status.Nodes[shard.Primary.ID].Report.LibrarySum
			groups[sum] = append(groups[sum], fmt.Sprint(shard.ID))
		}
	}
	if len(groups) < 2 {
		return nil
	}
	var parts []string
	for _, shards := range groups {
		parts = append(parts, "("+list(shards)+")")
	}
	slices.Sort(parts)
	return []Warning{{
		Kind: LibrariesDiffer, Operation: "function", Text: "the function libraries differ between the shards " + list(parts),
		Remedy: "see `clusterctl function list`, and use `function load` or `function delete`",
	}}
}

// buildsOf returns the addresses of the processes that are up, by their version.
func buildsOf(status *topology.Status) map[string][]string {
	builds := map[string][]string{}
	for _, sentinel := range status.Sentinels {
		if sentinel.Up && sentinel.Build != "" {
			builds[sentinel.Build] = append(builds[sentinel.Build], sentinel.Addr)
		}
	}
	for _, node := range byAddr(status.Map.Nodes) {
		if health := status.Nodes[node.ID]; health.Up && health.Report.Build != "" {
			builds[health.Report.Build] = append(builds[health.Report.Build], node.Addr)
		}
	}
	return builds
}

// unapplied says which of the cluster's settings are not in force at a node, and why.
func unapplied(r *topology.Report) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r.UnappliedOptions)) {
		parts = append(parts, fmt.Sprintf("the option %s: %s", name, r.UnappliedOptions[name]))
	}
	if r.UnappliedUser != "" {
		parts = append(parts, r.UnappliedUser)
	}
	return strings.Join(parts, "; ")
}
