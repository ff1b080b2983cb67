//go:build valkey

package importer_test

import (
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/test/harness"
)

// longestWait cuts short the waits that were written for an engine whose clock can jump.
const longestWait = 300 * time.Millisecond

var (
	prompt = regexp.MustCompile(`^(\w*)> (.*)`)
	// otherDatabases finds the commands that reach beyond the selected database, also in scripts.
	otherDatabases = regexp.MustCompile(`(?i)\b(select|move|swapdb|copy .* db)\b`)
)

// What a server logs is not what its clients have sent, and differs from one server to the next.
func TestValkeyAndRedisLogsOfAllTranscripts(t *testing.T) {
	const transcripts = "../../internal/engine/commands/testdata/transcripts"
	recorded, _ := filepath.Glob(transcripts + "/*.txt")
	own, _ := filepath.Glob(transcripts + "/own/*.txt") // which have what only Redis knows
	paths := slices.Concat(recorded, own)
	if len(paths) == 0 {
		t.Fatal("there are no transcripts")
	}
	for name, start := range map[string]func(testing.TB, ...string) *harness.Process{"Valkey": harness.Valkey, "Redis": harness.Redis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := start(t, "--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0",
				"--repl-diskless-sync-delay", "0", "--hz", "100")
			s := &stage{t: t, source: source, cluster: newCluster(t, 3)}
			s.model = start(t, "--replicaof", "127.0.0.1", strconv.Itoa(source.Port))
			s.replica = harness.Node(t, "--replicaof", "127.0.0.1", strconv.Itoa(source.Port))
			s.model.CatchUp(source)
			s.replica.CatchUp(source)
			finish := follow(t, s.cluster, source.Addr())
			for _, path := range paths {
				s.play(path)
			}
			source.Expect("SET last v EX 10000", "OK")
			finish()
			s.await("after the import", func() map[string]string { return data(t, s.cluster.Nodes...) })

			s.cluster = nil
			for _, path := range paths {
				s.play(path)
			}
			source.ExpectInfo("sync_full", "3") // one for each replica, and one for the import
		})
	}
}

// A stage plays transcripts at a source, and checks its copies. While a cluster is among those, the
// commands for other databases are left out. Without one, only the transcripts that have some are played.
type stage struct {
	t               *testing.T
	source, replica *harness.Process
	// model is a replica of the source's own kind, and has the right data. The source itself makes a few
	// changes that it does not log, such as the key of a BITFIELD that overflows.
	model   *harness.Process
	cluster *harness.Cluster
	clients map[string]net.Conn
}

func (s *stage) play(path string) {
	text, err := os.ReadFile(path)
	harness.Must(s.t, err)
	lines := strings.Split(string(text), "\n")
	reachesOut := func(line string) bool { return prompt.MatchString(line) && otherDatabases.MatchString(line) }
	if s.cluster == nil && !slices.ContainsFunc(lines, reachesOut) {
		return
	}
	s.source.Expect("FLUSHALL", "OK")
	s.source.Expect("FUNCTION FLUSH", "OK")
	s.clients = map[string]net.Conn{}
	compared := ""
	for i, line := range append(lines, "") {
		if pause, err := time.ParseDuration(strings.TrimPrefix(line, "wait ")); err == nil {
			time.Sleep(min(pause, longestWait))
		} else if match := prompt.FindStringSubmatch(line); match != nil && (s.cluster == nil || !reachesOut(line)) {
			s.send(match[1], match[2])
		}
		if line != "" {
			continue
		}
		if offset := s.source.Info("master_repl_offset"); offset != compared {
			compared = offset
			s.compare(fmt.Sprintf("%s:%d", filepath.Base(path), i))
		}
	}
	for _, conn := range s.clients {
		_ = conn.Close()
	}
	s.startFromAOF(filepath.Base(path))
}

// send returns once the source has run a command, or has blocked in it. The reply does not matter.
func (s *stage) send(client, command string) {
	conn := s.clients[client]
	if conn == nil {
		var err error
		conn, err = net.Dial("tcp", s.source.Addr())
		harness.Must(s.t, err)
		s.clients[client] = conn
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		s.takeTurns()
	}
	words, _ := resp.SplitWords([]byte(command), nil)
	var request resp.Writer
	request.Bulks(words...)
	_, err := conn.Write(request.Buf)
	harness.Must(s.t, err)
	s.takeTurns()
}

// takeTurns lets the source's loop see to all sockets that are ready now.
func (s *stage) takeTurns() {
	s.source.Expect("PING", "PONG")
	s.source.Expect("PING", "PONG")
}

func (s *stage) compare(where string) {
	s.replica.CatchUp(s.source)
	s.await(where+", replica", func() map[string]string { return data(s.t, s.replica) })
	if s.cluster != nil {
		s.await(where+", import", func() map[string]string { return withRealDeadlines(data(s.t, s.cluster.Nodes...)) })
	}
}

func (s *stage) startFromAOF(where string) {
	node := harness.NewProcess(s.t, harness.Program("slotkv-node"), "--appendonly", "yes", "--appendfsync", "no", "--save", "")
	harness.Must(s.t, os.CopyFS(filepath.Join(node.Dir, "appendonlydir"), os.DirFS(filepath.Join(s.source.Dir, "appendonlydir"))))
	node.Start().Ready()
	defer node.Kill()
	s.await(where+", AOF", func() map[string]string { return data(s.t, node) })
}

// await waits until a copy has the model's data. It may be behind, and keys may be expiring.
func (s *stage) await(where string, copied func() map[string]string) {
	s.model.CatchUp(s.source)
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(5 * time.Millisecond) {
		got, want := copied(), data(s.t, s.model)
		if maps.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Log(where)
			harness.Same(s.t, got, want)
		}
	}
}

var usedDatabase = regexp.MustCompile(`\ndb([1-9]\d*):`)

// data returns the keys of all databases, and the function libraries.
func data(t *testing.T, nodes ...*harness.Process) map[string]string {
	all := harness.Contents(t, nodes...)
	for i, node := range nodes {
		for _, match := range usedDatabase.FindAllStringSubmatch(node.Do("INFO keyspace"), -1) {
			db, _ := strconv.Atoi(match[1])
			client := redis.NewClient(&redis.Options{Addr: node.Addr(), DB: db, Protocol: 2})
			for key, value := range harness.Contents(t, &harness.Process{Client: client}) {
				all[fmt.Sprintf("%s in database %d", key, db)] = value
			}
			_ = client.Close()
		}
		libraries, err := node.Client.Do(t.Context(), "FUNCTION", "LIST", "WITHCODE").Slice()
		harness.Must(t, err)
		for _, library := range libraries {
			fields := library.([]any)
			name, code := fmt.Sprint("the library ", fields[1]), fmt.Sprint(fields[len(fields)-1])
			if i > 0 && all[name] != code {
				code = "not the same on all shards"
			}
			all[name] = code
		}
	}
	return all
}

var longNumber = regexp.MustCompile(`[.\d]{16,}`)

// withRealDeadlines takes off what a running import adds to each deadline.
func withRealDeadlines(contents map[string]string) map[string]string {
	const postponement = 1 << 52
	for key, text := range contents {
		contents[key] = longNumber.ReplaceAllStringFunc(text, func(digits string) string {
			if n, _ := strconv.ParseInt(digits, 10, 64); n/postponement == 1 {
				return strconv.FormatInt(n-postponement, 10)
			}
			return digits
		})
	}
	return contents
}
