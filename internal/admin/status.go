package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	watchEvery  = 500 * time.Millisecond
	clearScreen = "\x1b[H\x1b[2J"
)

// StatusOptions choose the form of Status's output.
type StatusOptions struct {
	JSON  bool // one object on one line
	Watch bool // again at each change, until interrupted
}

// Status shows the cluster. It needs one sentinel that answers, and no leader.
func (c *Ctl) Status(ctx context.Context, options StatusOptions) error {
	status, err := c.anyStatus(ctx, c.newWait())
	if err != nil {
		return err
	}
	for shown := ""; ; {
		text, formatErr := options.format(status, err)
		if formatErr != nil {
			return formatErr
		}
		if text != shown {
			if _, err := fmt.Fprint(c.Out, c.separator(options, shown == "")+text); err != nil {
				return err
			}
			shown = text
		}
		if !options.Watch || sleep(ctx, watchEvery) != nil {
			return nil
		}
		if status, err = c.fetchStatus(ctx); ctx.Err() != nil {
			return nil
		}
	}
}

func (c *Ctl) separator(options StatusOptions, first bool) string {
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
func (o StatusOptions) format(status *topology.Status, failure error) (string, error) {
	var value any
	switch {
	case !o.JSON && failure != nil:
		return fmt.Sprintf("No sentinel answers: %v\n", failure), nil
	case !o.JSON:
		return render(status), nil
	case failure != nil:
		value = map[string]string{"error": failure.Error()}
	default:
		value = struct {
			*topology.Status
			Warnings []string `json:"warnings"`
		}{status, append([]string{}, warnings(status)...)}
	}
	line, err := json.Marshal(value)
	return string(line) + "\n", err
}

func warnings(status *topology.Status) (all []string) {
	switch {
	case status.Map == nil:
		return []string{"the sentinels have not formed their group yet; all of them must be up for that"}
	case !hasLeader(status):
		all = append(all, "the sentinels have no leader: nothing can fail over or move, and this view may be out of date")
	case status.Outdated != "":
		all = append(all, status.Outdated)
	}
	all = append(all, unacknowledged(status.Map)...)
	for _, sentinel := range status.Sentinels {
		if !sentinel.Up {
			all = append(all, fmt.Sprintf("sentinel %s is down", sentinel.Addr))
		}
	}
	if !created(status.Map) {
		all = append(all, errNoCluster.Error())
	}
	all = append(all, openNodes(status.Map)...)
	for _, shard := range status.Map.Shards {
		all = append(all, shardWarnings(status, &shard)...)
	}
	all = append(all, status.Stalled...)
	for _, node := range byAddr(status.Map.Nodes) {
		switch health := status.Nodes[node.ID]; {
		case health.Report.Stuck:
			all = append(all, fmt.Sprintf("node %s is stuck in a command", node.Addr))
		case !health.Up:
			all = append(all, fmt.Sprintf("node %s is down", node.Addr))
		case health.Report.DiskFault != "":
			all = append(all, fmt.Sprintf("node %s cannot write to its disk: %s", node.Addr, health.Report.DiskFault))
		}
	}
	return all
}

func shardWarnings(status *topology.Status, shard *topology.Shard) (all []string) {
	if why := outage(status, shard); why != "" {
		all = append(all, fmt.Sprintf("shard %d cannot serve: %s", shard.ID, why))
	} else if len(shard.InSync) == 1 && len(status.Map.NodesOf(shard.ID)) > 1 {
		all = append(all, fmt.Sprintf("shard %d: its primary %s is alone in the in-sync set, so no replica can take over",
			shard.ID, status.Map.Node(shard.Primary.ID).Addr))
	}
	if why := status.Nodes[shard.Primary.ID].Report.Refusal; why != "" {
		all = append(all, fmt.Sprintf("shard %d refuses writes: %s", shard.ID, why))
	}
	if !shard.Retiring && shard.Slots.Len() == 0 && destined(status.Map, shard).Len() == 0 {
		all = append(all, fmt.Sprintf("shard %d has no slots; give it some with `clusterctl rebalance`", shard.ID))
	}
	return all
}
