package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const (
	// DefaultAddr is the first sentinel of a local or compose cluster on its default ports.
	DefaultAddr = "127.0.0.1:27000"

	nodeProgram    = "slotkv-node"
	loopback       = "127.0.0.1"
	localSentinels = 3
	sentinelShift  = 20000
	maxLocalPort   = 65535 - sentinelShift - (localSentinels - 1)
	// maxLocalNodes is the most nodes that Local starts; more is refused as a slip of the hand.
	maxLocalNodes    = 256
	maxLocalHTTPPort = 65536 - localSentinels - maxLocalNodes
)

// LocalOptions describe a cluster on this machine.
type LocalOptions struct {
	Shape
	Spares   int    // nodes with no role
	Port     int    // of the first node
	HTTPPort int    // of the first sentinel, with the other processes above it; 0 for none
	Dir      string // holds a folder and a log for each process
}

func (o LocalOptions) check() error {
	if err := o.Shape.check(); err != nil {
		return err
	}
	switch {
	case o.Spares < 0:
		return fmt.Errorf("--spares must be 0 or more, not %d", o.Spares)
	case o.Spares > maxLocalNodes-o.size():
		return fmt.Errorf("local starts at most %d nodes; lower --shards, --replicas or --spares", maxLocalNodes)
	case o.Port < 1 || o.Port > maxLocalPort:
		return fmt.Errorf("--port must be between 1 and %d, because the sentinels listen %d above it", maxLocalPort, sentinelShift)
	case o.HTTPPort < 0 || o.HTTPPort > maxLocalHTTPPort:
		return fmt.Errorf("--http-port must be between 0 and %d", maxLocalHTTPPort)
	case o.Dir == "":
		return errors.New("--dir must name a folder")
	}
	return nil
}

// Local runs a cluster of real processes on loopback until ctx ends. It ignores c.Addrs.
func (c *Ctl) Local(ctx context.Context, options LocalOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	program, err := findNodeProgram()
	if err != nil {
		return err
	}
	options.Dir, err = filepath.Abs(options.Dir)
	if err != nil {
		return err
	}
	lock, err := datadir.Lock(options.Dir)
	if err != nil {
		return fmt.Errorf("%w; choose another --dir", err)
	}
	defer lock.Close()
	cluster := newLocalCluster(program, options)
	if err := cluster.checkPorts(); err != nil {
		return err
	}
	return c.runLocal(ctx, cluster)
}

func findNodeProgram() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, name := range []string{filepath.Join(filepath.Dir(self), nodeProgram), nodeProgram} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither beside %s nor on the PATH; `make build` builds both", nodeProgram, self)
}

func (c *Ctl) runLocal(ctx context.Context, cluster *localCluster) error {
	group, err := newProcessGroup(len(cluster.sentinels) + len(cluster.nodes))
	if err != nil {
		return err
	}
	defer group.close()
	defer func() {
		c.printf("Stopping. The data stays in %s.\n", cluster.Dir)
		stopAll(cluster.nodes, c.Err)
		stopAll(cluster.sentinels, c.Err)
	}()
	c.printf("Starting %s and %s in %s\n", count(len(cluster.sentinels), "sentinel"), count(len(cluster.nodes), "node"), cluster.Dir)
	if err := group.start(cluster.sentinels, cluster.nodes); err != nil {
		return err
	}
	c.Addrs = addrsOf(cluster.sentinels)
	return c.supervise(ctx, cluster, group.exits)
}

// supervise forms the cluster and reports the processes that exit, until ctx ends. Only a cluster
// that is new and not yet formed cannot do without one of them.
func (c *Ctl) supervise(ctx context.Context, cluster *localCluster, exits <-chan *process) error {
	var creating sync.WaitGroup
	defer creating.Wait()
	forming, cancel := context.WithCancel(ctx)
	defer cancel()
	formed := make(chan error, 1)
	creating.Go(func() { formed <- c.create(forming, cluster.Shape, len(cluster.nodes), true) })
	for ready := false; ; {
		select {
		case err := <-formed:
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return fmt.Errorf("%w; the logs are in %s", err, cluster.Dir)
			}
			ready = true
			c.printf("%s", cluster.usage())
		case p := <-exits:
			if !ready && cluster.isNew {
				return fmt.Errorf("%s; its log is %s", p.obituary(), p.log)
			}
			fmt.Fprintf(c.Err, "%s\nThe others carry on. To start it again:\n  %s\n", p.obituary(), p.commandLine())
		case <-ctx.Done():
			return nil
		}
	}
}

// A localCluster is the processes that Local runs.
type localCluster struct {
	LocalOptions
	sentinels, nodes []*process
	isNew            bool // no node has run in Dir before
}

// newLocalCluster includes every node that has a folder, whatever the options say: it may own slots.
func newLocalCluster(program string, options LocalOptions) *localCluster {
	existing := 0
	for n := 1; n <= maxLocalNodes; n++ {
		if _, err := os.Stat(filepath.Join(options.Dir, fmt.Sprint("node", n))); err == nil {
			existing = n
		}
	}
	lay := func(kind string, n, firstPort int, command ...string) (processes []*process) {
		for i := range n {
			name, port := fmt.Sprint(kind, i+1), strconv.Itoa(firstPort+i)
			dir := filepath.Join(options.Dir, name)
			words := append([]string{program}, command...)
			words = append(words, "--bind", loopback, "--port", port, "--dir", dir)
			processes = append(processes, &process{name: name, addr: net.JoinHostPort(loopback, port), log: dir + ".log", words: words})
		}
		return processes
	}
	cluster := &localCluster{
		LocalOptions: options,
		sentinels:    lay("sentinel", localSentinels, options.Port+sentinelShift, "sentinel"),
		nodes:        lay("node", max(existing, options.size()+options.Spares), options.Port),
		isNew:        existing == 0,
	}
	join := strings.Join(addrsOf(cluster.sentinels), ",")
	for _, p := range cluster.sentinels {
		p.words = append(p.words, "--join", join, "--sentinels", strconv.Itoa(localSentinels))
	}
	for _, p := range cluster.nodes {
		p.words = append(p.words, "--join", join)
	}
	if options.HTTPPort != 0 {
		for i, p := range slices.Concat(cluster.sentinels, cluster.nodes) {
			p.words = append(p.words, "--http-port", strconv.Itoa(options.HTTPPort+i))
		}
	}
	return cluster
}

func addrsOf(processes []*process) (addrs []string) {
	for _, p := range processes {
		addrs = append(addrs, p.addr)
	}
	return addrs
}

func (l *localCluster) checkPorts() error {
	const advice = "%w; stop what uses that port, or choose another --port"
	for _, addr := range append(addrsOf(l.nodes), addrsOf(l.sentinels)...) {
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			return fmt.Errorf(advice, err)
		}
		_ = listener.Close()
	}
	for _, addr := range addrsOf(l.sentinels) {
		gossip, err := net.ListenPacket("udp", addr)
		if err != nil {
			return fmt.Errorf(advice, err)
		}
		_ = gossip.Close()
	}
	return nil
}

func (l *localCluster) usage() string {
	var out strings.Builder
	table := newTable(&out)
	fmt.Fprintln(table, "\nPROCESS\tADDRESS\tPID")
	for _, processes := range [][]*process{l.sentinels, l.nodes} {
		for _, p := range processes {
			fmt.Fprintf(table, "%s\t%s\t%d\n", p.name, p.addr, p.cmd.Process.Pid)
		}
	}
	ctl := shellWord(os.Args[0])
	if l.sentinels[0].addr != DefaultAddr {
		ctl += " --addr " + l.sentinels[0].addr
	}
	if l.Sharded() {
		fmt.Fprintf(table, "\nUse it:\tredis-cli -c -p %d\n", l.Port)
		fmt.Fprintf(table, "Grow it:\t%[1]s add-shard --replicas %d && %[1]s rebalance", ctl, l.Replicas)
		if need := 1 + l.Replicas; l.Spares < need {
			fmt.Fprintf(table, "  (start with --spares %d)", need)
		}
	} else {
		fmt.Fprintf(table, "\nFind it:\tredis-cli -p %d sentinel get-master-addr-by-name %s", l.Port+sentinelShift, shellWord(l.Name))
	}
	fmt.Fprintf(table, "\nWatch it:\t%s status --watch\n", ctl)
	fmt.Fprintln(table, "Stop it:\tCtrl-C")
	_ = table.Flush()
	return out.String()
}
