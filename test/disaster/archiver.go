// Package disaster tests backup, archive, restore and verify with real processes. The stories that must also hold
// for a bucket are exported, for test/s3.
package disaster

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// An Archiver is a run of `clusterctl archive`. It is killed when the test ends.
type Archiver struct {
	t   testing.TB
	cmd *exec.Cmd
	log string
}

// LaunchArchiver starts one. The arguments are split at spaces.
func LaunchArchiver(t testing.TB, c *harness.Cluster, arguments string) *Archiver {
	t.Helper()
	words := c.Command("archive %s", arguments).Args
	a := &Archiver{t: t, cmd: exec.Command(words[0], words[1:]...), log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(a.log)
	harness.Must(t, err)
	defer log.Close()
	a.cmd.Stdout = log
	a.cmd.Stderr = log
	harness.Must(t, a.cmd.Start())
	t.Cleanup(func() {
		a.Kill()
		if t.Failed() {
			t.Logf("log of the archiver:\n%s", a.Log())
		}
	})
	return a
}

// StartArchiver returns once the archive has all shards up to now.
func StartArchiver(t testing.TB, c *harness.Cluster, arguments string) *Archiver {
	t.Helper()
	a := LaunchArchiver(t, c, arguments)
	a.AwaitLog("the archive is up to date")
	return a
}

// Log returns what it has printed.
func (a *Archiver) Log() string {
	log, _ := os.ReadFile(a.log)
	return string(log)
}

// AwaitLog waits until it has printed a text.
func (a *Archiver) AwaitLog(text string) {
	a.t.Helper()
	harness.Await(a.t, "the archiver says: "+text, func() bool { return strings.Contains(a.Log(), text) })
}

// Signal sends a signal.
func (a *Archiver) Signal(signal syscall.Signal) { harness.Must(a.t, a.cmd.Process.Signal(signal)) }

// Wait returns how it has ended.
func (a *Archiver) Wait() error {
	defer time.AfterFunc(2*harness.Patience, func() { _ = a.cmd.Process.Kill() }).Stop()
	return a.cmd.Wait()
}

// Stop ends it as Ctrl-C does.
func (a *Archiver) Stop() {
	a.t.Helper()
	a.Signal(syscall.SIGINT)
	harness.Must(a.t, a.Wait())
}

// Kill ends it at once, if it runs.
func (a *Archiver) Kill() {
	_ = a.cmd.Process.Kill()
	_ = a.cmd.Wait()
}

var restorable = regexp.MustCompile(`Restorable: (\S+) to (\S+)`)

// Restorable returns the times that the output of verify names.
func Restorable(t testing.TB, verdict string) (spans [][2]time.Time) {
	for _, match := range restorable.FindAllStringSubmatch(verdict, -1) {
		var span [2]time.Time
		for i := range span {
			var err error
			span[i], err = time.Parse(time.RFC3339, match[1+i])
			harness.Must(t, err)
		}
		spans = append(spans, span)
	}
	return spans
}

// AwaitArchived waits until an archive reaches past now, and returns what verify says of it.
func AwaitArchived(t testing.TB, c *harness.Cluster, place string) (verdict string) {
	t.Helper()
	now := time.Now()
	harness.Await(t, "the archive has caught up", func() bool {
		time.Sleep(200 * time.Millisecond)
		out, _ := c.Command("verify %s", place).CombinedOutput()
		verdict = string(out)
		spans := Restorable(t, verdict)
		return len(spans) > 0 && spans[len(spans)-1][1].After(now)
	})
	return verdict
}

// Until returns the option for a moment.
func Until(moment time.Time) string { return "--until " + moment.Format(time.RFC3339Nano) }

// Refused runs clusterctl, which must fail and say something. It returns all that it has said.
func Refused(t testing.TB, c *harness.Cluster, command, want string) string {
	t.Helper()
	out, err := c.Command("%s", command).CombinedOutput()
	if err == nil || !strings.Contains(string(out), want) {
		t.Fatalf("%s: got %v and %q, want %q", command, err, out, want)
	}
	return string(out)
}

// Contents returns the data of a cluster of any shape.
func Contents(t testing.TB, c *harness.Cluster) map[string]string {
	t.Helper()
	primaries, _ := c.Settle()
	return harness.Contents(t, primaries...)
}
