package sentinel

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"
	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
)

func guarded(t *testing.T, password string) *process {
	p := newProcess(t, 1)
	p.ClusterSecret, p.RequirePass = "secret", password
	return p.start()
}

func guardedGroup(t *testing.T) group {
	g := newGroup(t)
	for _, p := range g {
		p.ClusterSecret = "secret"
	}
	return g.start()
}

// expect sends a request on a new connection, and looks for a text in the reply or error.
func (p *process) expect(secret trust.Secret, password, want string, words ...any) {
	p.t.Helper()
	client := redis.NewClient(&redis.Options{
		Addr: p.addr(), Dialer: trust.Credentials{Secret: secret}.Dial, Password: password, MaxRetries: -1, DialerRetries: 1, ReadTimeout: patience,
	})
	defer client.Close()
	if got := fmt.Sprint(client.Do(p.t.Context(), words...).Result()); !strings.Contains(got, want) {
		p.t.Errorf("%.60v: got %s, want %s", words, got, want)
	}
}

func TestEveryMessageNeedsTheSecret(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"", "password"} {
		p := guarded(t, password)
		for _, name := range slices.AppendSeq([]string{topology.MsgReport, gossip.CmdPeer}, maps.Keys(commands)) {
			p.expect("", password, string(trust.ErrUnproven), strings.ToLower(name), "{}")
			p.expect("another", password, "cluster-secret differs", name, "{}")
		}
		p.awaitLog("cluster-secret differs")
	}
}

func TestWhatSentinelClientsMayDo(t *testing.T) {
	t.Parallel()
	open, locked := guarded(t, ""), guarded(t, "password")
	open.expect("", "", "PONG", "PING")
	open.expect("", "", "NOAUTH", "SENTINEL", "FAILOVER", "m")
	open.expect("secret", "", "No such master", "SENTINEL", "FAILOVER", "m")
	for name := range clientCommands {
		if name != "AUTH" {
			locked.expect("", "", "NOAUTH", name, "2")
		}
	}
	locked.expect("", "wrong", "WRONGPASS", "PING")
	locked.expect("", "", "OK", "AUTH", "password")
	locked.expect("", "password", "No such master", "SENTINEL", "FAILOVER", "m")
	locked.expect("secret", "", "PONG", "PING")

	fits := maxClientRequest - len("*2\r\n$4\r\nping\r\n$4096\r\n\r\n")
	open.expect("", "", "xxx", "ping", strings.Repeat("x", fits))
	open.expect("", "", "Protocol error", "ping", strings.Repeat("x", fits+1))
	open.expect("secret", "", "xxx", "ping", strings.Repeat("x", 100*fits))
}

func TestProtectedModeEndsWithASecret(t *testing.T) {
	for secret, want := range map[trust.Secret]string{"": "-DENIED", "secret": "+PONG\r\n-NOAUTH"} {
		s := &sentinel{Config: Config{ProtectedMode: true, Logger: slog.New(slog.DiscardHandler)}, access: trust.Credentials{Secret: secret}, quotas: newQuotas(Config{})}
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			s.serve(t.Context(), &client{conn: farConn{far}, stream: resp.NewStream(far, 1000)})
		}()
		go fmt.Fprint(near, "PING\r\nSLOTKV.STATUS\r\n")
		if got, _ := io.ReadAll(near); !strings.HasPrefix(string(got), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASentinelWithoutTheSecretCannotJoin(t *testing.T) {
	t.Parallel()
	g := guardedGroup(t)
	for secret, complaint := range map[string]string{"": "has not proved", "another": "cluster-secret differs"} {
		outsider := newProcess(t, 3)
		outsider.ClusterSecret, outsider.Join = secret, g.addrs()
		outsider.start().awaitLog(complaint)
		g[0].awaitLog(complaint)
		if status := outsider.status(); status.Map != nil || len(status.Sentinels) != 1 {
			t.Errorf("the outsider has learnt %+v", status)
		}
	}
	g.awaitWhole()
}

func TestGossipNeedsTheKey(t *testing.T) {
	t.Parallel()
	g := guardedGroup(t)
	for _, secret := range []trust.Secret{"", "another", "secret"} {
		config := memberlist.DefaultLocalConfig()
		config.BindAddr, config.BindPort, config.SecretKey = "127.0.0.1", 0, secret.GossipKey()
		config.Logger = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
		list, err := memberlist.Create(config)
		if err != nil {
			t.Fatal(err)
		}
		answered := func() bool {
			_, err := list.Ping("", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: g[0].Port})
			return err == nil
		}
		if secret == "secret" {
			await(t, "an answer to gossip with the key", answered)
		} else if answered() {
			t.Errorf("gossip with the key of %q is answered", string(secret))
		}
		_ = list.Shutdown()
	}
}
