//go:build docker

package compose

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/slotkv/slotkv/test/chaos"
)

var chaosOptions = chaos.Flags()

func TestDockerChaos(t *testing.T) {
	logging.Disable()
	p := newProject(t)
	p.run("make", "up")
	var sentinels []string
	c := new(chaos.Cluster)
	for i := 1; i <= 3; i++ {
		sentinels = append(sentinels, fmt.Sprintf("127.0.0.1:2%s0%d", p.prefix, i-1))
		c.Sentinels = append(c.Sentinels, p.server(fmt.Sprint("sentinel", i), 26379, sentinels[i-1]))
	}
	for i := 1; i <= 6; i++ {
		c.Nodes = append(c.Nodes, p.server(fmt.Sprint("node", i), 6379, p.outside(i)))
	}
	c.Ctl = []string{"../../bin/clusterctl", "--addr", strings.Join(sentinels, ",")}
	chaos.Run(t, c, *chaosOptions)
}

func (p *project) server(service string, port int, outside string) *chaos.Server {
	return &chaos.Server{Machine: container{p, p.container(service)}, Addr: fmt.Sprint(service, ":", port), Outside: outside}
}

// A container is a chaos.Machine.
type container struct {
	*project
	id string
}

func (c container) Kill()   { c.run("docker", "kill", c.id); c.run("docker", "wait", c.id) }
func (c container) Stop()   { c.run("docker", "stop", c.id) }
func (c container) Start()  { c.run("docker", "start", c.id) }
func (c container) Freeze() { c.run("docker", "pause", c.id) }
func (c container) Thaw()   { c.run("docker", "unpause", c.id) }

func (c container) Network() (namespace, ip string) {
	const format = "{{if .State.Running}}/proc/{{.State.Pid}}/ns/net {{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}{{end}}"
	namespace, ip, _ = strings.Cut(c.run("docker", "inspect", "--format", format, c.id), " ")
	return namespace, ip
}
