package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

// A Process is a server that a test may stop and start again. It is killed when the test ends.
type Process struct {
	Dir     string
	Port    int
	Command []string // without --dir and --port
	// Security, if set, makes Port one for TLS, and lets Client in.
	Security *Security
	// Secret, if set, is what Client proves where there is no Security.
	Secret string
	// Client never retries, and speaks RESP2.
	Client *redis.Client

	t      testing.TB
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// NewProcess returns a Process that has not been started.
func NewProcess(t testing.TB, command ...string) *Process {
	p := &Process{Dir: t.TempDir(), Port: Port(t), Command: command, t: t, log: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		if strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
			t.Errorf("%s has crashed or raced", p.Addr())
		}
		if t.Failed() {
			t.Logf("log of %s:\n%s", p.Addr(), log[max(0, len(log)-12000):])
		}
	})
	return p
}

// Node starts a node that saves only when told to, and waits until it has loaded its data.
// SLOTKV_TEST_OPTIONS, such as "--io-threads 2", adds options to every node of a test run.
func Node(t testing.TB, options ...string) *Process { return SecureNode(t, nil, options...) }

// SecureNode is Node for one whose options turn TLS on.
func SecureNode(t testing.TB, security *Security, options ...string) *Process {
	return newNode(t, security, options...).Start().Ready()
}

func newNode(t testing.TB, security *Security, options ...string) *Process {
	options = append(strings.Fields(os.Getenv("SLOTKV_TEST_OPTIONS")), options...)
	p := NewProcess(t, append([]string{Program("slotkv-node"), "--bind", "127.0.0.1", "--save", ""}, options...)...)
	p.Security = security
	return p
}

// Valkey starts the valkey-server that is on the PATH.
func Valkey(t testing.TB, options ...string) *Process {
	return NewProcess(t, append([]string{"valkey-server", "--bind", "127.0.0.1", "--save", ""}, options...)...).Start().Ready()
}

// Redis starts the redis-server that is on the PATH.
func Redis(t testing.TB, options ...string) *Process {
	return NewProcess(t, append([]string{"redis-server", "--bind", "127.0.0.1", "--save", ""}, options...)...).Start().Ready()
}

// Addr returns the process's host and port.
func (p *Process) Addr() string { return addr(p.Port) }

// Start starts the process.
func (p *Process) Start() *Process {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	Must(p.t, err)
	defer log.Close()
	cmd, exited := exec.Command(p.Command[0], p.Command[1:]...), make(chan struct{})
	port := "--port"
	if p.Security != nil {
		port = "--tls-port"
	}
	cmd.Args = append(cmd.Args, "--dir", p.Dir, port, strconv.Itoa(p.Port))
	cmd.Stdout, cmd.Stderr = log, log
	Must(p.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Exit looks at the state
		close(exited)
	}()
	p.cmd, p.exited, p.Client = cmd, exited, p.Connect(2)
	return p
}

// Connect returns another client that never retries.
func (p *Process) Connect(protocol int) *redis.Client {
	dialer := p.Security.Operator().Dialer
	if p.Secret != "" {
		dialer = trust.Credentials{Secret: trust.Secret(p.Secret)}.Dial
	}
	client := redis.NewClient(&redis.Options{
		Addr: p.Addr(), Dialer: dialer, Protocol: protocol, MaxRetries: -1, DialerRetries: 1, PoolSize: 1000, ReadTimeout: Patience,
	})
	p.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Ready waits until a node has loaded its data.
func (p *Process) Ready() *Process {
	p.t.Helper()
	p.AwaitInfo("loading", "0")
	return p
}

// Signal sends a signal. For SIGSTOP it waits until every thread has stopped, which on a busy machine
// can take long enough for the process to answer a request.
func (p *Process) Signal(signal syscall.Signal) {
	Must(p.t, p.cmd.Process.Signal(signal))
	if signal == syscall.SIGSTOP {
		_, err := syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
		Must(p.t, err)
	}
}

// Kill ends the process at once, if it runs.
func (p *Process) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // fails if it has ended
		<-p.exited
	}
}

// Stop asks the process to end, and expects it to do so cleanly.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if p.Exit() != 0 {
		p.t.Fatalf("%s: %v", p.Addr(), p.cmd.ProcessState)
	}
}

// Exit waits for the process to end, and returns its status.
func (p *Process) Exit() int {
	p.t.Helper()
	Await(p.t, "the process has ended", func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	return p.cmd.ProcessState.ExitCode()
}

// Wipe removes a node's data, and leaves it its identity.
func (p *Process) Wipe() {
	files, err := os.ReadDir(p.Dir)
	Must(p.t, err)
	for _, file := range files {
		if file.Name() != "node.json" {
			Must(p.t, os.RemoveAll(filepath.Join(p.Dir, file.Name())))
		}
	}
}

// Log returns what the process has printed in all its runs.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.log) // there is none before the start
	return string(log)
}

// Do sends a command that is split at spaces, and returns its reply or error as text.
func (p *Process) Do(format string, args ...any) string {
	return Do(p.t, p.Client, fmt.Sprintf(format, args...))
}

// Expect sends a command as Do does, and fails unless the reply is the wanted one.
func (p *Process) Expect(command, want string) {
	p.t.Helper()
	if got := Do(p.t, p.Client, command); got != want {
		p.t.Fatalf("%s at %s: got %q, want %q", command, p.Addr(), got, want)
	}
}

// Info returns a field of INFO, or nothing if there is none or the node does not answer.
func (p *Process) Info(field string) string {
	_, rest, _ := strings.Cut(p.Do("INFO"), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// AwaitInfo waits until a field of INFO has a value.
func (p *Process) AwaitInfo(field, value string) {
	p.t.Helper()
	Await(p.t, fmt.Sprintf("%s has %s:%s", p.Addr(), field, value), func() bool { return p.Info(field) == value })
}

// ExpectInfo fails unless a field of INFO has a value.
func (p *Process) ExpectInfo(field, want string) {
	p.t.Helper()
	if got := p.Info(field); got != want {
		p.t.Fatalf("%s has %s:%s, want %s", p.Addr(), field, got, want)
	}
}

// CatchUp waits until a replica has the whole log of its primary.
func (p *Process) CatchUp(primary *Process) {
	p.t.Helper()
	Await(p.t, p.Addr()+" has caught up", func() bool {
		return p.Info("master_link_status") == "up" && p.Info("master_replid") == primary.Info("master_replid") &&
			p.Info("master_repl_offset") == primary.Info("master_repl_offset")
	})
}
