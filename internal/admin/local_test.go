package admin

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// TestMain lets the test program stand in for both programs, through links with their names.
func TestMain(m *testing.M) {
	var err error
	switch filepath.Base(os.Args[0]) {
	case nodeProgram:
		err = playNodeProgram(os.Args[1:])
	case "clusterctl":
		c := &Ctl{Timeout: patience, Out: os.Stdout, Err: os.Stderr}
		err = c.Local(context.Background(), decode[LocalOptions]([]byte(os.Args[1])))
	default:
		m.Run()
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func playNodeProgram(args []string) error {
	flag := func(name string) string { return args[slices.Index(args, name)+1] }
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	addr, dir, sentinels := net.JoinHostPort(flag("--bind"), flag("--port")), flag("--dir"), strings.Split(flag("--join"), ",")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	if args[0] == "sentinel" {
		return playSentinel(ctx, listener, filepath.Join(dir, "map.json"), addr == sentinels[0])
	}
	go serve(listener, answerAsNode)
	for _, sentinel := range sentinels {
		for ctx.Err() == nil {
			if _, err := send(ctx, Access{}.options(), sentinel, topology.MsgReport, addr); err == nil {
				break
			}
			_ = sleep(ctx, pollEvery)
		}
	}
	<-ctx.Done()
	return (&Ctl{Addrs: sentinels[:1], Out: os.Stdout}).Ping(context.Background()) // Nodes must be stopped first.
}

func playSentinel(ctx context.Context, listener net.Listener, saved string, leads bool) error {
	f := newFake(listener.Addr().String())
	if !leads { // The stand-ins share nothing, so only one may be believed.
		f.status.Sentinels = nil
	}
	if text, err := os.ReadFile(saved); err == nil {
		f.status.Map = decode[*topology.Map](text)
	}
	go serve(listener, func(w *resp.Writer, args [][]byte) {
		if string(args[0]) != topology.MsgReport {
			f.answer(w, args)
			return
		}
		f.with(func() { f.join(string(args[1])) })
		w.OK()
	})
	<-ctx.Done()
	f.mu.Lock()
	return os.WriteFile(saved, encode(f.status.Map), 0o600)
}

// prepareLocal puts the stand-ins on the PATH, and picks a folder that needs quoting and free ports
// below those that the system hands out.
func prepareLocal(t *testing.T) LocalOptions {
	bin := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, filepath.Join(bin, nodeProgram)))
	must(t, os.Symlink(self, filepath.Join(bin, "clusterctl")))
	t.Setenv("PATH", bin)
	options := LocalOptions{Shape: Shape{Shards: 1, Replicas: 1}, Spares: 1, Dir: filepath.Join(t.TempDir(), "it's here")}
	for {
		options.Port = 10000 + rand.IntN(2000)
		if newLocalCluster("", options).checkPorts() == nil {
			return options
		}
	}
}

// awaitPing waits until the process at a port answers, and returns its address.
func awaitPing(t *testing.T, port int) string {
	c, _ := newCtl(net.JoinHostPort(loopback, strconv.Itoa(port)))
	for w := c.newWait(); c.Ping(t.Context()) != nil; {
		must(t, w.pause(t.Context(), c.Addrs[0]))
	}
	return c.Addrs[0]
}

// watchExit returns a function that waits until the process at a port has gone.
func watchExit(t *testing.T, port int) func() {
	conn, err := net.Dial("tcp", awaitPing(t, port))
	must(t, err)
	return func() {
		defer conn.Close()
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		if _, err := conn.Read(make([]byte, 1)); os.IsTimeout(err) {
			t.Errorf("the process at port %d lingers", port)
		}
	}
}

func TestLocal(t *testing.T) {
	options := prepareLocal(t)
	c, out := newCtl()
	finish := background(t, func(ctx context.Context) error { return c.Local(ctx, options) })
	out.await(t, "Ctrl-C")
	contains(t, out, fmt.Sprintf("Shard 1: primary 127.0.0.1:%d, replica 127.0.0.1:%d\n", options.Port, options.Port+1),
		fmt.Sprintf("redis-cli -c -p %d", options.Port), fmt.Sprintf("--addr 127.0.0.1:%d status", options.Port+sentinelShift))
	second, _ := newCtl()
	contains(t, second.Local(t.Context(), options), "in use by another process; choose another --dir")

	// A node dies, and the printed command starts it again.
	pid, err := strconv.Atoi(regexp.MustCompile(`node2 +\S+ +(\d+)`).FindStringSubmatch(out.String())[1])
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	out.await(t, "2>&1\n")
	contains(t, out, "has exited (signal: killed)", "--join")
	again := exec.CommandContext(t.Context(), "/bin/sh", "-c", "exec "+regexp.MustCompile(`again:\n(.*)`).FindStringSubmatch(out.String())[1])
	must(t, again.Start())
	awaitPing(t, options.Port+1)
	_, _ = again.Process.Kill(), again.Wait()

	must(t, finish(true))
	must(t, newLocalCluster("", options).checkPorts())
	contains(t, lastLine(filepath.Join(options.Dir, "node1.log")), "PONG")

	// The folder's cluster comes back whole, although fewer nodes are asked for.
	options.Replicas, options.Spares = 0, 0
	c, out = newCtl()
	finish = background(t, func(ctx context.Context) error { return c.Local(ctx, options) })
	out.await(t, "Ctrl-C")
	contains(t, out, "3 sentinels and 3 nodes", "exists already")
	must(t, finish(true))
}

func TestLocalLeavesNothingWhenKilled(t *testing.T) {
	options := prepareLocal(t)
	_, out := newCtl()
	local := exec.CommandContext(t.Context(), "clusterctl", string(encode(options)))
	local.Stdout, local.Stderr = out, out
	must(t, local.Start())
	out.await(t, "Ctrl-C")
	var exits []func()
	for i := range 3 {
		exits = append(exits, watchExit(t, options.Port+i), watchExit(t, options.Port+sentinelShift+i))
	}
	_, _ = local.Process.Kill(), local.Wait()
	for _, awaitExit := range exits {
		awaitExit()
	}
}

func TestLocalCannotStart(t *testing.T) {
	good := prepareLocal(t)
	try := func(change func(*LocalOptions)) error {
		options := good
		change(&options)
		c, _ := newCtl()
		return c.Local(t.Context(), options)
	}
	unchanged := func(*LocalOptions) {}
	contains(t, try(func(o *LocalOptions) { o.Port = 50000 }), "--port must be between 1 and 45533")
	contains(t, try(func(o *LocalOptions) { o.Spares = -1 }), "--spares")
	contains(t, try(func(o *LocalOptions) { o.Shards = 1000 }), "at most 256 nodes")

	busy, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", good.Port+sentinelShift+2))
	must(t, err)
	contains(t, try(unchanged), busy.LocalAddr().String(), "another --port")
	must(t, busy.Close())

	must(t, os.WriteFile(filepath.Join(good.Dir, "sentinel1"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(good.Dir, "sentinel1.log"), []byte(strings.Repeat("earlier\n", logTail)), 0o600))
	contains(t, try(unchanged), "has exited (exit status 1): mkdir", "sentinel1.log")
	must(t, newLocalCluster("", good).checkPorts())

	t.Setenv("PATH", t.TempDir())
	contains(t, try(unchanged), "make build")
}
