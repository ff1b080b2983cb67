package sentinel

import (
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/slotkv/slotkv/pkg/sentinel/internal/mesh"
)

const (
	refusalsEvery = time.Minute
	maxRefusals   = 100 // that are logged in that time
)

// refusals logs who is turned away. Those who are keep trying, so each is logged once in a while.
type refusals struct {
	mu     sync.Mutex
	since  time.Time
	logged map[string]bool
}

func (r *refusals) log(log *slog.Logger, whom string, from net.Addr, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) >= refusalsEvery {
		r.since, r.logged = time.Now(), make(map[string]bool)
	}
	host := mesh.AddrPort(from).Addr().String()
	if key := whom + host + why.Error(); !r.logged[key] && len(r.logged) < maxRefusals {
		r.logged[key] = true
		log.Warn("turned away "+whom, "from", host, "reason", why)
	}
}
