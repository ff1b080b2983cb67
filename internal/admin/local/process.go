package local

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	// stopTimeout is how long a process has to write out its data before it is killed.
	stopTimeout = time.Minute
	// logTail is how much of a log's end is searched for its last line.
	logTail = 1024
)

// A process is a node or sentinel that Run runs.
type process struct {
	name, addr, log string
	words           []string

	cmd    *exec.Cmd     // nil unless it was started
	exited chan struct{} // closed once cmd.ProcessState is set
}

// A processGroup keeps processes away from the terminal's Ctrl-C, so that they can be stopped in order.
// Its leader is a shell that terminates the group when its input closes, which the system sees to
// even if this process is killed.
type processGroup struct {
	leader *exec.Cmd
	stdin  io.Closer
	exits  chan *process
}

func newProcessGroup(size int) (*processGroup, error) {
	leader := exec.Command("/bin/sh", "-c", "read -r line; kill -s TERM 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	return &processGroup{leader: leader, stdin: stdin, exits: make(chan *process, size)}, nil
}

func (g *processGroup) close() {
	_ = g.stdin.Close()
	_ = g.leader.Wait() // It dies of its own signal.
}

func (g *processGroup) start(processes ...[]*process) error {
	for _, p := range slices.Concat(processes...) {
		if err := g.startOne(p); err != nil {
			return fmt.Errorf("start %s: %w", p.name, err)
		}
	}
	return nil
}

func (g *processGroup) startOne(p *process) error {
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.words[0], p.words[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	p.exited = make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended.
		close(p.exited)
		g.exits <- p
	}()
	return nil
}

// stopAll terminates the processes that are running, all at once, and waits for them.
func stopAll(processes []*process, report func(Progress)) {
	running := slices.DeleteFunc(slices.Clone(processes), func(p *process) bool {
		return p.cmd == nil || p.cmd.Process.Signal(syscall.SIGTERM) != nil
	})
	for _, p := range running {
		_ = p.cmd.Process.Signal(syscall.SIGCONT) // It may have been frozen to try out a failover.
		timer := time.AfterFunc(stopTimeout, func() { _ = p.cmd.Process.Kill() })
		defer timer.Stop()
	}
	for _, p := range running {
		<-p.exited
		// One that is still starting has no handler yet, and nothing to write out.
		if state := p.cmd.ProcessState; !state.Success() && state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
			report(StopFailed{How: p.describeExit()})
		}
	}
}

// describeExit says how a process ended, with the last line of its log if it failed by itself.
func (p *process) describeExit() string {
	text := fmt.Sprintf("%s (%s) has exited (%s)", p.name, p.addr, p.cmd.ProcessState)
	if p.cmd.ProcessState.ExitCode() > 0 {
		if line := lastLine(p.log); line != "" {
			text += ": " + line
		}
	}
	return text
}

// lastLine returns "" if the file cannot be read.
func lastLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-logTail, io.SeekEnd) // A shorter file is read from its start.
	tail, _ := io.ReadAll(file)
	tail = bytes.TrimSpace(tail)
	return string(tail[bytes.LastIndexByte(tail, '\n')+1:])
}

// commandLine returns what to type in a shell to run the process again.
func (p *process) commandLine() string {
	var line strings.Builder
	if os.Getenv(trust.OnePasswordVariable) == "yes" {
		line.WriteString(trust.OnePasswordVariable + "=yes ")
	}
	for _, word := range p.words {
		line.WriteString(ShellWord(word) + " ")
	}
	return line.String() + ">>" + ShellWord(p.log) + " 2>&1"
}

var plainWord = regexp.MustCompile(`^[\w./:,-]+$`)

// ShellWord quotes a word for a shell, if it needs that.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
