package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Health is what is wrong with a cluster.
type Health struct {
	// Warnings are what an operator should look at now.
	Warnings []Warning
	// Gaps keep the cluster from being whole: slots without exactly one owner, and replicas that are not in sync.
	Gaps []Warning
	// Advice is about what is no fault: members of a shard that could fail together, and processes that differ.
	Advice []Warning
}

// Problems returns the warnings and the gaps. A cluster without any is whole.
func (h Health) Problems() []Warning { return slices.Concat(h.Warnings, h.Gaps) }

// A Warning is one finding about a cluster's health.
type Warning struct {
	Kind  WarningKind
	Shard topology.ShardID // that it is about, or 0
	Addr  string           // of the node or sentinel that it is about, or ""
	Text  string           // what is wrong
	// Remedy is the way out, if there is one beyond mending what Text names.
	Remedy string
	// Operation is the one that Remedy calls for, by its name in clusterctl, or "".
	Operation string
}

// String returns the text and the remedy as one line.
func (w Warning) String() string {
	if w.Remedy == "" {
		return w.Text
	}
	return w.Text + "; " + w.Remedy
}

// A WarningKind says what sort of thing is wrong.
type WarningKind string

// The kinds of Health.Warnings.
const (
	SentinelsNotFormed WarningKind = "sentinels-not-formed"
	SentinelsBlank     WarningKind = "sentinels-blank"
	NoLeader           WarningKind = "no-leader"
	LeaderOutdated     WarningKind = "leader-outdated"
	SentinelDown       WarningKind = "sentinel-down"
	VoteMissing        WarningKind = "vote-missing"
	DataLost           WarningKind = "data-lost"
	ImportUnfinished   WarningKind = "import-unfinished"
	NoCluster          WarningKind = "no-cluster"
	SettingsUnapplied  WarningKind = "settings-unapplied"
	OptionOverridden   WarningKind = "option-overridden"
	LibrariesDiffer    WarningKind = "libraries-differ"
	ShardDown          WarningKind = "shard-down"
	PrimaryAlone       WarningKind = "primary-alone"
	WritesRefused      WarningKind = "writes-refused"
	NoSlots            WarningKind = "no-slots"
	MovesStalled       WarningKind = "moves-stalled"
	NodeStuck          WarningKind = "node-stuck"
	NodeDown           WarningKind = "node-down"
	DiskFault          WarningKind = "disk-fault"
)

// The kinds of Health.Gaps.
const (
	SlotsOwnedTwice WarningKind = "slots-owned-twice"
	SlotsUnowned    WarningKind = "slots-unowned"
	NotInSync       WarningKind = "not-in-sync"
)

// The kinds of Health.Advice.
const (
	NoReplica WarningKind = "no-replica"
	OneHost   WarningKind = "one-host"
	OneZone   WarningKind = "one-zone"

	PrimariesUneven WarningKind = "primaries-uneven"
	Drained         WarningKind = "drained"
	OptionsDiffer   WarningKind = "options-differ"
	VersionsDiffer  WarningKind = "versions-differ"
)

var noCluster = Warning{Kind: NoCluster, Text: "there is no cluster yet", Remedy: "form one with `clusterctl create`", Operation: "create"}

func healthOf(status *topology.Status) Health {
	health := Health{Warnings: warnings(status)}
	if created(status.Map) {
		health.Gaps = slices.Concat(coverageGaps(status.Map), syncGaps(status))
		health.Advice = slices.Concat(placementAdvice(status.Map), primariesAdvice(status))
	}
	if status.Map != nil {
		warnings, advice := differences(status)
		health.Warnings = append(health.Warnings, warnings...)
		health.Advice = append(health.Advice, advice...)
	}
	return health
}

func warnings(status *topology.Status) (all []Warning) {
	switch {
	case status.Forgotten != "":
		return []Warning{{
			Kind: SentinelsBlank, Operation: "recover", Text: "the sentinels have no cluster, but " + status.Forgotten,
			Remedy: "start most of them on their folders or, if those are lost, run `clusterctl recover`",
		}}
	case status.Map == nil:
		return []Warning{{
			Kind: SentinelsNotFormed, Text: "the sentinels have not formed their group yet",
			Remedy: "all of them must be up for that; if most of their folders are lost, then run `clusterctl recover`",
		}}
	case !hasLeader(status):
		all = append(all, Warning{
			Kind: NoLeader, Text: "the sentinels have no leader: nothing can fail over or move, and this view may be out of date",
			Remedy: "start those that are down; if most of their folders are lost, then run `clusterctl recover`",
		})
	case status.Outdated != "":
		all = append(all, Warning{Kind: LeaderOutdated, Text: status.Outdated, Operation: "recover"})
	}
	all = append(all, unacknowledged(status.Map)...)
	for _, sentinel := range status.Sentinels {
		if !sentinel.Up {
			all = append(all, Warning{Kind: SentinelDown, Addr: sentinel.Addr, Text: fmt.Sprintf("sentinel %s is down", cmp.Or(sentinel.Addr, sentinel.ID))})
		}
	}
	all = append(all, voteWarnings(status)...)
	if !created(status.Map) {
		all = append(all, noCluster)
	}
	for _, shard := range status.Map.Shards {
		all = append(all, shardWarnings(status, &shard)...)
	}
	for _, why := range status.Stalled {
		all = append(all, Warning{Kind: MovesStalled, Text: why})
	}
	for _, node := range byAddr(status.Map.Nodes) {
		switch health := status.Nodes[node.ID]; {
		case health.Report.Stuck:
			all = append(all, nodeWarning(NodeStuck, node, "is stuck in a command"))
		case !health.Up:
			all = append(all, nodeWarning(NodeDown, node, "is down"))
		case health.Report.DiskFault != "":
			all = append(all, nodeWarning(DiskFault, node, "cannot write to its disk: "+health.Report.DiskFault))
		}
	}
	return all
}

// voteWarnings is about a group that is short of voters, in which the loss of another may cost the majority.
func voteWarnings(status *topology.Status) []Warning {
	voters := slices.DeleteFunc(slices.Clone(status.Sentinels), func(s topology.SentinelStatus) bool { return !s.Voter })
	if len(voters) >= status.Expected || !hasLeader(status) {
		return nil
	}
	i := slices.IndexFunc(status.Sentinels, func(s topology.SentinelStatus) bool { return s.Up && !s.Voter })
	if i < 0 {
		return []Warning{{
			Kind: VoteMissing, Text: fmt.Sprintf("only %d of %d sentinels vote", len(voters), status.Expected),
			Remedy: "start a new one, with an empty --dir, before you stop another",
		}}
	}
	addr := status.Sentinels[i].Addr
	return []Warning{{Kind: VoteMissing, Addr: addr, Text: fmt.Sprintf("sentinel %s has no vote yet", addr), Remedy: "wait for that before you stop another"}}
}

func nodeWarning(kind WarningKind, node topology.Node, what string) Warning {
	return Warning{Kind: kind, Shard: node.Shard, Addr: node.Addr, Text: "node " + node.Addr + " " + what}
}

func shardWarnings(status *topology.Status, shard *topology.Shard) (all []Warning) {
	id := shard.ID
	if why := outage(status, shard); why != "" {
		all = append(all, Warning{Kind: ShardDown, Shard: id, Text: fmt.Sprintf("shard %d cannot serve: %s", id, why)})
	} else if len(shard.InSync) == 1 && len(status.Map.NodesOf(id)) > 1 {
		addr := status.Map.Node(shard.Primary.ID).Addr
		all = append(all, Warning{
			Kind: PrimaryAlone, Shard: id, Addr: addr,
			Text: fmt.Sprintf("shard %d: its primary %s is alone in the in-sync set, so no replica can take over", id, addr),
		})
	}
	if why := status.Nodes[shard.Primary.ID].Report.Refusal; why != "" {
		all = append(all, Warning{Kind: WritesRefused, Shard: id, Text: fmt.Sprintf("shard %d refuses writes: %s", id, why)})
	}
	if lacksSlots(status.Map, shard) {
		all = append(all, Warning{
			Kind: NoSlots, Shard: id, Operation: "rebalance",
			Text:   fmt.Sprintf("shard %d has no slots", id),
			Remedy: "give it some with `clusterctl rebalance`",
		})
	}
	return all
}

// lacksSlots reports whether a shard is meant to have slots, and has none that it owns or is about to.
func lacksSlots(m *topology.Map, shard *topology.Shard) bool {
	weight, weighed := m.Weights[shard.ID]
	return !shard.Retiring && (!weighed || weight > 0) && shard.Slots.Len() == 0 && eventualSlots(m, shard).Len() == 0
}

func coverageGaps(m *topology.Map) (gaps []Warning) {
	var owned slots.Set
	for _, shard := range m.Shards {
		if twice := owned.Intersect(shard.Slots); twice.Len() > 0 {
			gaps = append(gaps, Warning{Kind: SlotsOwnedTwice, Shard: shard.ID, Text: fmt.Sprintf("slots %s have two owners", Ranges(twice))})
		}
		owned = owned.Union(shard.Slots)
	}
	if left := slots.Full().Without(owned); left.Len() > 0 {
		gaps = append(gaps, Warning{Kind: SlotsUnowned, Text: fmt.Sprintf("slots %s have no owner", Ranges(left))})
	}
	return gaps
}

// syncGaps lists the members that are up and not in sync. Those that are down have a warning.
func syncGaps(status *topology.Status) (gaps []Warning) {
	for _, node := range byAddr(status.Map.Nodes) {
		shard := status.Map.Shard(node.Shard)
		if shard == nil || !status.Nodes[node.ID].Up {
			continue
		}
		if what := memberTrouble(status, shard, node); what != "" {
			gaps = append(gaps, Warning{Kind: NotInSync, Shard: shard.ID, Addr: node.Addr, Text: fmt.Sprintf("shard %d: %s is %s", shard.ID, node.Addr, what)})
		}
	}
	return gaps
}

func placementAdvice(m *topology.Map) (advice []Warning) {
	confined := func(nodes []topology.Node, placeOf func(topology.Node) string) bool {
		return !slices.ContainsFunc(nodes, func(node topology.Node) bool { return placeOf(node) != placeOf(nodes[0]) })
	}
	for _, shard := range m.Shards {
		advise := func(kind WarningKind, text, remedy string) {
			advice = append(advice, Warning{Kind: kind, Shard: shard.ID, Text: text, Remedy: remedy, Operation: "add-replica"})
		}
		switch nodes := m.NodesOf(shard.ID); {
		case len(nodes) < 2:
			advise(NoReplica, fmt.Sprintf("shard %d has no replica, so nothing can take over", shard.ID), "use `clusterctl add-replica`")
		case confined(nodes, hostOf) && !confined(m.Nodes, hostOf):
			advise(OneHost, fmt.Sprintf("all nodes of shard %d are on the host %s", shard.ID, hostOf(nodes[0])), "add a replica on another")
		case confined(nodes, zoneOf) && !confined(m.Nodes, zoneOf):
			advise(OneZone, fmt.Sprintf("all nodes of shard %d are in the zone %q", shard.ID, nodes[0].Zone), "add a replica in another")
		}
	}
	return advice
}

// RestoreMark is in the source of each import that is a restore.
const RestoreMark = " (a restore"

// unacknowledged returns the warnings that stay until an operator acknowledges them.
func unacknowledged(m *topology.Map) (all []Warning) {
	for _, loss := range m.Losses {
		where := " from slots " + Ranges(loss.Slots)
		if loss.Slots.Len() == 0 {
			where = ""
		}
		all = append(all, Warning{
			Kind: DataLost, Shard: loss.Shard, Operation: "acknowledge", Text: loss.String(),
			Remedy: "restore what is missing" + where + ", or accept that, and run `clusterctl acknowledge`",
		})
	}
	for _, unfinished := range m.Imports {
		again := "run it again with --merge"
		if strings.Contains(unfinished.Source, RestoreMark) {
			again = "run that restore again"
		}
		all = append(all, Warning{
			Kind: ImportUnfinished, Operation: "acknowledge",
			Text:   fmt.Sprintf("an import of %s has not finished, so keys may be missing or never expire", unfinished.Source),
			Remedy: "unless it is still running, " + again + ", or empty the cluster and run `clusterctl acknowledge`",
		})
	}
	return all
}

// An AcknowledgePlan lists the losses and the unfinished imports whose warnings are to be cleared.
type AcknowledgePlan struct {
	Losses  []topology.Loss
	Imports []topology.Import

	version uint64 // of the map that has them
}

// Empty reports whether there is nothing to acknowledge.
func (p *AcknowledgePlan) Empty() bool { return len(p.Losses)+len(p.Imports) == 0 }

// PlanAcknowledge finds what there is to acknowledge.
func (c *Client) PlanAcknowledge(ctx context.Context) (*AcknowledgePlan, error) {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return nil, err
	}
	return &AcknowledgePlan{Losses: status.Map.Losses, Imports: status.Map.Imports, version: status.Map.Version}, nil
}

// ApplyAcknowledge clears the plan's warnings, and none that have come since.
func (c *Client) ApplyAcknowledge(ctx context.Context, plan *AcknowledgePlan) error {
	if plan.Empty() {
		return nil
	}
	_, err := c.change(ctx, topology.CmdAcknowledge, plan.version, never)
	return err
}
