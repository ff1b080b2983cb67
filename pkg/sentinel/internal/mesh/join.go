package mesh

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
func (m *Mesh) keepJoining(ctx context.Context, seed string) {
	var triedAt time.Time
	var complaint string
	for tick := time.Tick(joinEvery); ctx.Err() == nil; {
		if len(m.liveRoutes())+1 < m.options.Expected || time.Since(triedAt) >= rejoinEvery {
			triedAt = time.Now()
			if err := m.join(ctx, seed); err == nil {
				complaint = ""
			} else if kind := kindOf(err); kind != complaint && ctx.Err() == nil {
				complaint = kind
				m.options.Log.Info("cannot reach a sentinel yet", "addr", seed, "error", err)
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

func (m *Mesh) liveRoutes() (routes []netip.AddrPort) {
	for _, peer := range m.Peers() {
		if peer.Live() {
			routes = append(routes, peer.Route)
		}
	}
	return routes
}

func (m *Mesh) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	found, err := m.options.Lookup(ctx, "ip", host)
	var ips []netip.Addr
	for _, ip := range found[:min(len(found), maxAddresses)] {
		ips = append(ips, ip.Unmap())
	}
	return ips, err
}

// join fails only if none of the seed's addresses answers.
func (m *Mesh) join(ctx context.Context, seed string) error {
	host, portText, _ := net.SplitHostPort(seed)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return err
	}
	ips, err := m.lookup(ctx, host)
	answered := false
	for _, ip := range ips {
		err = m.joinAt(ctx, netip.AddrPortFrom(ip, uint16(port)))
		answered = answered || err == nil
	}
	if answered {
		return nil
	}
	return err
}

func (m *Mesh) joinAt(ctx context.Context, route netip.AddrPort) error {
	if slices.Contains(m.liveRoutes(), route) {
		return nil
	}
	conn, id, err := m.open(ctx, route.String(), Hello{Purpose: forProbe}, joinTimeout)
	if err != nil {
		return err
	}
	_ = conn.Close()
	if id == m.options.ID {
		return nil
	}
	list, err := m.start(ctx, conn.LocalAddr())
	if err == nil {
		_, err = list.Join([]string{route.String()})
	}
	return err
}

// start returns the memberlist. The first call makes it, given this end of a connection with a peer.
func (m *Mesh) start(ctx context.Context, local net.Addr) (*memberlist.Memberlist, error) {
	m.starting.Lock()
	defer m.starting.Unlock()
	if m.list != nil || ctx.Err() != nil {
		return m.list, ctx.Err()
	}
	ip := m.ownIP(ctx, AddrPort(local).Addr())
	config := memberlist.DefaultLANConfig()
	// memberlist would ignore a known name at a new address for half a minute.
	config.Name = m.options.ID + "-" + m.self.Boot
	config.AdvertiseAddr, config.AdvertisePort = ip.WithZone("").String(), int(m.port())
	config.Transport, config.Delegate, config.Events = m.transport, delegate{m}, delegate{m}
	config.SecretKey, config.EnableCompression, config.TCPTimeout = m.options.Credentials.Secret.GossipKey(), false, joinTimeout
	config.Logger = slog.NewLogLogger(m.options.Log.Handler(), slog.LevelDebug)
	list, err := memberlist.Create(config)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.list, m.self.Addr, m.self.Route = list, m.announced(ip), netip.AddrPortFrom(ip, m.port())
	return list, nil
}

// ownIP picks the address at which peers can reach this sentinel.
func (m *Mesh) ownIP(ctx context.Context, local netip.Addr) netip.Addr {
	// A host's own name often resolves to loopback, which is of no use to a peer elsewhere.
	suits := func(ip netip.Addr) bool { return ip.Is4() == local.Is4() && ip.IsLoopback() == local.IsLoopback() }
	if ip, err := netip.ParseAddr(m.options.AnnounceHost); err == nil {
		return ip.Unmap()
	}
	var candidates []netip.Addr
	if m.options.AnnounceHost != "" {
		candidates, _ = m.lookup(ctx, m.options.AnnounceHost) // The bound addresses stand in for it.
	}
	for _, bound := range m.options.Bound {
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

// A delegate takes memberlist's calls. Cards go straight to each peer, since broadcasts get lost.
type delegate struct{ mesh *Mesh }

func (d delegate) NotifyMsg(message []byte)        { d.mesh.hear(message) }
func (delegate) NodeMeta(int) []byte               { return nil }
func (delegate) GetBroadcasts(int, int) [][]byte   { return nil }
func (delegate) LocalState(bool) []byte            { return nil }
func (delegate) MergeRemoteState([]byte, bool)     {}
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.NotifyJoin(n) }

func (d delegate) NotifyJoin(n *memberlist.Node) {
	d.mesh.mu.Lock()
	defer d.mesh.mu.Unlock()
	d.mesh.members[n.Name], d.mesh.sentAt = n.Address(), time.Time{}
}

func (d delegate) NotifyLeave(n *memberlist.Node) {
	d.mesh.mu.Lock()
	defer d.mesh.mu.Unlock()
	delete(d.mesh.members, n.Name)
}
