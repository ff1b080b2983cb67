package sentinel

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// fill uses up the clients' quota.
func (p *process) fill() {
	for taken := 0; taken < p.descriptors/2; {
		conn := dial(p.t, "tcp", p.addr())
		_, _ = io.WriteString(conn, encode("PING"))
		if got, _ := bufio.NewReader(conn).ReadString('\n'); got == "+PONG\r\n" {
			taken++
		} else {
			_ = conn.Close() // A peer that has only just come has that place.
		}
	}
}

func TestClientsLeaveRoomForPeers(t *testing.T) {
	t.Parallel()
	for _, secret := range []string{"", "secret"} {
		g := newGroup(t)
		for _, p := range g {
			p.ClusterSecret, p.descriptors = secret, 64
		}
		first := g[0].start()
		first.fill()
		if got := exchange(dial(t, "tcp", first.addr()), encode("PING")); !strings.Contains(got, errTooMany) {
			t.Errorf("a further client got %q", got)
		}
		var idle []net.Conn
		for range 100 {
			idle = append(idle, dial(t, "tcp", first.addr()))
		}
		g[1].start()
		g[2].start()
		g.awaitWhole()

		node := dial(t, "tcp", first.addr())
		if secret != "" {
			if err := trust.Secret(secret).Prove(node); err != nil {
				t.Fatal(err)
			}
		}
		_, _ = io.WriteString(node, encode(topology.MsgReport, `{"id":"a","run":"1","addr":"127.0.0.1:1"}`))
		if got, err := bufio.NewReader(node).ReadString('\n'); !strings.HasPrefix(got, "*") {
			t.Errorf("a node got %q, %v", got, err)
		}
		for _, conn := range idle {
			if got, err := io.ReadAll(conn); err != nil || len(got) > 0 && !strings.Contains(string(got), errTooMany) {
				t.Errorf("an idle connection got %q, %v", got, err)
			}
		}
		g.stop()
	}
}

func TestASilentUnauthenticatedClientIsClosed(t *testing.T) {
	t.Parallel()
	if _, err := io.ReadAll(dial(t, "tcp", guarded(t, "").addr())); err != nil {
		t.Error(err)
	}
}
