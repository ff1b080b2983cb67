package gossip

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	joinEvery    = 250 * time.Millisecond // while a sentinel is missing
	rejoinEvery  = 10 * time.Second       // otherwise
	joinTimeout  = 2 * time.Second        // for a look-up, and for each exchange
	maxAddresses = 16                     // of one name; the rest are not tried
)

// keepJoining has a goroutine to itself, so that a name that hangs delays no other.
func (p *Pool) keepJoining(ctx context.Context, seed string) {
	var triedAt time.Time
	var complaint string
	for tick := time.Tick(joinEvery); ctx.Err() == nil; {
		if len(p.liveRoutes())+1 < p.options.Expected || time.Since(triedAt) >= rejoinEvery {
			triedAt = time.Now()
			if err := p.join(ctx, seed); err == nil {
				complaint = ""
			} else if kind := kindOf(err); kind != complaint && ctx.Err() == nil {
				complaint = kind
				p.options.Log.Info("cannot reach a sentinel yet", "addr", seed, "error", err)
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// kindOf leaves out what differs from try to try, such as port numbers.
func kindOf(err error) string {
	if refused, ok := errors.AsType[refusal](err); ok {
		return string(refused)
	}
	if mismatch, ok := errors.AsType[trust.Mismatch](err); ok {
		return string(mismatch)
	}
	return "unreachable"
}

func (p *Pool) liveRoutes() (routes []netip.AddrPort) {
	for _, peer := range p.Peers() {
		if peer.Live() {
			routes = append(routes, peer.Route)
		}
	}
	return routes
}

func (p *Pool) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	found, err := p.options.Lookup(ctx, "ip", host)
	var ips []netip.Addr
	for _, ip := range found[:min(len(found), maxAddresses)] {
		ips = append(ips, ip.Unmap())
	}
	return ips, err
}

// join fails only if none of the seed's addresses answers.
func (p *Pool) join(ctx context.Context, seed string) error {
	host, portText, _ := net.SplitHostPort(seed)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return err
	}
	ips, err := p.lookup(ctx, host)
	answered := false
	for _, ip := range ips {
		err = p.joinAt(ctx, netip.AddrPortFrom(ip, uint16(port)))
		answered = answered || err == nil
	}
	if answered {
		return nil
	}
	return err
}

func (p *Pool) joinAt(ctx context.Context, route netip.AddrPort) error {
	if slices.Contains(p.liveRoutes(), route) {
		return nil
	}
	conn, id, err := p.open(ctx, route.String(), Greeting{Purpose: forProbe}, joinTimeout)
	if err != nil {
		return err
	}
	_ = conn.Close()
	if id == p.options.ID {
		return nil
	}
	list, err := p.start(ctx, conn.LocalAddr())
	if err == nil {
		_, err = list.Join([]string{route.String()})
	}
	return err
}

// start returns the memberlist. The first call makes it, given this end of a connection with a peer.
func (p *Pool) start(ctx context.Context, local net.Addr) (*memberlist.Memberlist, error) {
	p.starting.Lock()
	defer p.starting.Unlock()
	if p.list != nil || ctx.Err() != nil {
		return p.list, ctx.Err()
	}
	ip := p.ownIP(ctx, AddrPort(local).Addr())
	config := memberlist.DefaultLANConfig()
	// memberlist would ignore a known name at a new address for half a minute.
	config.Name = p.options.ID + "-" + p.self.Boot
	config.AdvertiseAddr = ip.WithZone("").String()
	config.AdvertisePort = int(p.port())
	config.Transport = p.transport
	config.Delegate = delegate{p}
	config.Events = delegate{p}
	config.Keyring = p.keys
	config.EnableCompression = false
	config.TCPTimeout = joinTimeout
	config.Logger = slog.NewLogLogger(p.options.Log.Handler(), slog.LevelDebug)
	list, err := memberlist.Create(config)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list = list
	p.self.Addr = p.announced(ip)
	p.self.Route = netip.AddrPortFrom(ip, p.port())
	return list, nil
}

// ownIP picks the address at which peers can reach this sentinel.
func (p *Pool) ownIP(ctx context.Context, local netip.Addr) netip.Addr {
	// A host's own name often resolves to loopback, which is of no use to a peer elsewhere.
	suits := func(ip netip.Addr) bool { return ip.Is4() == local.Is4() && ip.IsLoopback() == local.IsLoopback() }
	if ip, err := netip.ParseAddr(p.options.AnnounceHost); err == nil {
		return ip.Unmap()
	}
	var candidates []netip.Addr
	if p.options.AnnounceHost != "" {
		candidates, _ = p.lookup(ctx, p.options.AnnounceHost) // The bound addresses stand in for it.
	}
	for _, bound := range p.options.Bound {
		if bound.Addr().IsUnspecified() {
			candidates = append(candidates, local)
		} else {
			candidates = append(candidates, bound.Addr())
		}
	}
	if i := slices.IndexFunc(candidates, suits); i >= 0 {
		return candidates[i]
	}
	return candidates[0]
}

// A delegate takes memberlist's calls. States go straight to each peer, since broadcasts get lost.
type delegate struct{ pool *Pool }

func (d delegate) NotifyMsg(message []byte)        { d.pool.receiveState(message) }
func (delegate) NodeMeta(int) []byte               { return nil }
func (delegate) GetBroadcasts(int, int) [][]byte   { return nil }
func (delegate) LocalState(bool) []byte            { return nil }
func (delegate) MergeRemoteState([]byte, bool)     {}
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.NotifyJoin(n) }

func (d delegate) NotifyJoin(n *memberlist.Node) {
	d.pool.mu.Lock()
	defer d.pool.mu.Unlock()
	d.pool.members[n.Name] = n.Address()
	d.pool.sentAt = time.Time{}
}

func (d delegate) NotifyLeave(n *memberlist.Node) {
	d.pool.mu.Lock()
	defer d.pool.mu.Unlock()
	delete(d.pool.members, n.Name)
}
