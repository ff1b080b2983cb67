package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// A setup says what cluster of processes to start.
type setup struct {
	shards, replicas int
	namespaces       bool // one for each process; otherwise all use loopback
	noAOF            bool

	nodeFlags, sentinelFlags, ctlFlags []string
	security                           *harness.Security // nil for none
}

// A process is a Machine on this host.
type process struct {
	*harness.Process
	namespace, ip string
}

func (p process) Start()  { p.Process.Start() }
func (p process) Freeze() { p.Signal(syscall.SIGSTOP) }
func (p process) Thaw()   { p.Signal(syscall.SIGCONT) }

func (p process) Folder() string { return p.Dir }

func (p process) Network() (namespace, ip string) { return p.namespace, p.ip }

func (s setup) start(t *testing.T) *Cluster {
	const sentinels = 3
	c := &Cluster{NoAOF: s.noAOF, Client: s.security.Application(), Operator: s.security.Operator()}
	if s.namespaces {
		addBridge(t)
	}
	var all []*Server
	var addrs []string
	for i := range sentinels + s.shards*(1+s.replicas) {
		p := process{Process: harness.NewProcess(t, harness.Program("slotkv-node")), ip: "127.0.0.1"}
		if s.namespaces {
			p.namespace, p.ip = addHost(t, i)
			p.Command = slices.Insert(p.Command, 0, "nsenter", "--net="+p.namespace)
		}
		addr := fmt.Sprint(p.ip, ":", p.Port)
		all, addrs = append(all, &Server{Machine: p, Addr: addr, Outside: addr}), append(addrs, addr)
		t.Cleanup(func() {
			harness.Must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), addr+".log"), []byte(p.Log()), 0o600))
		})
	}
	c.Sentinels, c.Nodes = all[:sentinels], all[sentinels:]
	join := strings.Join(addrs[:sentinels], ",")
	for i, server := range all {
		p := server.Machine.(process)
		flags := slices.Concat(s.security.NodeFlags(), s.nodeFlags)
		if s.noAOF {
			flags = append(flags, "--appendonly", "no")
		}
		if i < sentinels {
			flags = slices.Concat([]string{"sentinel"}, s.security.Flags(), s.sentinelFlags)
		}
		p.Security = s.security
		if s.namespaces && s.security == nil {
			flags = append(flags, "--protected-mode", "no")
		}
		p.Command = slices.Concat(p.Command, flags, []string{"--bind", p.ip, "--join", join})
		p.Start()
	}
	c.Ctl = slices.Concat([]string{harness.Program("clusterctl"), "--addr", join}, s.security.Flags(), s.ctlFlags)
	_, err := c.ctl(t.Context(), "create", "--shards", fmt.Sprint(s.shards), "--replicas", fmt.Sprint(s.replicas))
	harness.Must(t, err)
	return c
}

// addBridge makes the network that joins the hosts and the clients. The test must have a network
// namespace to itself.
func addBridge(t *testing.T) {
	harness.Must(t, shell(`[ "$(ip -oneline link show up)" = "" ] || { echo "run the test under unshare -rn, as make chaos does"; exit 1; }`))
	harness.Must(t, shell("ip link set lo up; ip link add name chaos up type bridge; ip address add 10.77.0.1/24 dev chaos"))
}

// addHost makes a network namespace on the bridge. It lasts until its holder's input closes.
func addHost(t *testing.T, i int) (namespace, ip string) {
	holder := exec.Command("unshare", "--net", "sh", "-c", "echo; read line")
	input, err := holder.StdinPipe()
	harness.Must(t, err)
	output, err := holder.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, holder.Start())
	t.Cleanup(func() { _, _ = input.Close(), holder.Wait() })
	_, err = output.Read(make([]byte, 1))
	harness.Must(t, err)
	namespace, ip = fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid), fmt.Sprint("10.77.0.", 10+i)
	harness.Must(t, shell("ip link add name host%d master chaos up type veth peer name eth0 netns %d", i, holder.Process.Pid))
	harness.Must(t, shell("nsenter --net=%s sh -ec 'ip link set lo up; ip link set eth0 up; ip address add %s/24 dev eth0'", namespace, ip))
	return namespace, ip
}
