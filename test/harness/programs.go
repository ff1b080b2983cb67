// Package harness runs the real programs for tests, on loopback ports and in folders of their own.
package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

// Patience is how long a test waits for what must happen. It is no claim about speed.
const Patience = 60 * time.Second

// programs is the folder in which Main has built them.
var programs string

// Main is for TestMain. It builds the programs, slotkv-node with any flags in SLOTKV_TEST_BUILD, such as -race.
func Main(m *testing.M) int {
	logging.Disable()
	var err error
	if programs, err = os.MkdirTemp("", "slotkv-programs"); err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(programs)
	if err := errors.Join(build("clusterctl", "clusterctl"), build("slotkv-node", "node", strings.Fields(os.Getenv("SLOTKV_TEST_BUILD"))...)); err != nil {
		fmt.Println(err)
		return 1
	}
	return m.Run()
}

func build(name, folder string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-tags=invariants", "-o", Program(name)}, flags,
		[]string{"github.com/slotkv/slotkv/cmd/" + folder})...)
	cmd.Stderr = os.Stderr
	if slices.Contains(flags, "-race") {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	return cmd.Run()
}

// Variant builds slotkv-node with texts replaced in some of its files, which are named from the project's root.
// It returns the program's path.
func Variant(t testing.TB, edits map[string][2]string) string {
	dir, replace := t.TempDir(), map[string]string{}
	for name, edit := range edits {
		path, err := filepath.Abs(filepath.Join("..", "..", name))
		Must(t, err)
		source, err := os.ReadFile(path)
		Must(t, err)
		if strings.Count(string(source), edit[0]) != 1 {
			t.Fatalf("%s does not have %q once", name, edit[0])
		}
		replace[path] = filepath.Join(dir, filepath.Base(path))
		Must(t, os.WriteFile(replace[path], []byte(strings.Replace(string(source), edit[0], edit[1], 1)), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	Must(t, err)
	Must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	name := "slotkv-node-" + filepath.Base(filepath.Dir(dir))
	Must(t, build(name, "node", "-overlay", filepath.Join(dir, "overlay.json")))
	return Program(name)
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
