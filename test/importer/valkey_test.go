//go:build valkey

package importer_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

func valkey(t *testing.T, options ...string) *harness.Process {
	return harness.Valkey(t, append(options, "--enable-debug-command", "yes", "--repl-diskless-sync-delay", "0")...)
}

// otherTypes are those that harness.Fill leaves out.
var otherTypes = []string{"PFADD visitors a b c", "SETBIT bitmap 1000 1", "GEOADD places 13.4 52.5 berlin", "SADD integers 1 2 -70000"}

// restartFrom gives a server another dump.
func restartFrom(t *testing.T, p *harness.Process, path string) {
	p.Kill()
	harness.Must(t, os.Rename(path, filepath.Join(p.Dir, "dump.rdb")))
	p.Start().Ready()
}

func TestValkeyDataGoesThereAndBackByFile(t *testing.T) {
	t.Parallel()
	source, node, cluster, backup := valkey(t), harness.Node(t), newCluster(t, 1), t.TempDir()
	harness.Fill(t, source.Client, "k", 300)
	harness.Must(t, source.Client.FunctionLoad(t.Context(), "#!lua name=l\nredis.register_function('f', function() return 7 end)").Err())
	for _, command := range append(otherTypes, "SAVE") {
		source.Do("%s", command)
	}
	want, digest := harness.Contents(t, source), source.Do("DEBUG DIGEST")

	dump := filepath.Join(source.Dir, "dump.rdb")
	cluster.Ctl("import %s", dump)
	cluster.Ctl("backup %s", backup)
	restartFrom(t, node, dump)
	harness.Same(t, harness.Contents(t, node), want)
	node.Expect("SAVE", "OK")

	for _, ours := range []string{filepath.Join(node.Dir, "dump.rdb"), filepath.Join(backup, "shard-1-slots-0-16383.rdb")} {
		restartFrom(t, source, ours)
		harness.Same(t, harness.Contents(t, source), want)
		source.Expect("DEBUG DIGEST", digest)
		source.Expect("FCALL f 0", "7")
	}
}

func TestValkeyIsImportedUnderWrites(t *testing.T) {
	t.Parallel()
	source := valkey(t)
	for _, command := range otherTypes {
		source.Do("%s", command)
	}
	source.Expect("ACL SETUSER mover on >secret +psync +replconf +info", "OK")
	importUnderWrites(t, source, "redis://mover:secret@"+source.Addr())
}

func TestValkeyClusterIsImportedUnderWrites(t *testing.T) {
	t.Parallel()
	bus := strconv.Itoa(harness.Port(t))
	a := valkey(t, "--cluster-enabled", "yes", "--cluster-port", bus)
	b := valkey(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(harness.Port(t)))
	a.Expect("CLUSTER ADDSLOTSRANGE 0 999 9000 16383", "OK")
	b.Expect("CLUSTER ADDSLOTSRANGE 1000 8999", "OK")
	b.Expect("CLUSTER MEET 127.0.0.1 "+strconv.Itoa(a.Port)+" "+bus, "OK")
	to := newCluster(t, 3)
	harness.Await(t, "the source has formed", func() bool { return formed(a) && formed(b) })
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{a.Addr()}})
	defer client.Close()
	harness.Fill(t, client, "k", 200)
	w := startWriter(t, client, plainWrites)
	finish := follow(t, to, b.Addr())
	w.advance()
	w.stop()
	finish()
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, a, b))
}

func formed(p *harness.Process) bool {
	return strings.Contains(p.Do("CLUSTER INFO"), "cluster_state:ok")
}
