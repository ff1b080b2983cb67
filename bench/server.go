package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// A server is a process that the benchmark has started.
type server struct {
	addr, dir string
	pid       int
	client    *redis.Client

	tlsAddr string // where loads go, if tls is set
	tls     *tls.Config
}

// A stage holds the servers of one scene, and the first thing that went wrong.
type stage struct {
	cleanups []func()
	err      error
}

func (s *stage) ok(err error) bool {
	if s.err == nil {
		s.err = err
	}
	return s.err == nil
}

func (s *stage) strike() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
}

func (s *stage) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.ok(err)
		return ""
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (s *stage) folder() string {
	dir, err := os.MkdirTemp("", "slotkv-bench")
	s.ok(err)
	s.cleanups = append(s.cleanups, func() { _ = os.RemoveAll(dir) })
	return dir
}

// launch runs a command in a folder, on a port of loopback.
func (s *stage) launch(dir, port string, command ...string) *server {
	p := &server{addr: "127.0.0.1:" + port, dir: dir}
	p.client = redis.NewClient(&redis.Options{Addr: p.addr, Protocol: 2, ReadTimeout: time.Minute, MaxRetries: -1, DialerRetries: 1})
	s.cleanups = append(s.cleanups, func() { _ = p.client.Close() })
	process := exec.Command(command[0], slices.Concat(command[1:], []string{"--bind", "127.0.0.1", "--port", port, "--dir", dir})...)
	if s.err != nil || !s.ok(process.Start()) {
		return p
	}
	p.pid = process.Process.Pid
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	s.cleanups = append(s.cleanups, func() { _, _ = process.Process.Kill(), <-ended })
	s.await(command[0]+" listens", func() bool {
		if len(ended) > 0 {
			s.ok(fmt.Errorf("%s has ended with %v", command[0], process.ProcessState))
		}
		conn, err := net.Dial("tcp", p.addr)
		return err == nil && conn.Close() == nil
	})
	return p
}

// node starts a data server that saves nothing unless options say so.
func (s *stage) node(program string, options ...string) *server {
	return s.nodeIn(s.folder(), program, options...)
}

func (s *stage) nodeIn(dir, program string, options ...string) *server {
	p := s.launch(dir, s.freePort(), slices.Concat(strings.Fields(program), []string{"--save", ""}, options)...)
	s.await(program+" has started", func() bool { return p.info("persistence", "loading") == "0" })
	return p
}

// shard starts a slotkv cluster of one primary and one replica, and returns the primary.
func (s *stage) shard(program string) *server {
	port := s.freePort()
	sentinel := "127.0.0.1:" + port
	s.launch(s.folder(), port, program, "sentinel", "--join", sentinel, "--sentinels", "1")
	a, b := s.node(program, "--join", sentinel), s.node(program, "--join", sentinel)
	if s.err == nil {
		s.ok(exec.Command(filepath.Join(filepath.Dir(program), "clusterctl"), "--addr", sentinel, "create", "--shards", "1", "--replicas", "1").Run())
	}
	if a.info("replication", "role") == "master" {
		return a
	}
	return b
}

// replicated starts a primary with an asynchronous replica, and returns the primary.
func (s *stage) replicated(program string) *server {
	primary := s.node(program, "--repl-diskless-sync-delay", "0")
	replica := s.node(program, "--replicaof", strings.Replace(primary.addr, ":", " ", 1))
	s.await("the replica follows", func() bool { return replica.info("replication", "master_link_status") == "up" })
	return primary
}

func (s *stage) await(what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); s.err == nil && !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.ok(errors.New("waited in vain until " + what))
		}
	}
}

// info returns a field of INFO, or nothing.
func (p *server) info(section, field string) string {
	_, rest, _ := strings.Cut(p.client.Info(context.Background(), section).Val(), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// has reports whether the server knows a command.
func (p *server) has(command string) bool {
	known, err := p.client.Do(context.Background(), "COMMAND", "INFO", command).Slice()
	return err != nil || len(known) == 1 && known[0] != nil // A server that fails is not to pass for one that lacks it.
}

// send runs commands that must succeed.
func (s *stage) send(p *server, commands [][]string) {
	conn, err := net.Dial("tcp", p.addr)
	if err != nil {
		s.ok(err)
		return
	}
	defer conn.Close()
	buf := make([]byte, 64<<10)
	for batch := range slices.Chunk(commands, 500) {
		var w resp.Writer
		for _, command := range batch {
			w.Strings(command...)
		}
		if !s.ok(conn.SetDeadline(time.Now().Add(stall))) || !s.ok(exchange(conn, w.Buf, len(batch), buf)) {
			return
		}
	}
}

// threadTimes returns the time that each of the server's threads has run, by its folder.
func (p *server) threadTimes() map[string]time.Duration {
	times := map[string]time.Duration{}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", p.pid))
	for _, thread := range threads {
		var ran time.Duration
		stats, _ := os.ReadFile(thread + "/schedstat") // the thread may have ended
		_, _ = fmt.Sscan(string(stats), &ran)
		times[thread] = ran
	}
	return times
}

func (p *server) cpu() (total time.Duration) {
	for _, ran := range p.threadTimes() {
		total += ran
	}
	return total
}

// cpuWithChildren adds the time of the forked children that have ended.
func (p *server) cpuWithChildren() time.Duration {
	var seconds float64
	for _, field := range []string{"used_cpu_sys_children", "used_cpu_user_children"} {
		part, _ := strconv.ParseFloat(p.info("cpu", field), 64) // A server that never forks need not say.
		seconds += part
	}
	return p.cpu() + time.Duration(seconds*float64(time.Second))
}

var pssLine = regexp.MustCompile(`(?m)^Pss: +(\d+) kB`)

// memory returns the bytes that the server and its children have resident, with shared pages counted once.
func (p *server) memory() (total float64) {
	pids := []string{strconv.Itoa(p.pid)}
	for thread := range p.threadTimes() {
		children, _ := os.ReadFile(thread + "/children")
		pids = append(pids, strings.Fields(string(children))...)
	}
	for _, pid := range pids {
		rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup") // a child may have ended
		if match := pssLine.FindSubmatch(rollup); match != nil {
			kilobytes, _ := strconv.ParseFloat(string(match[1]), 64)
			total += kilobytes * 1024
		}
	}
	return total
}
