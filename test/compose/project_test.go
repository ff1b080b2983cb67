//go:build docker

package compose

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// patience ends a step that would otherwise hang.
const patience = 3 * time.Minute

// A project is the compose file under a name, an image and ports of its own.
type project struct {
	t            *testing.T
	name, prefix string
	password     string // of the default user, if it has one
}

func newProject(t *testing.T) *project {
	p := &project{t: t, name: "slotkvtest" + strings.ToLower(rand.Text()[:8]), prefix: freePrefix(t)}
	t.Setenv("COMPOSE_PROJECT_NAME", p.name)
	t.Setenv("SLOTKV_IMAGE", p.name)
	t.Setenv("SLOTKV_PORT_PREFIX", p.prefix)
	t.Cleanup(p.remove)
	return p
}

// freePrefix returns SLOTKV_TEST_PORT_PREFIX, or else one whose ports are free. It is never 70.
func freePrefix(t *testing.T) string {
	if prefix := os.Getenv("SLOTKV_TEST_PORT_PREFIX"); prefix != "" {
		return prefix
	}
search:
	for prefix := 99; prefix > 70; prefix-- {
		for i := range 8 {
			if !isFree(prefix*100+i) || !isFree(20000+prefix*100+i) {
				continue search
			}
		}
		return fmt.Sprint(prefix)
	}
	t.Fatal("no free ports; set SLOTKV_TEST_PORT_PREFIX")
	return ""
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	return err == nil && listener.Close() == nil
}

// try runs a command at the repository's root and returns its standard output.
func try(words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = "../..", &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(words, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (p *project) run(words ...string) string {
	p.t.Helper()
	out, err := try(words...)
	if err != nil {
		p.t.Fatal(err)
	}
	return out
}

// compose runs whichever Compose the make targets would.
func (p *project) compose(words ...string) string {
	p.t.Helper()
	program := []string{"docker", "compose"}
	if _, err := try("docker", "compose", "version"); err != nil {
		program = []string{"docker-compose"}
	}
	return p.run(append(program, words...)...)
}

func (p *project) label() string { return "com.docker.compose.project=" + p.name }

// remove goes by label, so that it needs nothing of what is being tested, and goes on after an error.
func (p *project) remove() {
	attempt := func(words ...string) string {
		out, err := try(words...)
		// Docker 28 may miscount a network's containers if they have restarted, and then keeps it until its own restart.
		if err != nil && strings.Contains(err.Error(), "has active endpoints") {
			p.t.Log(err)
		} else if err != nil {
			p.t.Error(err)
		}
		return out
	}
	filter := "--filter=label=" + p.label()
	if p.t.Failed() {
		for name := range strings.FieldsSeq(attempt("docker", "ps", "--all", "--format={{.Names}}", filter)) {
			p.t.Logf("%s:\n%s", name, attempt("sh", "-c", `docker logs --tail 30 "$0" 2>&1`, name))
		}
	}
	for _, kind := range []struct{ list, remove string }{
		{"docker ps --quiet --all " + filter, "docker rm --force"},
		{"docker volume ls --quiet " + filter, "docker volume rm"},
		{"docker network ls --quiet " + filter, "docker network rm"},
		{"docker images --format={{.Repository}} " + p.name, "docker rmi"}, // By name: slotkv:local may share its id.
	} {
		if found := attempt(strings.Fields(kind.list)...); found != "" {
			attempt(strings.Fields(kind.remove + " " + found)...)
		}
	}
}

func (p *project) container(service string) string {
	p.t.Helper()
	return p.run("docker", "ps", "--all", "--quiet", "--filter=label="+p.label(), "--filter=label=com.docker.compose.service="+service)
}

// outside returns the published address of node1, node2 and so on.
func (p *project) outside(node int) string { return fmt.Sprintf("127.0.0.1:%s0%d", p.prefix, node-1) }

func (p *project) clusterctl(words ...string) string {
	p.t.Helper()
	return p.run(append([]string{"bin/clusterctl", "--addr", "127.0.0.1:2" + p.prefix + "00"}, words...)...)
}

func (p *project) clusterMap() *topology.Map {
	p.t.Helper()
	var status topology.Status
	if err := json.Unmarshal([]byte(p.clusterctl("status", "--json")), &status); err != nil || status.Map == nil {
		p.t.Fatalf("no map in the status: %v", err)
	}
	return status.Map
}

// runInside runs a Go program in a container on the project's network.
func (p *project) runInside(source string, args ...string) string {
	p.t.Helper()
	program := filepath.Join(p.t.TempDir(), "program")
	p.run("env", "CGO_ENABLED=0", "GOOS=linux", "go", "build", "-o", program, source)
	create := []string{"docker", "create", "--label", p.label(), "--network", p.name + "_default", "--entrypoint", "/program", p.name}
	id := p.run(append(create, args...)...)
	p.run("docker", "cp", program, id+":/program")
	out := p.run("docker", "start", "--attach", id)
	p.run("docker", "rm", id)
	return out
}
