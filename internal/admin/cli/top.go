package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/vbauerster/mpb/v8/decor"

	"github.com/slotkv/slotkv/internal/admin"
)

// TopOptions say how long Top measures, and how it shows the result.
type TopOptions struct {
	JSON   bool
	Window time.Duration
	Count  int // of each list
}

// Top shows the hottest slots and keys, the biggest keys, and the latest slow commands.
func (c *CLI) Top(ctx context.Context, options TopOptions) error {
	load, err := c.Admin.MeasureLoad(ctx, options.Window)
	if err != nil {
		return err
	}
	hotSlots := load.HotSlots(options.Count)
	load.HotKeys = load.HotKeys[:min(len(load.HotKeys), options.Count)]
	load.BigKeys = load.BigKeys[:min(len(load.BigKeys), options.Count)]
	load.Slow = load.Slow[:min(len(load.Slow), options.Count)]
	if !options.JSON {
		renderLoad(c.Out, load, hotSlots)
		return nil
	}
	return json.NewEncoder(c.Out).Encode(struct {
		*admin.Load
		HotSlots []admin.SlotLoad `json:"hot_slots"`
	}{load, hotSlots})
}

func renderLoad(out io.Writer, load *admin.Load, hotSlots []admin.SlotLoad) {
	const rates = "LOAD\tCOMMANDS/S\tCPU\tIN/S\tOUT/S\t"
	fmt.Fprintf(out, "%.0f commands a second over %.1f s; %s in %s.\n", load.Total.Commands, load.Seconds,
		admin.Count(int(load.Total.Keys), "key"), size(float64(load.Total.Memory)))
	for _, node := range load.Silent {
		fmt.Fprintf(out, "Warning: the figures lack %s of shard %d: %s\n", node.Node, node.Shard, node.Why)
	}
	section(out, "Shards", "SHARD\t"+rates+"KEYS\tMEMORY", load.Shards, func(shard admin.ShardLoad) string {
		return fmt.Sprintf("%d\t%s", shard.Shard, usageCells(shard.Usage))
	})
	section(out, "Hottest slots", "SLOT\tSHARD\t"+rates+"KEYS\tMEMORY", hotSlots, func(slot admin.SlotLoad) string {
		return fmt.Sprintf("%d\t%d\t%s", slot.Slot, slot.Shard, usageCells(slot.Usage))
	})
	section(out, "Hottest keys", "SLOT\tSHARD\t"+rates+"KEY", load.HotKeys, func(key admin.HotKey) string {
		return fmt.Sprintf("%d\t%d\t%s\t%s", key.Slot, key.Shard, rateCells(key.Share, key.Rates), key.Key)
	})
	section(out, "Biggest keys", "SLOT\tSHARD\tMEMORY\tTYPE\tKEY", load.BigKeys, func(key admin.BigKey) string {
		return fmt.Sprintf("%d\t%d\t%s\t%s\t%s", key.Slot, key.Shard, size(float64(key.Memory)), key.Type, key.Key)
	})
	if load.Searching {
		fmt.Fprintln(out, "The nodes are still searching their data, so there may be bigger keys.")
	}
	section(out, "Latest slow commands", "TIME\tNODE\tTOOK\tCOMMAND", load.Slow, func(slow admin.SlowCommand) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s", slow.At.Local().Format(time.DateTime), slow.Node, time.Duration(slow.Microseconds)*time.Microsecond, commandLine(slow.Args))
	})
}

func section[T any](out io.Writer, title, header string, items []T, row func(T) string) {
	if len(items) == 0 {
		fmt.Fprintf(out, "\n%s: none\n", title)
		return
	}
	fmt.Fprintf(out, "\n%s\n", title)
	table := newTable(out)
	fmt.Fprintln(table, header)
	for _, item := range items {
		fmt.Fprintln(table, row(item))
	}
	_ = table.Flush()
}

func usageCells(u admin.Usage) string {
	return fmt.Sprintf("%s\t%d\t%s", rateCells(u.Share, u.Rates), u.Keys, size(float64(u.Memory)))
}

func rateCells(share float64, r admin.Rates) string {
	return fmt.Sprintf("%.1f%%\t%.0f\t%.1f%%\t%s\t%s", 100*share, r.Commands, 100*r.CPU, size(r.BytesIn), size(r.BytesOut))
}

func size(bytes float64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%.0f B", bytes)
	}
	return fmt.Sprintf("% .1f", decor.SizeB1024(bytes))
}

// commandLine returns a command's first few arguments.
func commandLine(args []admin.Text) string {
	const shown = 4
	var words []string
	for _, arg := range args[:min(len(args), shown)] {
		words = append(words, arg.Quoted())
	}
	if len(args) > shown {
		words = append(words, "...")
	}
	return strings.Join(words, " ")
}

// printBalance shows what a rebalance by load has measured.
func (c *CLI) printBalance(balance *admin.LoadBalance) {
	if len(balance.Shards) > 0 {
		table := newTable(c.Out)
		fmt.Fprintln(table, "SHARD\tLOAD\tPLANNED")
		for _, shard := range balance.Shards {
			fmt.Fprintf(table, "%d\t%.1f%%\t%.1f%%\n", shard.Shard, 100*shard.Before, 100*shard.After)
		}
		_ = table.Flush()
	}
	for _, note := range balance.Notes() {
		c.printf("%s\n", note)
	}
}
