package local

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

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const (
	// DefaultAddr is the first sentinel of a local or compose cluster on its default ports.
	DefaultAddr = "127.0.0.1:27000"

	nodeProgram   = "slotkv-node"
	loopback      = "127.0.0.1"
	sentinelCount = 3
	sentinelShift = 20000
	consoleShift  = 80
	maxPort       = 65535 - sentinelShift - (sentinelCount - 1)
	// maxNodes is the most nodes that Run starts; more is refused as a slip of the hand.
	maxNodes    = 256
	maxHTTPPort = 65536 - sentinelCount - maxNodes
)

// Options describe a cluster on this machine.
type Options struct {
	admin.Shape
	Spares   int    // nodes with no role
	Port     int    // of the first node
	HTTPPort int    // of the first sentinel, with the other processes above it; 0 for none
	Dir      string // holds a folder and a log for each process
	Console  bool   // whether the caller is to serve one once the cluster is Ready
}

// ConsoleAddr returns where the console is to listen if it can.
func (o Options) ConsoleAddr() string {
	return net.JoinHostPort(loopback, strconv.Itoa(o.Port+consoleShift))
}

// SentinelPort returns the first sentinel's port.
func (o Options) SentinelPort() int { return o.Port + sentinelShift }

func (o Options) check() error {
	if err := o.Check(); err != nil {
		return err
	}
	switch {
	case o.Spares < 0:
		return fmt.Errorf("--spares must be 0 or more, not %d", o.Spares)
	case o.Spares > maxNodes-o.Size():
		return fmt.Errorf("local starts at most %d nodes; lower --shards, --replicas or --spares", maxNodes)
	case o.Port < 1 || o.Port > maxPort:
		return fmt.Errorf("--port must be between 1 and %d, because the sentinels listen %d above it", maxPort, sentinelShift)
	case o.HTTPPort < 0 || o.HTTPPort > maxHTTPPort:
		return fmt.Errorf("--http-port must be between 0 and %d", maxHTTPPort)
	case o.Dir == "":
		return errors.New("--dir must name a folder")
	}
	return nil
}

// Run runs a cluster until ctx ends. It points the client at the new sentinels, and forms the cluster with it.
func Run(ctx context.Context, client *admin.Client, options Options, report func(Progress)) error {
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
	l := newCluster(program, options)
	if err := l.checkPorts(); err != nil {
		return err
	}
	return l.run(ctx, client, report)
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

func (l *cluster) run(ctx context.Context, client *admin.Client, report func(Progress)) error {
	group, err := newProcessGroup(len(l.sentinels) + len(l.nodes))
	if err != nil {
		return err
	}
	defer group.close()
	defer func() {
		report(Stopping{Dir: l.Dir})
		stopAll(l.nodes, report)
		stopAll(l.sentinels, report)
	}()
	report(Starting{Dir: l.Dir, Sentinels: len(l.sentinels), Nodes: len(l.nodes)})
	if err := group.start(l.sentinels, l.nodes); err != nil {
		return err
	}
	client.Addrs = addrsOf(l.sentinels)
	return l.supervise(ctx, client, group.exits, report)
}

// form creates the cluster unless it exists. It waits for all nodes, so that the same ones are always chosen.
func (l *cluster) form(ctx context.Context, client *admin.Client) (existed bool, err error) {
	plan, err := client.PlanCreate(ctx, admin.CreateOptions{Shape: l.Shape, IfNeeded: true, Spares: len(l.nodes) - l.Size()})
	if err != nil {
		return false, err
	}
	return client.ApplyShards(ctx, plan)
}

// supervise forms the cluster and reports the processes that exit, until ctx ends. Only a cluster
// that is new and not yet formed cannot do without one of them.
func (l *cluster) supervise(ctx context.Context, client *admin.Client, exits <-chan *process, report func(Progress)) error {
	var creating sync.WaitGroup
	defer creating.Wait()
	forming, cancel := context.WithCancel(ctx)
	defer cancel()
	formed := make(chan error, 1)
	var existed bool
	creating.Go(func() {
		var err error
		existed, err = l.form(forming, client)
		formed <- err
	})
	for ready := false; ; {
		select {
		case err := <-formed:
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return fmt.Errorf("%w; the logs are in %s", err, l.Dir)
			}
			ready = true
			report(Ready{Existed: existed, Sentinels: describe(l.sentinels), Nodes: describe(l.nodes)})
		case p := <-exits:
			if !ready && l.isNew {
				return fmt.Errorf("%s; its log is %s", p.describeExit(), p.log)
			}
			report(Exited{How: p.describeExit(), Restart: p.commandLine()})
		case <-ctx.Done():
			return nil
		}
	}
}

// A cluster is the processes that Run runs.
type cluster struct {
	Options
	sentinels, nodes []*process
	isNew            bool // no node has run in Dir before
}

// newCluster includes every node that has a folder, whatever the options say: it may own slots.
func newCluster(program string, options Options) *cluster {
	existing := 0
	for n := 1; n <= maxNodes; n++ {
		if _, err := os.Stat(filepath.Join(options.Dir, fmt.Sprint("node", n))); err == nil {
			existing = n
		}
	}
	lay := func(kind string, n, firstPort int, command ...string) (processes []*process) {
		for i := range n {
			name := fmt.Sprint(kind, i+1)
			port := strconv.Itoa(firstPort + i)
			dir := filepath.Join(options.Dir, name)
			words := append([]string{program}, command...)
			words = append(words, "--bind", loopback, "--port", port, "--dir", dir)
			processes = append(processes, &process{name: name, addr: net.JoinHostPort(loopback, port), log: dir + ".log", words: words})
		}
		return processes
	}
	l := &cluster{
		Options:   options,
		sentinels: lay("sentinel", sentinelCount, options.SentinelPort(), "sentinel"),
		nodes:     lay("node", max(existing, options.Size()+options.Spares), options.Port),
		isNew:     existing == 0,
	}
	join := strings.Join(addrsOf(l.sentinels), ",")
	for _, p := range l.sentinels {
		p.words = append(p.words, "--join", join, "--sentinels", strconv.Itoa(sentinelCount))
	}
	for _, p := range l.nodes {
		p.words = append(p.words, "--join", join)
	}
	if options.HTTPPort != 0 {
		for i, p := range slices.Concat(l.sentinels, l.nodes) {
			p.words = append(p.words, "--http-port", strconv.Itoa(options.HTTPPort+i))
		}
	}
	return l
}

func addrsOf(processes []*process) (addrs []string) {
	for _, p := range processes {
		addrs = append(addrs, p.addr)
	}
	return addrs
}

func (l *cluster) checkPorts() error {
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
