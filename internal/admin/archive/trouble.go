package archive

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

// A trouble logs the failures of one repeated task: the first, one a minute after that, and their end.
type trouble struct {
	log      *slog.Logger
	what     string
	failures *atomic.Int64
	loggedAt time.Time
}

func (a *Archiver) newTrouble(what string, attributes ...any) *trouble {
	return &trouble{log: a.Log.With(attributes...), what: what, failures: &a.counts.failures}
}

func (t *trouble) note(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil:
		t.failures.Add(1)
		if time.Since(t.loggedAt) > time.Minute {
			t.loggedAt = time.Now()
			t.log.Warn("cannot "+t.what+"; trying again", "error", err)
		}
	case !t.loggedAt.IsZero():
		t.loggedAt = time.Time{}
		t.log.Info("can " + t.what + " again")
	}
}
