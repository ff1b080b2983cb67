//go:build install

// Package install_test installs the last commit as a user would, away from the checkout.
package install_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/test/harness"
)

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestInstalledProgramsServe(t *testing.T) {
	logging.Disable()
	clone, prefix, unpacked := t.TempDir(), filepath.Join(t.TempDir(), "my programs"), t.TempDir()
	run(t, clone, "git", "clone", "file://"+run(t, ".", "git", "rev-parse", "--show-toplevel"), ".")
	run(t, clone, "make", "install", "dist", "PREFIX="+prefix, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := fmt.Sprintf("slotkv_%s_%s_%s", release.Version, runtime.GOOS, runtime.GOARCH)
	run(t, unpacked, "tar", "-xzf", filepath.Join(clone, "dist", name+".tar.gz"))
	harness.Must(t, os.RemoveAll(clone))

	t.Run("from a clone", func(t *testing.T) { serves(t, filepath.Join(prefix, "bin")) })
	t.Run("from the archive", func(t *testing.T) { serves(t, filepath.Join(unpacked, name)) })
	t.Run("with the node on the PATH", func(t *testing.T) {
		alone := t.TempDir()
		harness.Must(t, os.Rename(filepath.Join(prefix, "bin", "clusterctl"), filepath.Join(alone, "clusterctl")))
		t.Setenv("PATH", filepath.Join(prefix, "bin"))
		serves(t, alone)
	})
}

func serves(t *testing.T, programs string) {
	clusterctl, port := filepath.Join(programs, "clusterctl"), 2000+10*rand.IntN(250)
	if got := run(t, programs, clusterctl, "--version"); got != "slotkv "+release.Version {
		t.Errorf("--version says %q", got)
	}
	local := exec.Command(clusterctl, "local", "--port", fmt.Sprint(port))
	local.Dir, local.Stderr = t.TempDir(), t.Output()
	harness.Must(t, local.Start())
	defer func() {
		harness.Must(t, local.Process.Signal(os.Interrupt))
		harness.Must(t, local.Wait())
	}()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{fmt.Sprint("127.0.0.1:", port)}})
	defer client.Close()
	harness.Await(t, "the cluster takes a write", func() bool { return client.Set(t.Context(), "k", "v", 0).Err() == nil })
	if got := harness.Do(t, client, "GET k"); got != "v" {
		t.Errorf("got %q", got)
	}
}
