package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
)

const (
	// serviceName is what Sentinel's clients ask for.
	serviceName = "mymaster"
	// downAfter is above the default, so that a busy machine causes no failover that a test has not asked for.
	downAfter = "4000"
)

var (
	standalone = &deployment{mode: "standalone"}
	sharded    = &deployment{mode: "sharded"}
	sentinel   = &deployment{mode: "sentinel"}
	everyMode  = []*deployment{standalone, sharded, sentinel}
	// unshardedModes are for libraries that cannot use Redis Cluster.
	unshardedModes = []*deployment{standalone, sentinel}
)

// A deployment is one way of running slotkv.
type deployment struct {
	mode             string
	dir              string
	nodes, sentinels []string            // addresses
	servers          map[string]*process // by address
}

func TestMain(m *testing.M) {
	if err := deployAndRun(m); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func deployAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "slotkv-compat")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, d := range everyMode {
		d.dir, d.servers = dir, map[string]*process{}
		defer d.stop()
	}
	var starting sync.WaitGroup
	var errs [3]error
	starting.Go(func() { errs[0] = standalone.addNodes(1) })
	starting.Go(func() { errs[1] = sharded.form(6, "--shards", "3", "--replicas", "1") })
	starting.Go(func() { errs[2] = sentinel.form(3, "--unsharded", "--name", serviceName, "--replicas", "2") })
	starting.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	m.Run()
	return errors.Join(standalone.survived(), sharded.survived(), sentinel.survived())
}

// program returns the path of one of slotkv's programs.
func program(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("SLOTKV_BIN"), "../bin"), name)
}

func (d *deployment) form(nodes int, shape ...string) error {
	d.sentinels = []string{freeAddr(), freeAddr(), freeAddr()}
	for _, addr := range d.sentinels {
		if err := d.serve(addr, "sentinel", "--down-after-ms", downAfter); err != nil {
			return err
		}
	}
	if err := d.addNodes(nodes); err != nil {
		return err
	}
	return d.ctl(append([]string{"create"}, shape...)...)
}

func (d *deployment) addNodes(count int) error {
	for range count {
		addr := freeAddr()
		d.nodes = append(d.nodes, addr)
		if err := d.startNode(addr); err != nil {
			return err
		}
	}
	return nil
}

// startNode returns once the node has loaded its data.
func (d *deployment) startNode(addr string) error {
	if err := d.serve(addr, "--appendonly", "yes"); err != nil {
		return err
	}
	return retry(func() error {
		if !d.servers[addr].running() {
			return nil // survived says why
		}
		return exec.Command(program("clusterctl"), "--addr", addr, "ping").Run()
	})
}

func (d *deployment) serve(addr string, args ...string) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return err
	}
	dir := filepath.Join(d.dir, port)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	args = append(args, "--bind", host, "--port", port, "--dir", dir)
	if d.sentinels != nil {
		args = append(args, "--join", strings.Join(d.sentinels, ","))
	}
	p, err := start(exec.Command(program("slotkv-node"), args...))
	if err != nil {
		return fmt.Errorf("%w; run `make build`, or name the programs' folder in SLOTKV_BIN", err)
	}
	d.servers[addr] = p
	return nil
}

func (d *deployment) ctl(args ...string) error {
	common := []string{"--addr", strings.Join(d.sentinels, ","), "--timeout", patience.String()}
	if out, err := exec.Command(program("clusterctl"), slices.Concat(common, args)...).CombinedOutput(); err != nil {
		return fmt.Errorf("clusterctl %v: %w\n%s", args, err, out)
	}
	return nil
}

// survived returns an error if a server has ended by itself.
func (d *deployment) survived() (err error) {
	for _, p := range d.servers {
		if !p.running() {
			err = errors.Join(err, fmt.Errorf("a server has ended; %s", p.report()))
		}
	}
	return err
}

func (d *deployment) stop() {
	for _, p := range d.servers {
		p.kill()
	}
}

// seeds returns the addresses that a client is configured with.
func (d *deployment) seeds() []string {
	if d == sentinel {
		return slices.Clone(d.sentinels)
	}
	return slices.Clone(d.nodes)
}

// client returns the go-redis client that suits the deployment.
func (d *deployment) client(t *testing.T) redis.UniversalClient {
	options := &redis.UniversalOptions{Addrs: d.seeds()}
	if d == sentinel {
		options.MasterName = serviceName
	}
	client := redis.NewUniversalClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// primary returns the address of the node that serves a key.
func (d *deployment) primary(t *testing.T, key string) string {
	t.Helper()
	ctx := context.Background()
	switch d {
	case sharded:
		node, err := d.client(t).(*redis.ClusterClient).MasterForKey(ctx, key)
		must(t, err)
		return node.Options().Addr
	case sentinel:
		client := redis.NewSentinelClient(&redis.Options{Addr: d.sentinels[0]})
		defer client.Close()
		addr, err := client.GetMasterAddrByName(ctx, serviceName).Result()
		must(t, err)
		return net.JoinHostPort(addr[0], addr[1])
	}
	return d.nodes[0]
}

// crash kills the primary of a key. The node comes back when the test ends, or at a call of restore,
// which returns once all replicas are in sync.
func (d *deployment) crash(t *testing.T, key string) (restore func()) {
	addr := d.primary(t, key)
	d.servers[addr].kill()
	restore = sync.OnceFunc(func() {
		must(t, d.startNode(addr))
		must(t, retry(func() error { return d.ctl("check") }))
	})
	t.Cleanup(restore)
	return restore
}

// inModes runs a test against each of some deployments at once.
func inModes(t *testing.T, modes []*deployment, test func(*testing.T, *deployment)) {
	for _, d := range modes {
		t.Run(d.mode, func(t *testing.T) {
			t.Parallel()
			test(t, d)
		})
	}
}

// inParallel is inModes for a test that disturbs no other.
func inParallel(t *testing.T, modes []*deployment, test func(*testing.T, *deployment)) {
	t.Parallel()
	inModes(t, modes, test)
}
