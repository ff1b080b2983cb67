package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/vbauerster/mpb/v8/decor"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	clearScreen  = "\x1b[H\x1b[2J"
	pictureWidth = 64
	cellSlots    = slots.Count / pictureWidth
)

// StatusOptions choose the form of the output of Status and Events.
type StatusOptions struct {
	JSON  bool // one object on one line
	Watch bool // again at each change, until interrupted
}

// Status shows the cluster.
func (c *CLI) Status(ctx context.Context, options StatusOptions) error {
	shown := ""
	show := func(status *admin.Status, failure error) error {
		text, err := options.format(status, failure)
		if err != nil || text == shown {
			return err
		}
		_, err = fmt.Fprint(c.Out, c.separator(options, shown == "")+text)
		shown = text
		return err
	}
	if options.Watch {
		return c.Admin.WatchStatus(ctx, show)
	}
	status, err := c.Admin.Status(ctx)
	if err != nil {
		return err
	}
	return show(status, nil)
}

func (c *CLI) separator(options StatusOptions, first bool) string {
	switch {
	case !options.Watch || options.JSON:
		return ""
	case c.Terminal:
		return clearScreen
	case first:
		return ""
	}
	return "\n"
}

// format renders a status, or the failure to get one, which does not end a watch.
func (o StatusOptions) format(status *admin.Status, failure error) (string, error) {
	var value any
	switch {
	case !o.JSON && failure != nil:
		return fmt.Sprintf("No sentinel answers: %v\n", failure), nil
	case !o.JSON:
		return render(status), nil
	case failure != nil:
		value = map[string]string{"error": failure.Error()}
	default:
		warnings := []string{}
		for _, warning := range status.Health.Warnings {
			warnings = append(warnings, warning.String())
		}
		value = struct {
			*topology.Status
			Warnings []string `json:"warnings"`
		}{status.View, warnings}
	}
	line, err := json.Marshal(value)
	return string(line) + "\n", err
}

// Check fails unless the cluster is whole. It also gives advice.
func (c *CLI) Check(ctx context.Context) error {
	status, err := c.Admin.Status(ctx)
	if err != nil {
		return err
	}
	for _, advice := range status.Health.Advice {
		c.printf("Advice: %s\n", advice)
	}
	problems := status.Health.Problems()
	for _, problem := range problems {
		c.printf("Problem: %s\n", problem)
	}
	if len(problems) > 0 {
		return fmt.Errorf("found %s", admin.Count(len(problems), "problem"))
	}
	c.printf("All %d slots are served, and every replica is in sync.\n", slots.Count)
	return nil
}

// Events prints what the sentinels have decided, oldest first.
func (c *CLI) Events(ctx context.Context, options StatusOptions) error {
	if options.Watch {
		return c.Admin.WatchEvents(ctx, func(event topology.Event) { c.printEvent(event, options.JSON) })
	}
	events, err := c.Admin.Events(ctx)
	for _, event := range events {
		c.printEvent(event, options.JSON)
	}
	return err
}

func (c *CLI) printEvent(event topology.Event, asJSON bool) {
	if asJSON {
		line, _ := json.Marshal(event) // It was read from JSON.
		c.printf("%s\n", line)
	} else {
		c.printf("%s  %s\n", event.Time.Local().Format(time.DateTime+".000"), event.Text)
	}
}

// render writes a status for people.
func render(status *admin.Status) string {
	var out strings.Builder
	if group := status.Sentinels; group.Leader != "" {
		fmt.Fprintf(&out, "Sentinels: %s, led by %s\n", group, group.Leader)
	} else {
		fmt.Fprintf(&out, "Sentinels: %s, no leader\n", group)
	}
	for _, sentinel := range status.View.Sentinels {
		if sentinel.Up && sentinel.Build != "" {
			fmt.Fprintf(&out, "  %s  %s\n", sentinel.Addr, sentinel.Build)
		}
	}
	m := status.View.Map
	if m != nil && len(m.Nodes) > 0 {
		renderNodes(&out, status.Nodes)
	}
	if status.Created && m.Sharded() {
		renderSlots(&out, status.Shards, m.Moves)
	} else if status.Created {
		fmt.Fprintf(&out, "\nUnsharded, under the name %q.\n", m.Name)
	}
	out.WriteString("\n")
	for _, warning := range status.Health.Warnings {
		fmt.Fprintf(&out, "Warning: %s\n", warning)
	}
	if len(status.Health.Warnings) == 0 {
		out.WriteString("Every shard is serving.\n")
	}
	return out.String()
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func renderNodes(out io.Writer, nodes []admin.NodeStatus) {
	table := newTable(out)
	defer table.Flush()
	outside := slices.ContainsFunc(nodes, func(n admin.NodeStatus) bool { return n.Node.Outside != "" })
	zoned := slices.ContainsFunc(nodes, func(n admin.NodeStatus) bool { return n.Node.Zone != "" })
	hosted := slices.ContainsFunc(nodes, func(n admin.NodeStatus) bool { return n.Node.Machine != "" })
	row := func(cells ...string) {
		if !hosted {
			cells = slices.Delete(cells, 4, 5)
		}
		if !zoned {
			cells = slices.Delete(cells, 3, 4)
		}
		if !outside {
			cells = slices.Delete(cells, 2, 3)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	fmt.Fprintln(table)
	row("SHARD", "NODE", "OUTSIDE", "ZONE", "HOST", "ROLE", "STATE", "KEYS", "MEMORY", "OFFSET", "VERSION")
	for _, n := range nodes {
		shard := "-"
		if n.Role != admin.Spare {
			shard = fmt.Sprint(n.Node.Shard)
		}
		cells := []string{shard, n.Node.Addr, cmp.Or(n.Node.Outside, "-"), cmp.Or(n.Node.Zone, "-"), n.Node.Host(), string(n.Role), string(n.State)}
		row(append(cells, figures(n.Report)...)...)
	}
}

// figures returns a node's keys, memory, offset and version.
func figures(report *topology.Report) []string {
	if report == nil {
		return []string{"-", "-", "-", "-"}
	}
	memory := fmt.Sprintf("% .1f", decor.SizeB1024(report.Memory))
	return []string{fmt.Sprint(report.Keys), memory, fmt.Sprint(report.Position.Offset), cmp.Or(report.Build, "-")}
}

func renderSlots(out io.Writer, shards []admin.ShardStatus, moves []topology.Move) {
	table := newTable(out)
	defer table.Flush()
	fmt.Fprintf(table, "\nSHARD\tSLOTS\t0%*d\n", pictureWidth-1, slots.Count-1)
	for _, shard := range shards {
		fmt.Fprintf(table, "%d\t%d\t%s\n", shard.ID, shard.Slots.Len(), picture(shard.Slots, shard.Eventual))
	}
	if len(moves) > 0 {
		fmt.Fprintln(table)
	}
	for _, move := range moves {
		fmt.Fprintf(table, "Moving %s: %s left\n", route(move), admin.Count(move.Slots.Len(), "slot"))
	}
}

// picture draws the slots that a shard owns, and those that are on their way to it.
func picture(owned, eventual slots.Set) string {
	var row strings.Builder
	for first := slots.Slot(0); first < slots.Count; first += cellSlots {
		cell := slots.Span(first, first+cellSlots-1)
		switch n := owned.Intersect(cell).Len(); {
		case n == cellSlots:
			row.WriteString("█")
		case n > 0:
			row.WriteString("▒")
		case eventual.Intersect(cell).Len() > 0:
			row.WriteString("+")
		default:
			row.WriteString("·")
		}
	}
	return row.String()
}
