package compat

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// patience is how long any one thing may take before the test fails. It suits a saturated machine.
	patience = 4 * time.Minute
	// shownOutput is how many of a process's last bytes a failure shows.
	shownOutput = 6000
)

// A process is a running program with its children. It dies with the test program at the latest.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// start runs a command, and keeps what it prints unless that has another reader.
func start(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Stderr = p
	if cmd.Stdout == nil {
		cmd.Stdout = p
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// startFor starts a process that ends with a test, and shows its output if that has failed.
func startFor(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p, err := start(cmd)
	must(t, err)
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Log(p.report())
		}
	})
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *process) printed() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *process) report() string {
	text := p.printed()
	return fmt.Sprintf("output of %s:\n%s", p.cmd, text[max(0, len(text)-shownOutput):])
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill is kill -9.
func (p *process) kill() {
	if p.running() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // fails if it has just ended
		<-p.exited
	}
}

// claims keeps the listeners of freeAddr from being collected, which would close them.
var claims sync.Map

// freeAddr returns an address that stays free while nothing listens on it. As in test/harness, the port
// is an even one below the ephemeral range, and whoever listens on the next has claimed it.
func freeAddr() string {
	addr := func(port int) string { return fmt.Sprint("127.0.0.1:", port) }
	for {
		port := 10000 + 2*rand.IntN(8000)
		claim, err := net.Listen("tcp", addr(port+1))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		if probe, err := net.Listen("tcp", addr(port)); err == nil && probe.Close() == nil {
			return addr(port)
		}
	}
}

// retry returns nil once try does, or its last error when patience has run out.
func retry(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// differ returns an error unless a value prints as wanted.
func differ(got any, want string) error {
	if text := fmt.Sprint(got); text != want {
		return fmt.Errorf("got %s, want %s", text, want)
	}
	return nil
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	must(t, differ(got, want))
}
