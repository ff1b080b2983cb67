package admin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/vbauerster/mpb/v8/decor"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	pictureWidth = 64
	cellSlots    = slots.Count / pictureWidth
)

// render writes a status for people.
func render(status *topology.Status) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Sentinels: %s\n", describeSentinels(status))
	if status.Map != nil && len(status.Map.Nodes) > 0 {
		renderNodes(&out, status)
	}
	if created(status.Map) && !status.Map.Sharded() {
		fmt.Fprintf(&out, "\nUnsharded, under the name %q.\n", status.Map.Name)
	} else if created(status.Map) {
		renderSlots(&out, status.Map)
	}
	out.WriteString("\n")
	all := warnings(status)
	for _, warning := range all {
		fmt.Fprintf(&out, "Warning: %s\n", warning)
	}
	if len(all) == 0 {
		out.WriteString("Every shard is serving.\n")
	}
	return out.String()
}

func describeSentinels(status *topology.Status) string {
	for _, sentinel := range status.Sentinels {
		if sentinel.Leader {
			return sentinelsUp(status) + ", led by " + sentinel.Addr
		}
	}
	return sentinelsUp(status) + ", no leader"
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func renderNodes(out io.Writer, status *topology.Status) {
	table := newTable(out)
	defer table.Flush()
	outside := slices.ContainsFunc(status.Map.Nodes, func(n topology.Node) bool { return n.Outside != "" })
	zoned := slices.ContainsFunc(status.Map.Nodes, func(n topology.Node) bool { return n.Zone != "" })
	row := func(cells ...string) {
		if !zoned {
			cells = slices.Delete(cells, 3, 4)
		}
		if !outside {
			cells = slices.Delete(cells, 2, 3)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	fmt.Fprintln(table)
	row("SHARD", "NODE", "OUTSIDE", "ZONE", "ROLE", "STATE", "KEYS", "MEMORY", "OFFSET")
	nodeRow := func(shard string, node topology.Node, role, state string) {
		row(append([]string{shard, node.Addr, cmp.Or(node.Outside, "-"), cmp.Or(node.Zone, "-"), role, state}, figures(status.Nodes[node.ID])...)...)
	}
	for _, shard := range status.Map.Shards {
		id := strconv.Itoa(int(shard.ID))
		if primary := status.Map.Node(shard.Primary.ID); primary != nil {
			nodeRow(id, *primary, "primary", cmp.Or(memberTrouble(status, &shard, *primary), "serving"))
		}
		healthy := "in sync"
		if shard.Fenced() {
			healthy = "waiting"
		}
		for _, node := range byAddr(status.Map.NodesOf(shard.ID)) {
			if node.ID != shard.Primary.ID {
				nodeRow(id, node, "replica", cmp.Or(memberTrouble(status, &shard, node), healthy))
			}
		}
	}
	for _, node := range byAddr(status.Map.NodesOf(0)) {
		nodeRow("-", node, "spare", cmp.Or(trouble(status, node), "up"))
	}
}

// figures returns a node's keys, memory and offset.
func figures(health topology.Health) []string {
	report := health.Report
	if !health.Up || report.Loading {
		return []string{"-", "-", "-"}
	}
	return []string{fmt.Sprint(report.Keys), fmt.Sprintf("% .1f", decor.SizeB1024(report.Memory)), fmt.Sprint(report.Position.Offset)}
}

func renderSlots(out io.Writer, m *topology.Map) {
	table := newTable(out)
	defer table.Flush()
	fmt.Fprintf(table, "\nSHARD\tSLOTS\t0%*d\n", pictureWidth-1, slots.Count-1)
	for _, shard := range m.Shards {
		fmt.Fprintf(table, "%d\t%d\t%s\n", shard.ID, shard.Slots.Len(), picture(shard.Slots, destined(m, &shard)))
	}
	if len(m.Moves) > 0 {
		fmt.Fprintln(table)
	}
	for _, move := range m.Moves {
		fmt.Fprintf(table, "Moving %s: %s left\n", route(move), count(move.Slots.Len(), "slot"))
	}
}

// picture draws the slots that a shard owns, and those that are on their way to it.
func picture(owned, destined slots.Set) string {
	var row strings.Builder
	for first := slots.Slot(0); first < slots.Count; first += cellSlots {
		cell := slots.Span(first, first+cellSlots-1)
		switch n := owned.Intersect(cell).Len(); {
		case n == cellSlots:
			row.WriteString("█")
		case n > 0:
			row.WriteString("▒")
		case destined.Intersect(cell).Len() > 0:
			row.WriteString("+")
		default:
			row.WriteString("·")
		}
	}
	return row.String()
}
