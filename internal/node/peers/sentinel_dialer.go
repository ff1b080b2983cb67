package peers

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	// A node dials again at once, and more and more slowly for as long as a sentinel does not take it.
	minRedialPause = 25 * time.Millisecond
	maxRedialPause = 200 * time.Millisecond

	// forgetAfter is how long a sentinel that --join does not name is dialled after the last word of it.
	forgetAfter = 10 * topology.OffsetsEvery
	maxLearnt   = 64 // such sentinels; further ones are ignored
)

// A dialer keeps up the connection to one address. SentinelLinks.mu guards its fields.
type dialer struct {
	news    chan struct{}
	stop    context.CancelFunc
	id      string    // of the sentinel that has answered there, or is said to be there
	namedAt time.Time // when that was last so

	serving atomic.Bool // its connection has brought this cluster's map, and not one from before a recovery
	decides atomic.Bool // and says that the sentinel leads
}

// dial starts a dialer unless the address has one. The caller holds l.mu.
func (l *SentinelLinks) dial(addr string) *dialer {
	if d := l.dialers[addr]; d != nil {
		return d
	}
	ctx, stop := context.WithCancel(l.ctx)
	d := &dialer{news: make(chan struct{}, 1), stop: stop}
	l.dialers[addr] = d
	var pause time.Duration
	go Retry(ctx, minRedialPause, l.options.Log.With("sentinel", addr), "cannot reach a sentinel", func() error {
		time.Sleep(pause)
		began := time.Now()
		err := l.exchange(ctx, addr, d)
		pause = min(pause+minRedialPause/2, maxRedialPause)
		if time.Since(began) > maxRedialPause {
			pause = 0
		}
		return err
	})
	return d
}

// takeSentinelAddrs dials the sentinels that no address of --join leads to, for as long as there is word of them.
func (l *SentinelLinks) takeSentinelAddrs(from *dialer, sentinels topology.SentinelAddrs) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, given := time.Now(), l.options.Sentinels
	from.id, from.namedAt = sentinels.Self, now
	from.decides.Store(sentinels.Decides && from.serving.Load())
	reached := func(id string) bool {
		return slices.ContainsFunc(given, func(addr string) bool { return l.dialers[addr].id == id && now.Sub(l.dialers[addr].namedAt) < silence })
	}
	for id, addr := range sentinels.Addrs {
		if !slices.Contains(given, addr) && !reached(id) && len(l.dialers) < len(given)+maxLearnt {
			d := l.dial(addr)
			d.id, d.namedAt = id, now
		}
	}
	for addr, d := range l.dialers {
		if !slices.Contains(given, addr) && (reached(d.id) || now.Sub(d.namedAt) >= forgetAfter) {
			d.stop()
			delete(l.dialers, addr)
		}
	}
}
