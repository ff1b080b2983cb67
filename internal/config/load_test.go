package config

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine/limits"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// inFolder moves the test to a new folder that holds files, given as names and contents.
func inFolder(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for file := range slices.Chunk(files, 2) {
		if err := os.WriteFile(file[0], []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func mustLoad(t *testing.T, args ...string) Config {
	t.Helper()
	c, err := Load(args, func(warning string) { t.Errorf("warning: %s", warning) })
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEveryOptionReachesItsField(t *testing.T) {
	got := mustLoad(t, "testdata/every.conf")
	file, _ := filepath.Abs("testdata/every.conf")
	want := Config{
		Memory: Memory{3 << 30, "allkeys-lfu", 7, 8, 9, false, ClientMemory{Percent: 10}, 1 << 30},
		File:   file, StopWritesUnsaved: true,
		Access: Access{
			ClusterSecret: trust.Secret(""),
			RequirePass:   "two words", PrimaryUser: "node", PrimaryAuth: "other", ACLFile: "/data/my node/users.acl", ACLAllChannels: true, ACLLogLength: 9,
		},
		TLS: TLS{TLSAuthClients: "yes"},
		Observation: Observation{
			SlowlogSlowerThan: -1, SlowlogLength: 2, LatencyThreshold: 3, LatencyPercentiles: []float64{4, 5.5}, TrackedKeys: 6, BusyThreshold: 7,
			LargeRequest: 8, LargeReply: 9, LargeRequestLength: 10, LargeReplyLength: 11,
		},
		Bind: []string{"0.0.0.0", "-::"}, Port: 7000, IOThreads: 3, MaxClients: 50, Timeout: time.Minute, TCPKeepAlive: 30 * time.Second,
		QueryBufferLimit: 2e9,
		OutputLimits:     OutputLimits{Normal: OutputLimit{2 << 20, 1000, time.Second}, PubSub: OutputLimit{4096, 0, 0}},
		Databases:        4, ClusterDatabases: 3, Hz: 20, LogLevel: slog.LevelWarn, LogFile: "/data/my node/node.log", NotifyKeyspaceEvents: "xE",
		Dir: "/data/my node", DBFilename: "a.rdb", RDBCompression: true, RDBDialect: rdb.Redis8, Save: []SaveRule{{15 * time.Minute, 1}, {time.Minute, 500}},
		AppendOnly: true, AppendFsync: FsyncAlways, AppendDirname: "log", AppendFilename: "a.aof",
		AOFRewritePercent: 50, AOFRewriteMinSize: 1 << 30,
		BacklogSize: 1 << 20, ReplTimeout: 5 * time.Second, SpoolLimit: 3 << 30, ReplicaPriority: 100, MinReplicasToWrite: 1,
		MinReplicasMaxLag: 4 * time.Second, UnixSocket: "/data/my node/node.sock", UnixSocketPerm: 0o770, UnixSocketGroup: "app",
		Join: []string{"s1:26379", "[::1]:26380"}, Durability: Async, BusyDownAfter: 3 * time.Second,
		AnnounceHost: "node-1", AnnouncePort: 7001, OutsidePort: 7002, OutsideAddr: "localhost:7003",
		Limits: limits.Default(),
	}
	l := &want.Limits
	l.HashPackedEntries, l.HashPackedValue = 1, 2048
	l.SetIntsetEntries, l.SetPackedEntries, l.SetPackedValue = 3, 4, 5
	l.ZSetPackedEntries, l.ZSetPackedValue = 6, 7
	l.ListPackedSize = 8
	l.HLLSparseBytes = 10
	l.FilterMaxSize = 9e6
	l.StreamBlockBytes, l.StreamBlockEntries = 1024, 10
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestLoad(t *testing.T) {
	inFolder(t,
		"main.conf", "port 1\nsave 10 1\ninclude part-*.conf\ninclude none-*.conf\nhz 3",
		"part-a.conf", "port 2\nhz 2\nsave 20 2\n",
		"part-b.conf", "port 3\n",
		"windows.conf", "\uFEFFport 4\r\n\r\n  # it's a comment\r\n\tDBFILENAME 'a b'\r\n",
		"cleared.conf", "save 1 1\nsave \"\"\nsave 2 2\n",
	)
	here, _ := filepath.Abs(".")
	for _, test := range []struct {
		args       []string
		name, want string
	}{
		{nil, "dir", here},
		{nil, "save", "3600 1 300 100 60 10000"},
		{[]string{"main.conf"}, "port", "3"},
		{[]string{"main.conf"}, "hz", "3"},
		{[]string{"main.conf"}, "save", "10 1 20 2"},
		{[]string{"main.conf", "--port", "9"}, "port", "9"},
		{[]string{"main.conf", "--save", ""}, "save", ""},
		{[]string{"--include", "part-b.conf"}, "port", "3"},
		{[]string{"windows.conf"}, "port", "4"},
		{[]string{"windows.conf"}, "dbfilename", "a b"},
		{[]string{"cleared.conf"}, "save", "2 2"},
		{[]string{"--maxmemory 1mb", "--port 5"}, "maxmemory", "1048576"},
		{[]string{"--requirepass 'a=b c'"}, "requirepass", "a=b c"},
		{[]string{"--requirepass=a b"}, "requirepass", "a b"},
		{[]string{"--save", "--appendonly", "no"}, "save", ""},
		{[]string{"--save", `""`}, "save", ""},
		{[]string{"--save", "''"}, "save", ""},
		{[]string{`--save ""`}, "save", ""},
		{[]string{"--availability-zone", "east"}, "zone", "east"},
		{[]string{"--port=5"}, "port", "5"},
		{[]string{"--save", "5 6", "--save", "7", "8"}, "save", "5 6 7 8"},
		{[]string{"--bind", "::1", "-127.0.0.2", "--port", "5"}, "bind", "::1 -127.0.0.2"},
		{[]string{"--slaveof", "::1", "7000"}, "replicaof", "::1 7000"},
		{[]string{"--replicaof", "a 7000", "--replicaof", "NO", "ONE"}, "replicaof", ""},
		{[]string{"--join", "a:1, b:2"}, "join", "a:1,b:2"},
		{[]string{"--list-max-ziplist-size", "-5"}, "list-max-listpack-size", "-5"},
		{[]string{"--proto-max-bulk-len", "512MB", "--daemonize", "No"}, "proto-max-bulk-len", "536870912"},
	} {
		c := mustLoad(t, test.args...)
		if got := c.Get([]string{test.name})[0][1]; got != test.want {
			t.Errorf("%q: %s is %q, want %q", test.args, test.name, got, test.want)
		}
	}
}

func TestLoadErrors(t *testing.T) {
	inFolder(t,
		"bad.conf", "# a comment\n\nport 70000\n",
		"outer.conf", "include bad.conf\n",
		"loop.conf", "include loop.conf\n",
		"quotes.conf", "requirepass \"secret\n",
		"comment.conf", "port 1 # one\n",
		"password.conf", "requirepass=secret\n",
		"user.conf", "user default on >secret\naclfile users.acl\n",
		"utf16.conf", "\xff\xfep\x00o\x00",
		"mac.conf", "# a comment\rport 1\r",
		"huge.conf", strings.Repeat("#", maxFileSize+1),
	)
	for args, want := range map[string]string{
		"bad.conf":                           "bad.conf:3: port: argument must be between 0 and 65535 inclusive",
		"outer.conf":                         "outer.conf:1: include: bad.conf:3: port: argument must be between 0 and 65535 inclusive",
		"loop.conf":                          "loop.conf:1: include: files are nested too deeply; does one include itself?",
		"quotes.conf":                        "quotes.conf:1: requirepass: unbalanced quotes",
		"comment.conf":                       "comment.conf:1: port: takes one value, not 3 (quote spaces, and put a comment on its own line)",
		"password.conf":                      "password.conf:1: requirepass: slotkv has no such option",
		"user.conf":                          "user cannot be used with aclfile: define all users in one of the two",
		"utf16.conf":                         "utf16.conf:1: this is not UTF-8 text with LF or CRLF line ends",
		"mac.conf":                           "mac.conf:1: this is not UTF-8 text with LF or CRLF line ends",
		"huge.conf":                          "huge.conf: a configuration file may have up to 4mb",
		"missing.conf":                       "open missing.conf: no such file or directory",
		"-p 1":                               `unexpected argument "-p": give one file first, then options as --name value`,
		"--prot 1":                           "--prot: slotkv has no such option",
		"--a\nb 1":                           `--a\nb: slotkv has no such option`,
		"--dir --port 1":                     `--dir: needs a value (an empty one is "")`,
		"--maxmemory-clients 101%":           "--maxmemory-clients: percentage argument must be less or equal to 100",
		"--cluster-enabled yes":              `--cluster-enabled: only "no" is supported: a node enters a cluster with join, and CONFIG GET shows yes in a sharded one`,
		"--dbfilename ../a":                  "--dbfilename: argument must be a file name, not a path",
		"--bind 127.0.0.1:80":                `--bind: "127.0.0.1:80" is not an IP address or a host name`,
		"--join a:1,b":                       `--join: "b" is not host:port`,
		"--join a:0":                         `--join: "0" is not a port between 1 and 65535`,
		"--replicaof a:1":                    "--replicaof: give a host and a port, with a space between them",
		"--replicaof a 1 --join b:2":         "replicaof cannot be used with join: in a cluster, the sentinels choose each node's primary",
		"--outside-announce a:1":             "outside-announce needs outside-port",
		"--port 1 --outside-port 1":          "outside-port must differ from port",
		"--repl-backlog-size 1000gb":         "--repl-backlog-size: argument must be between 1 and 17179869184 inclusive",
		"--filter-max-size 1.5gb":            "--filter-max-size: argument must be a memory value",
		"--rename-command FLUSHALL":          `--rename-command: give a command and its new name, or "" to remove it`,
		"--unixsocketperm 778":               "--unixsocketperm: argument must be an octal number between 0 and 777",
		"--port 0 --unixsocket s --join a:1": "with join, port 0 needs tls-port: other nodes cannot reach a Unix socket",
		"--sentinel":                         "--sentinel: a sentinel is started with `slotkv-node sentinel`, and takes flags in place of a file",
	} {
		if _, err := Load(strings.Split(args, " "), nil); err == nil || err.Error() != want {
			t.Errorf("%q:\ngot  %v\nwant %s", args, err, want)
		}
	}
}

func TestSettingsWithoutEffectAreNamed(t *testing.T) {
	inFolder(t, "a.conf", "oom-score-adj-values 0 200 800\nclient-output-buffer-limit replica 256mb 64mb 60 normal 1 0 0\n")
	var got []string
	c, err := Load([]string{"a.conf"}, func(warning string) { got = append(got, warning) })
	want := []string{
		"a.conf:1: oom-score-adj-values: has no effect: slotkv manages memory and background work in its own way",
		"a.conf:2: client-output-buffer-limit: has no effect: a replica's output waits on disk, up to repl-spool-limit",
	}
	if err != nil || !slices.Equal(got, want) || c.OutputLimits.Normal.Hard != 1 {
		t.Errorf("got %q, %v, %+v", got, err, c.OutputLimits)
	}
}

func TestASpaceAtTheEndOfAPasswordFileIsNamed(t *testing.T) {
	inFolder(t, "password", "sesame \n")
	var got []string
	c, err := Load([]string{"--requirepass-file", "password"}, func(warning string) { got = append(got, warning) })
	want := []string{"--requirepass-file: password: a line starts or ends in a space, which counts as part of the password"}
	if err != nil || !slices.Equal(got, want) || c.RequirePass != "sesame " {
		t.Errorf("got %q, %v, and the password %q", got, err, c.RequirePass)
	}
}
