package harness

import (
	"strconv"
	"testing"
)

// Reopen starts a program as sentinels and as nodes on the given folders, on new ports. The nodes
// have default options but for those given.
func Reopen(t testing.TB, program string, sentinels, nodes []string, options ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	for _, dir := range sentinels {
		s := NewProcess(t)
		s.Dir = dir
		c.Sentinels = append(c.Sentinels, s)
	}
	for _, s := range c.Sentinels {
		s.Command = []string{program, "sentinel", "--bind", "127.0.0.1", "--join", c.Join(), "--sentinels", strconv.Itoa(len(sentinels))}
		s.Start()
	}
	for _, dir := range nodes {
		node := NewProcess(t, append([]string{program, "--bind", "127.0.0.1", "--join", c.Join()}, options...)...)
		node.Dir = dir
		c.Nodes = append(c.Nodes, node.Start().Ready())
	}
	return c
}
