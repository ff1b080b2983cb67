package node_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/test/harness"
)

func TestEveryPeerCommandNeedsTheSecret(t *testing.T) {
	const secret = trust.Secret("battery-staple")
	node, admin := guarded(t, "--requirepass", password, "--join", fmt.Sprint("127.0.0.1:", harness.Port(t)),
		"--cluster-secret-file", writeFile(t, t.TempDir()+"/secret", string(secret)+"\n"))
	mistaken, proven, tried := dial(t, node).want("AUTH "+password, "OK"), dial(t, node), 0
	contains(t, fmt.Sprint(trust.Secret("another").Prove(mistaken)), "cluster-secret differs")
	harness.Must(t, secret.Prove(proven))
	for name, command := range described(admin) {
		if !strings.HasPrefix(name, "slotkv.") || name == trust.CmdProve || name == topology.CmdLoad { // The last goes by ACL rules.
			continue
		}
		arity, _ := strconv.Atoi(command.Items[1].Text)
		request := name + strings.Repeat(" 1", max(arity, -arity)-1)
		admin.want(request, "(error) "+string(trust.ErrUnproven))
		mistaken.want(request, "(error) "+string(trust.ErrUnproven))
		contains(t, proven.do("%s", request).Text, "ERR ")
		tried++
	}
	if tried < 4 {
		t.Errorf("only %d commands were tried", tried)
	}
	contains(t, node.Log(), "turned away a peer", "cluster-secret differs", "has not proved")
	admin.want("CONFIG GET cluster-secret*", "[]")
	proven.want("PING", "PONG").want("RESET", "RESET").want("PING", noAuth)
}

func tlsNode(t *testing.T, security *harness.Security, options ...string) *harness.Process {
	return harness.SecureNode(t, security, slices.Concat(security.Flags(), []string{"--port", "0"}, options)...)
}

func dialTLS(t *testing.T, node *harness.Process, files trust.Files) (net.Conn, error) {
	certs, err := trust.LoadCerts(files, trust.AuthNo)
	harness.Must(t, err)
	conn, err := trust.Credentials{Certs: certs}.Dial(t.Context(), "tcp", node.Addr())
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func TestClientCertificates(t *testing.T) {
	ours, theirs := harness.NewSecurity(t), harness.NewSecurity(t)
	clients := []trust.Files{ours.Files, {CA: ours.CA}, {Cert: theirs.Cert, Key: theirs.Key, CA: ours.CA}, {Cert: ours.Cert, Key: ours.Key, CA: theirs.CA}}
	for auth, want := range map[string][]bool{"yes": {true, false, false, false}, "optional": {true, true, false, false}, "no": {true, true, true, false}} {
		node := tlsNode(t, ours, "--tls-auth-clients", auth)
		for i, files := range clients {
			conn, err := dialTLS(t, node, files)
			if err == nil {
				fmt.Fprint(conn, "PING\r\n")
				_, err = conn.Read(make([]byte, 1))
			}
			if (err == nil) != want[i] {
				t.Errorf("tls-auth-clients %s, client %d: %v", auth, i, err)
			}
		}
		old := &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}
		contains(t, fmt.Sprint(tls.Client(dial(t, node), old).Handshake()), "protocol version")
	}
}

func TestCertificatesReload(t *testing.T) {
	security := harness.NewSecurity(t)
	node := tlsNode(t, security, "--tls-auth-clients", "no")
	shows := func(name string) bool {
		conn, err := dialTLS(t, node, trust.Files{CA: security.CA})
		harness.Must(t, err)
		defer conn.Close()
		return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName == name
	}
	security.Issue("second")
	harness.Await(t, "the files are noticed", func() bool { return shows("second") })
	security.Issue("third")
	node.Expect("CONFIG SET tls-cert-file "+security.Cert, "OK")
	harness.Must(t, os.WriteFile(security.Cert, []byte("half a file"), 0o600))
	contains(t, node.Do("CONFIG SET tls-cert-file %s", security.Cert), "CONFIG SET failed", "PEM")
	contains(t, node.Do("CONFIG SET tls-key-file %s", security.CA), "protected")
	harness.Await(t, "it has warned", func() bool { return strings.Contains(node.Log(), "the old ones stay in force") })
	if !shows("third") {
		t.Error("the last good certificate is not in force")
	}
}

func TestTLSCarriesAHalfClosedPipelinePastStalledHandshakes(t *testing.T) {
	security := harness.NewSecurity(t)
	node := tlsNode(t, security)
	for range 50 {
		dial(t, node).send("\x16\x03")
	}
	value := strings.Repeat("v", 1<<20)
	harness.Must(t, node.Client.Set(t.Context(), "k", value, 0).Err())
	conn, err := dialTLS(t, node, security.Files)
	harness.Must(t, err)
	fmt.Fprint(conn, strings.Repeat("GET k\r\n", 8), "CLIENT INFO\r\n")
	harness.Must(t, conn.(*tls.Conn).CloseWrite())
	replies, err := io.ReadAll(conn)
	harness.Must(t, err)
	rest, whole := strings.CutPrefix(string(replies), strings.Repeat("$1048576\r\n"+value+"\r\n", 8))
	if !whole {
		t.Fatalf("got %d bytes", len(replies))
	}
	contains(t, rest, fmt.Sprintf(" addr=%s laddr=%s ", conn.LocalAddr(), node.Addr()))
}

func TestReplicationOverTLSBesideAPlainPort(t *testing.T) {
	security, plain := harness.NewSecurity(t), strconv.Itoa(harness.Port(t))
	primary := tlsNode(t, security, "--port", plain)
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + plain})
	defer client.Close()
	harness.Fill(t, client, "before", 200)
	replica := tlsNode(t, security, append(replicaOf(primary), "--tls-replication", "yes", "--io-threads", "2")...)
	replica.CatchUp(primary)
	harness.Fill(t, client, "after", 200)
	replica.CatchUp(primary)
	harness.Same(t, harness.Contents(t, replica), harness.Contents(t, primary))
	primary.ExpectInfo("sync_partial_ok", "0") // so the first link has lasted
}

// The value is so large that the link to the replica turns to a goroutine, and then back to the loop.
func TestLargeValuesCrossTLSAndItsReplicationLink(t *testing.T) {
	t.Parallel()
	security := harness.NewSecurity(t)
	for _, threads := range []string{"1", "2"} {
		primary := tlsNode(t, security, "--io-threads", threads)
		replica := tlsNode(t, security, append(replicaOf(primary), "--tls-replication", "yes")...)
		replica.CatchUp(primary)
		value := strings.Repeat("0123456789", 1<<20)
		harness.Must(t, primary.Client.Set(t.Context(), "k", value, 0).Err())
		replica.CatchUp(primary)
		primary.Expect("SET after v", "OK")
		replica.CatchUp(primary)
		for _, node := range []*harness.Process{primary, replica} {
			if got, err := node.Client.Get(t.Context(), "k").Result(); got != value {
				t.Errorf("io-threads %s: got %d bytes and %v", threads, len(got), err)
			}
		}
		primary.ExpectInfo("sync_full", "1")
		primary.ExpectInfo("sync_partial_ok", "0")
	}
}

func TestATLSClientCanKillABusyScript(t *testing.T) {
	t.Parallel()
	security := harness.NewSecurity(t)
	node := tlsNode(t, security, "--busy-reply-threshold", "10")
	conn, err := dialTLS(t, node, security.Files)
	harness.Must(t, err)
	fmt.Fprint(conn, "EVAL \"while true do end\" 0\r\n")
	harness.Await(t, "a request of several records gets BUSY", func() bool {
		return strings.Contains(node.Do("ECHO %s", strings.Repeat("x", 100_000)), "BUSY")
	})
	node.Expect("SCRIPT KILL", "OK")
}

func TestAKilledTLSClientThatNeverReadsIsLetGo(t *testing.T) {
	t.Parallel()
	security := harness.NewSecurity(t)
	node := tlsNode(t, security)
	harness.Must(t, node.Client.Set(t.Context(), "k", strings.Repeat("v", 32<<20), 0).Err())
	conn, err := dialTLS(t, node, security.Files)
	harness.Must(t, err)
	fmt.Fprint(conn, "GET k\r\n")
	_, err = conn.Read(make([]byte, 1))
	harness.Must(t, err)
	node.Expect("CLIENT KILL "+conn.LocalAddr().String(), "OK")
	harness.Await(t, "the connection has ended", func() bool {
		_, err := conn.Write([]byte{'\n'})
		return err != nil
	})
}
