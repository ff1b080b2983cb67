// Package bed runs the real programs for tests, on loopback ports and in folders of their own.
package bed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

// Patience is how long a test waits for what must happen. It is no claim about speed.
const Patience = 60 * time.Second

// programs is the folder in which Main has built them.
var programs string

// Main is for TestMain. It builds the programs, with the tests' own build tags and race detector.
func Main(m *testing.M) int {
	logging.Disable()
	var err error
	if programs, err = os.MkdirTemp("", "slotkv-programs"); err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(programs)
	args := []string{"build", "-buildvcs=false", "-o", programs}
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == "-race" || setting.Key == "-tags" {
			args = append(args, setting.Key+"="+setting.Value)
		}
	}
	out, err := exec.Command("go", append(args, "github.com/slotkv/slotkv/cmd/...")...).CombinedOutput()
	if err == nil {
		err = os.Rename(Program("node"), Program("slotkv-node"))
	}
	if err != nil {
		fmt.Printf("%s%v\n", out, err)
		return 1
	}
	return m.Run()
}

// Program returns the path of slotkv-node or clusterctl.
func Program(name string) string { return filepath.Join(programs, name) }

// Port returns a port that stays the test's own even while nothing listens on it: it is an even one
// below the ephemeral range, and the test holds the next.
func Port(t testing.TB) int {
	for {
		port := 10000 + 2*rand.IntN(8000)
		claim, err := net.Listen("tcp", addr(port+1))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if probe, err := net.Listen("tcp", addr(port)); err == nil && probe.Close() == nil {
			return port
		}
	}
}

func addr(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// Await returns once a condition holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
