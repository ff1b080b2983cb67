package admin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// Events prints what the sentinels have decided, oldest first.
func (c *Ctl) Events(ctx context.Context, options StatusOptions) error {
	if _, err := c.anyStatus(ctx, c.newWait()); err != nil {
		return err
	}
	for shown := uint64(0); ; {
		var events []topology.Event
		if err := c.askAny(ctx, &events, topology.CmdEvents); err != nil && !options.Watch {
			return err
		}
		for _, event := range events {
			if event.Version > shown {
				shown = event.Version
				c.printEvent(event, options.JSON)
			}
		}
		if !options.Watch || sleep(ctx, watchEvery) != nil {
			return nil
		}
	}
}

// askAny asks the sentinels in turn until one answers.
func (c *Ctl) askAny(ctx context.Context, reply any, command string) (err error) {
	for range c.Addrs {
		if err = c.ask(ctx, reply, command); err == nil {
			break
		}
		c.nextSentinel()
	}
	return err
}

func (c *Ctl) printEvent(event topology.Event, asJSON bool) {
	if asJSON {
		line, _ := json.Marshal(event) // It was read from JSON.
		c.printf("%s\n", line)
	} else {
		c.printf("%s  %s\n", event.Time.Local().Format(time.DateTime+".000"), event.Text)
	}
}
