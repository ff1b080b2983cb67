// Package peers_test sends nodes and sentinels what faulty peers might. They run in the test's own
// process, so that the fuzzer sees their coverage.
package peers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/sentinel"
	"github.com/slotkv/slotkv/test/harness"
)

const secret = "the fuzzer's"

var (
	quiet       = slog.New(slog.DiscardHandler)
	credentials = trust.Credentials{Secret: trust.Secret(secret)}
)

// serve runs a server until the test ends, and returns a client of it.
func serve(f *testing.F, run func(ctx context.Context, port int, dir string) error) *redis.Client {
	logging.Disable()
	port, dir, result := harness.Port(f), f.TempDir(), make(chan error)
	go func() { result <- run(f.Context(), port, dir) }()
	client := redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port), Dialer: credentials.Dial, ReadTimeout: harness.Patience})
	f.Cleanup(func() { _, _ = client.Close(), <-result })
	harness.Await(f, "it answers", func() bool { return client.Ping(f.Context()).Err() == nil })
	return client
}

// tell sends each line, split at spaces, as a request. The server must go on serving.
func tell(t *testing.T, server *redis.Client, lines string) {
	var conn net.Conn
	harness.Await(t, "it takes the proof", func() bool { // an unsharded node that loses its role closes its clients
		conn, _ = credentials.Dial(t.Context(), "tcp", server.Options().Addr)
		return conn != nil
	})
	defer conn.Close()
	var w resp.Writer
	for line := range strings.Lines(lines) {
		w.Strings(strings.Fields(line)...)
	}
	// Some requests are never answered, and others end the connection.
	_ = conn.SetDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = conn.Write(w.Buf)
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
	harness.Must(t, server.Ping(t.Context()).Err())
}

func FuzzSentinel(f *testing.F) {
	server := serve(f, func(ctx context.Context, port int, dir string) error {
		return sentinel.Run(ctx, sentinel.Config{Bind: []string{"127.0.0.1"}, Port: port, Dir: dir, Sentinels: 1, ClusterSecret: secret, Logger: quiet})
	})
	var status topology.Status
	harness.Await(f, "it has a map", func() bool {
		return json.Unmarshal([]byte(harness.Do(f, server, topology.CmdStatus)), &status) == nil && status.Map != nil
	})
	for _, id := range "abcd" {
		f.Add(fmt.Sprintf(`SLOTKV.REPORT {"cluster":"$CLUSTER","id":"%s","run":"%[1]s","addr":"127.0.0.1:%d","map_version":2,`+
			`"standing":1,"wish":{"version":1,"in_sync":[{"id":"$A","run":"$A"}]},"transfer":{"attempt":1,"ready":true}}`, strings.Repeat(string(id), 40), id))
	}
	for _, seed := range []string{
		`SLOTKV.ADDSHARDS {"last_shard":0,"shards":[["$A","$B"],["$C"]]}`,
		`SLOTKV.MOVE {"moves":[{"from":1,"to":2,"slots":"0-9"}]}`,
		`SLOTKV.FAILOVER {"shard":1,"epoch":1,"to":"$B","accept_data_loss":true}`,
		`SLOTKV.ADDREPLICA {"shard":2,"node":"$D"}`, `SLOTKV.REMOVENODE "$D"`, `SLOTKV.REMOVESENTINEL "x"`,
		`SLOTKV.REMOVESHARD {"shard":2,"moves":[{"from":2,"to":1,"slots":"8192-16383"}]}`,
		"SLOTKV.STATUS\nSLOTKV.EVENTS\nSENTINEL masters\nSENTINEL failover m", "SLOTKV.PROVE\nSLOTKV.PROVE a b",
		`SLOTKV.PEER {"format":1,"purpose":"command","cluster":"$CLUSTER","to":"$ID"}` + "\nSLOTKV.STATUS",
		`SLOTKV.PEER {"format":1,"purpose":"gossip"}` + "\nx",
	} {
		f.Add(seed)
	}
	names := []string{"$CLUSTER", status.Map.Cluster, "$ID", status.Sentinels[0].ID}
	for _, id := range "abcd" {
		names = append(names, "$"+strings.ToUpper(string(id)), strings.Repeat(string(id), 40))
	}
	fill := strings.NewReplacer(names...)
	f.Fuzz(func(t *testing.T, lines string) { tell(t, server, fill.Replace(lines)) })
}

// A standIn is a node's sentinel.
type standIn struct {
	listener net.Listener
	nowhere  string // an address that is the test's, and refuses connections
	version  uint64
}

// greet takes the node's next connection, and returns who it says it is.
func (s *standIn) greet(t *testing.T) (net.Conn, topology.Member) {
	for {
		conn, err := s.listener.Accept()
		harness.Must(t, err)
		var challenge trust.Challenge
		for stream := resp.NewStream(conn, topology.MaxMessage); ; {
			args, _, err := stream.Next()
			if err != nil { // it has tired of waiting
				break
			}
			if string(args[0]) == topology.MsgReport {
				var report topology.Report
				harness.Must(t, json.Unmarshal(args[1], &report))
				go func() { _, _ = io.Copy(io.Discard, conn) }()
				return conn, report.Member
			}
			reply, _, _ := challenge.Answer(credentials, args[1:])
			fmt.Fprintf(conn, "+%s\r\n", reply)
		}
		_ = conn.Close()
	}
}

// edition makes a map the newest, and keeps the node from dialling anybody.
func (s *standIn) edition(m *topology.Map) string {
	s.version++
	m.Cluster, m.Version = "c", s.version
	for i := range m.Nodes {
		m.Nodes[i].Addr = s.nowhere
	}
	text, _ := json.Marshal(m)
	return string(text)
}

// peerLines keeps the requests that peers send, since a client's could stop the node or aim it elsewhere.
func peerLines(text string) (kept string) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "slotkv.") || strings.HasPrefix(line, "psync ") || strings.HasPrefix(line, "replconf ") {
			kept += line
		}
	}
	return kept
}

func FuzzNode(f *testing.F) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(f, err)
	f.Cleanup(func() { _ = listener.Close() })
	s := &standIn{listener: listener, nowhere: fmt.Sprint("127.0.0.1:", harness.Port(f))}
	server := serve(f, func(ctx context.Context, port int, dir string) error {
		cfg, err := config.Load([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", "",
			"--join", listener.Addr().String(), "--cluster-secret", secret}, func(string) {})
		if err != nil {
			return err
		}
		return node.Run(context.WithoutCancel(ctx), cfg, quiet, new(slog.LevelVar))
	})
	f.Cleanup(func() { server.Do(context.Background(), "SHUTDOWN", "NOSAVE", "NOW") })
	const other, third = `{"id":"b","run":"b"}`, `{"id":"c","run":"c"}`
	for _, primary := range []string{"{$SELF}", other} {
		for _, move := range []string{`"from":1,"to":2`, `"from":2,"to":1`} {
			f.Add(`{"down_after":1000000000,"nodes":[{$SELF,"shard":1},{"id":"b","run":"b","shard":1},{"id":"c","run":"c","shard":2}],"shards":[`+
				`{"id":1,"version":1,"epoch":1,"primary":`+primary+`,"in_sync":[{$SELF},`+other+`],"slots":"0-99"},`+
				`{"id":2,"version":1,"epoch":2,"primary":`+third+`,"in_sync":[`+third+`],"slots":"100-16383"}],`+
				`"moves":[{`+move+`,"slots":"0-9","attempt":{"id":1,"slots":"0-9"}}]}`,
				`{"changes":{"down_after":1000000000,"nodes":[{"id":"d","run":"d","down":true}]},"same_moves":true}`,
				"$HELLO\nslotkv.publish a b\nslotkv.export 1\nreplconf capa slotkv\npsync ? -1\nreplconf ack 5")
		}
	}
	f.Add(`{"down_after":1000000000,"name":"m"}`, "", "$HELLO\nslotkv.lease\nslotkv.prove\nslotkv.prove a b")
	var conn net.Conn
	var self topology.Member
	f.Fuzz(func(t *testing.T, whole, patch, lines string) {
		if conn == nil {
			conn, self = s.greet(t)
		}
		fill := strings.NewReplacer("$SELF", fmt.Sprintf(`"id":%q,"run":%q`, self.ID, self.Run))
		var w resp.Writer
		m, p := new(topology.Map), new(topology.Patch)
		if json.Unmarshal([]byte(fill.Replace(whole)), m) == nil {
			w.Strings(topology.MsgMap, s.edition(m))
			if json.Unmarshal([]byte(fill.Replace(patch)), p) == nil {
				p.Base = m.Version
				s.edition(&p.Changes)
				text, _ := json.Marshal(p)
				w.Strings(topology.MsgPatch, string(text))
			}
		}
		if _, err := conn.Write(w.Buf); err != nil { // the node has hung up over an unsound map
			_, conn = conn.Close(), nil
		}
		hello := fmt.Sprintln(topology.CmdHello, "c", self.ID, "b b 1", s.version)
		tell(t, server, peerLines(strings.ReplaceAll(lines, "$HELLO", hello))+"\nCLUSTER SHARDS\nCLUSTER NODES\nCLUSTER SLOTS\nINFO")
	})
}
