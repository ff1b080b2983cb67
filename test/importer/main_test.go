// Package importer_test tests clusterctl's import and backup with real processes.
package importer_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func newCluster(t *testing.T, shards int) *harness.Cluster {
	return harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: shards})
}

func mustFail(t *testing.T, c *harness.Cluster, command, want string) {
	t.Helper()
	if out, err := c.Command("%s", command).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
		t.Fatalf("%s: got %v and %q, want %q", command, err, out, want)
	}
}

// A liveImport is clusterctl following a source.
type liveImport struct {
	t    *testing.T
	cmd  *exec.Cmd
	pipe io.ReadCloser // of its progress
}

// startImport returns once the snapshots are copied.
func startImport(t *testing.T, c *harness.Cluster, from string) *liveImport {
	t.Helper()
	cmd := c.Command("import --from %s", from)
	pipe, err := cmd.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	progress, said := bufio.NewReader(pipe), ""
	for !strings.Contains(said, "Following") {
		line, err := progress.ReadString('\n')
		said += line
		if err != nil {
			t.Fatalf("the import has ended: %s", said)
		}
	}
	return &liveImport{t, cmd, pipe}
}

func (im *liveImport) signal(signal os.Signal) {
	_ = im.cmd.Process.Signal(signal) // If it has ended, Wait says how.
}

func (im *liveImport) finish(signal os.Signal) {
	im.t.Helper()
	im.signal(signal)
	rest, _ := io.ReadAll(im.pipe)
	if err := im.cmd.Wait(); err != nil {
		im.t.Fatalf("%v: %s", err, rest)
	}
}

// follow is startImport. The result ends the import, as Ctrl-C does.
func follow(t *testing.T, c *harness.Cluster, from string) (finish func()) {
	t.Helper()
	im := startImport(t, c, from)
	return func() { im.finish(os.Interrupt) }
}

// In these, each # becomes a digit. The first have their keys in one slot.
var (
	plainWrites = []string{
		"INCR n#", "APPEND s# x", "SET s# v EX 10000#", "SETEX s# 20000 v", "PEXPIRE l# 9000000#", "PERSIST s#", "GETEX s# EX 30000",
		"RPUSH l# # #", "LPOP l#", "SADD set# # #", "SPOP set#", "HINCRBY h# # 1", "HINCRBYFLOAT h# f 0.5", "ZINCRBY z# 1 #", "DEL h#",
		"SETBIT bits# ## 1", "XADD k#9x MAXLEN 9 * f #", "XREADGROUP GROUP workers ann COUNT 1 STREAMS k19x >",
	}
	crossSlotWrites = []string{
		"MSET s# a s# b", "DEL s# l# n#", "RENAME s# s#", "LMOVE l# l# LEFT RIGHT", "SMOVE set# set# #", "SUNIONSTORE set# set# set#",
		"ZINTERSTORE z# 2 z# set#", "COPY l# l# REPLACE", "SORT l# STORE l#", "BITOP OR bits# bits# bits#",
	}
)

// A writer changes a source at random, without pause.
type writer struct {
	t     *testing.T
	count atomic.Int64
	stop  func()
}

func startWriter(t *testing.T, client harness.Doer, writes []string) *writer {
	var stopped atomic.Bool
	var running sync.WaitGroup
	w := &writer{t: t, stop: func() {
		stopped.Store(true)
		running.Wait()
	}}
	t.Cleanup(w.stop)
	running.Go(func() {
		for pace := time.Tick(time.Millisecond); !stopped.Load(); w.count.Add(1) {
			command := writes[rand.IntN(len(writes))]
			for strings.Contains(command, "#") {
				command = strings.Replace(command, "#", fmt.Sprint(rand.IntN(10)), 1)
			}
			harness.Do(t, client, command)
			<-pace
		}
	})
	w.advance()
	return w
}

func (w *writer) advance() {
	goal := w.count.Load() + 200
	harness.Await(w.t, "the writer gets on", func() bool { return w.count.Load() >= goal })
}
