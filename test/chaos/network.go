package chaos

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// isolate cuts a server off from all others, in one direction or both. Clients still reach it.
func (p *plan) isolate(from, to time.Duration) {
	s, direction := p.victim(), p.random.IntN(4)
	var links []link
	for _, other := range p.servers() {
		if other != s && direction != 0 {
			links = append(links, link{s, other})
		}
		if other != s && direction != 1 {
			links = append(links, link{other, s})
		}
	}
	p.partition(from, to, []string{"deafen", "mute", "isolate", "isolate"}[direction], s.Addr, links)
}

func (p *plan) cutOne(from, to time.Duration) {
	if a, b := p.victim(), p.victim(); a != b {
		p.partition(from, to, "cut", a.Addr+" to "+b.Addr, []link{{a, b}})
	}
}

// A link carries packets one way.
type link struct{ from, to *Server }

// partition drops packets without a word to their sender, by giving it a wrong hardware address for the receiver.
func (p *plan) partition(from, to time.Duration, kind, whom string, links []link) {
	p.begin(from, kind, whom, func() {
		for _, l := range links {
			if _, ip := l.to.Network(); ip != "" {
				p.neighbours(l.from, "replace "+ip+" lladdr 02:00:00:00:00:00 nud permanent")
			}
		}
	})
	p.add(to+time.Second, "heal", whom, func() {
		for i, l := range links {
			if i == 0 || l.from != links[0].from {
				p.neighbours(l.from, "flush nud permanent")
			}
		}
	})
}

func (p *plan) neighbours(s *Server, command string) {
	if namespace, _ := s.Network(); namespace != "" {
		harness.Must(p.t, shell("nsenter --net=%s ip neighbour %s dev eth0", namespace, command))
	}
}

// hasNftables reports whether packets can be filtered in the servers' namespaces.
func (r *run) hasNftables() bool {
	namespace, _ := r.Nodes[0].Network()
	err := shell("nsenter --net=%s nft list tables", namespace)
	if err != nil {
		r.t.Log("no single connection will be cut:", err)
	}
	return err == nil
}

// A replica has two connections on which its primary sends, and a packet's length tells them apart.
const (
	heartbeatLengths = "61-93" // the headers and sixteen bytes, with or without TLS
	dataLengths      = "120-65535"
)

func (p *plan) cutReplication(from, to time.Duration) {
	p.cutFlow(from, to, "dead replication link", p.replica(), p.primary(), dataLengths)
}

func (p *plan) cutLease(from, to time.Duration) {
	p.cutFlow(from, to, "dead lease link", p.replica(), p.primary(), heartbeatLengths)
}

func (p *plan) cutSentinelLink(from, to time.Duration) {
	sentinel := choose(p.random, p.leader(p.settled), choose(p.random, p.Sentinels...))
	p.cutFlow(from, to, "dead sentinel link", p.victim(), sentinel, dataLengths)
}

func (p *plan) cutMove(from, to time.Duration) {
	target := p.otherShard()
	p.cutFlow(from-window/4, to, "dead move link", p.primaryOf(target), p.primary(), dataLengths)
	p.moveTo(from, to, target)
}

// flowRules remember the port of the first connection that brings a packet of some length, and drop all
// its packets in both directions.
const flowRules = `table ip %[1]s {
	set dead { type inet_service; size 1; flags dynamic; }
	chain in {
		type filter hook input priority 0;
		ip saddr %[2]s tcp sport %[3]s ip length %[4]s add @dead { tcp dport };
		ip saddr %[2]s tcp sport %[3]s tcp dport @dead drop;
	}
	chain out {
		type filter hook output priority 0;
		ip daddr %[2]s tcp dport %[3]s tcp sport @dead drop;
	}
}`

// cutFlow silences one connection, as a firewall does that has forgotten it. Others between the same
// servers work. It stays dead until the cluster has mended itself.
func (p *plan) cutFlow(from, to time.Duration, kind string, dialer, listener *Server, lengths string) {
	if dialer == listener {
		return
	}
	table, whom := fmt.Sprint("flow", len(p.steps)), dialer.Addr+" to "+listener.Addr
	p.add(from, kind, whom, func() {
		namespace, _ := dialer.Network()
		_, ip := listener.Network()
		_, port, _ := net.SplitHostPort(listener.Addr)
		if namespace != "" && ip != "" {
			harness.Must(p.t, shell("nsenter --net=%s nft '%s'", namespace, fmt.Sprintf(flowRules, table, ip, port, lengths)))
		}
	})
	p.add(to+time.Second, "leave dead", whom, func() {})
	p.repairs = append(p.repairs, func() {
		namespace, _ := dialer.Network()
		if shell("nsenter --net=%s nft list set ip %s dead | grep -q elements", namespace, table) == nil {
			p.faults[kind]++
		}
		// A container that has restarted has no table.
		harness.Must(p.t, shell("nsenter --net=%s nft 'add table ip %s; delete table ip %[2]s'", namespace, table))
	})
}

func shell(format string, args ...any) error {
	line := fmt.Sprintf(format, args...)
	if out, err := exec.Command("sh", "-ec", line).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, strings.TrimSpace(string(out)))
	}
	return nil
}
