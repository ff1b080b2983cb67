package main

import (
	"context"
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
)

// A server is a process that the benchmark has started.
type server struct {
	addr   string
	pid    int
	client *redis.Client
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
	if !s.ok(err) {
		return ""
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// launch runs a command in a new folder, on a port of loopback.
func (s *stage) launch(port string, command ...string) *server {
	p := &server{addr: "127.0.0.1:" + port}
	p.client = redis.NewClient(&redis.Options{Addr: p.addr, Protocol: 2, ReadTimeout: time.Minute, MaxRetries: -1})
	dir, err := os.MkdirTemp("", "slotkv-bench")
	s.cleanups = append(s.cleanups, func() { _, _ = p.client.Close(), os.RemoveAll(dir) })
	process := exec.Command(command[0], slices.Concat(command[1:], []string{"--bind", "127.0.0.1", "--port", port, "--dir", dir})...)
	if !s.ok(err) || !s.ok(process.Start()) {
		return p
	}
	p.pid = process.Process.Pid
	s.cleanups = append(s.cleanups, func() { _, _ = process.Process.Kill(), process.Wait() })
	s.await(command[0]+" listens", func() bool {
		conn, err := net.Dial("tcp", p.addr)
		return err == nil && conn.Close() == nil
	})
	return p
}

// node starts a data server that saves nothing unless options say so.
func (s *stage) node(program string, options ...string) *server {
	p := s.launch(s.freePort(), slices.Concat(strings.Fields(program), []string{"--save", ""}, options)...)
	s.await(program+" has started", func() bool { return p.info("persistence", "loading") == "0" })
	return p
}

// shard starts a slotkv cluster of one primary and one replica, and returns the primary.
func (s *stage) shard(program string) *server {
	port := s.freePort()
	sentinel := "127.0.0.1:" + port
	s.launch(port, program, "sentinel", "--join", sentinel, "--sentinels", "1")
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
	primary := s.node(program)
	replica := s.node(program, "--replicaof", strings.Replace(primary.addr, ":", " ", 1))
	s.await("the replica follows", func() bool { return replica.info("replication", "master_link_status") == "up" })
	return primary
}

func (s *stage) await(what string, holds func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); s.err == nil && !holds(); time.Sleep(20 * time.Millisecond) {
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
