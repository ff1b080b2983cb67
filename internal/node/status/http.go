package status

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/internal/platform/telemetry"
)

// A page is all that is served over HTTP.
type page struct {
	Status
	commands  []engine.CommandStats
	errors    map[string]int64
	protected bool
	stuckAt   time.Duration // the age of a page at which the loop counts as stuck
}

func (c *Collector) page() page {
	e, cfg := c.from.Engine, c.from.Config
	return page{
		Status: c.Collect(), commands: e.CommandStats(), errors: e.ErrorStats(),
		protected: cfg.ProtectedMode && c.from.Access.Users.Open(), stuckAt: cfg.BusyDownAfter + time.Second,
	}
}

// StartHTTP serves metrics and health at http-port, if that is set. Requests never wait long for a busy loop:
// they get the last page that it gave through the mailbox. It must be called on the loop, or before that starts.
func (c *Collector) StartHTTP(ctx context.Context, mailbox *netpoll.Mailbox, log *slog.Logger) (stop func(), err error) {
	cfg := c.from.Config
	if cfg.HTTPPort == 0 {
		return func() {}, nil
	}
	watcher := telemetry.NewWatcher(c.page())
	go watcher.Run(ctx, func() (page, error) {
		taken := make(chan page, 1)
		err := mailbox.Call(func() error {
			taken <- c.page()
			return nil
		})
		if err != nil {
			return page{}, err
		}
		return <-taken, nil
	})
	check := func(ready bool) error {
		switch p, age := watcher.Fresh(); {
		case age > p.stuckAt:
			return fmt.Errorf("its loop has been busy for %v", age.Round(time.Second))
		case ready:
			return p.Unready
		}
		return nil
	}
	return telemetry.Serve(telemetry.Options{Bind: cfg.Bind, Port: cfg.HTTPPort, Pprof: cfg.Pprof, Log: log}, telemetry.Source{
		Metrics: func(s *telemetry.Sheet) {
			p, age := watcher.Fresh()
			p.describe(s, age)
		},
		Health:    func() error { return check(false) },
		Readiness: func() error { return check(true) },
		Protected: func() bool { return watcher.Last().protected },
		Admits: func(user, password string) bool {
			p, _ := watcher.Fresh()
			return !p.Users.Restricted() || p.Users.Accepts(user, password)
		},
	})
}
