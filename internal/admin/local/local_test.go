package local_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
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

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/admin/cli"
	"github.com/slotkv/slotkv/internal/admin/local"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func newCLI(addrs ...string) (*cli.CLI, *admintest.Screen) {
	out := admintest.NewScreen()
	c := &cli.CLI{Admin: &admin.Client{Addrs: addrs, Timeout: admintest.Patience}, In: strings.NewReader(""), Out: out, Err: out}
	c.Admin.OnProgress = c.ShowProgress
	return c, out
}

const pollEvery = 100 * time.Millisecond

// TestMain lets the test program stand in for both programs, through links with their names.
func TestMain(m *testing.M) {
	var err error
	switch filepath.Base(os.Args[0]) {
	case local.NodeProgram:
		err = playNodeProgram(os.Args[1:])
	case "clusterctl":
		c, _ := newCLI()
		c.Out = os.Stdout
		c.Err = os.Stderr
		err = c.Local(context.Background(), admintest.Decode[local.Options]([]byte(os.Args[1])))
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
	go admintest.Serve(listener, admintest.AnswerAsNode)
	for _, sentinel := range sentinels {
		for ctx.Err() == nil {
			client := redis.NewClient(&redis.Options{Addr: sentinel, Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1})
			err := client.Do(ctx, topology.MsgReport, addr).Err()
			_ = client.Close()
			if err == nil {
				break
			}
			_ = task.Sleep(ctx, pollEvery)
		}
	}
	<-ctx.Done()
	return (&cli.CLI{Admin: &admin.Client{Addrs: sentinels[:1]}, Out: os.Stdout}).Ping(context.Background()) // Nodes must be stopped first.
}

func playSentinel(ctx context.Context, listener net.Listener, saved string, leads bool) error {
	f := admintest.NewSentinel(listener.Addr().String())
	if !leads { // The stand-ins share nothing, so only one may be believed.
		f.Status.Sentinels = nil
	}
	if text, err := os.ReadFile(saved); err == nil {
		f.Status.Map = admintest.Decode[*topology.Map](text)
	}
	go admintest.Serve(listener, func(w *resp.Writer, args [][]byte) {
		if string(args[0]) != topology.MsgReport {
			f.Answer(w, args)
			return
		}
		f.With(func() { f.Join(string(args[1])) })
		w.OK()
	})
	<-ctx.Done()
	var text []byte
	f.With(func() { text = admintest.Encode(f.Status.Map) })
	return os.WriteFile(saved, text, 0o600)
}

// prepareLocal puts the stand-ins on the PATH, and picks a folder that needs quoting and free ports
// below those that the system hands out.
func prepareLocal(t *testing.T) local.Options {
	bin := t.TempDir()
	self, err := os.Executable()
	admintest.Must(t, err)
	admintest.Must(t, os.Symlink(self, filepath.Join(bin, local.NodeProgram)))
	admintest.Must(t, os.Symlink(self, filepath.Join(bin, "clusterctl")))
	t.Setenv("PATH", bin)
	options := local.Options{Shape: admin.Shape{Shards: 1, Replicas: 1}, Spares: 1, Dir: filepath.Join(t.TempDir(), "it's here")}
	for {
		options.Port = 10000 + rand.IntN(2000)
		if local.CheckPorts(options) == nil {
			return options
		}
	}
}

// awaitPing waits until the process at a port answers, and returns its address.
func awaitPing(t *testing.T, port int) string {
	c, _ := newCLI(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	ctx, cancel := context.WithTimeout(t.Context(), admintest.Patience)
	defer cancel()
	for c.Ping(ctx) != nil {
		admintest.Must(t, task.Sleep(ctx, pollEvery))
	}
	return c.Admin.Addrs[0]
}

// watchExit returns a function that waits until the process at a port has gone.
func watchExit(t *testing.T, port int) func() {
	conn, err := net.Dial("tcp", awaitPing(t, port))
	admintest.Must(t, err)
	return func() {
		defer conn.Close()
		admintest.Must(t, conn.SetDeadline(time.Now().Add(admintest.Patience)))
		if _, err := conn.Read(make([]byte, 1)); os.IsTimeout(err) {
			t.Errorf("the process at port %d lingers", port)
		}
	}
}

func TestLocal(t *testing.T) {
	options := prepareLocal(t)
	c, out := newCLI()
	finish := admintest.Background(t, func(ctx context.Context) error { return c.Local(ctx, options) })
	out.Await(t, "Ctrl-C")
	admintest.Contains(t, out, fmt.Sprintf("Shard 1: primary 127.0.0.1:%d, replica 127.0.0.1:%d\n", options.Port, options.Port+1),
		fmt.Sprintf("redis-cli -c -p %d", options.Port), fmt.Sprintf("--addr 127.0.0.1:%d status", options.Port+local.SentinelShift))
	second, _ := newCLI()
	admintest.Contains(t, second.Local(t.Context(), options), "in use by another process; choose another --dir")

	// A node dies, and the printed command starts it again.
	pid, err := strconv.Atoi(regexp.MustCompile(`node2 +\S+ +(\d+)`).FindStringSubmatch(out.String())[1])
	admintest.Must(t, err)
	admintest.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	out.Await(t, "2>&1\n")
	admintest.Contains(t, out, "has exited (signal: killed)", "--join")
	again := exec.CommandContext(t.Context(), "/bin/sh", "-c", "exec "+regexp.MustCompile(`again:\n(.*)`).FindStringSubmatch(out.String())[1])
	admintest.Must(t, again.Start())
	awaitPing(t, options.Port+1)
	_, _ = again.Process.Kill(), again.Wait()

	admintest.Must(t, finish(true))
	admintest.Must(t, local.CheckPorts(options))
	admintest.Contains(t, local.LastLine(filepath.Join(options.Dir, "node1.log")), "PONG")

	// The folder's cluster comes back whole, although fewer nodes are asked for.
	options.Replicas, options.Spares = 0, 0
	c, out = newCLI()
	finish = admintest.Background(t, func(ctx context.Context) error { return c.Local(ctx, options) })
	out.Await(t, "Ctrl-C")
	admintest.Contains(t, out, "3 sentinels and 3 nodes", "exists already")
	admintest.Must(t, finish(true))
}

func TestLocalServesTheConsoleThoughItsPortIsTaken(t *testing.T) {
	options := prepareLocal(t)
	options.Console = true
	if taken, err := net.Listen("tcp", options.ConsoleAddr()); err == nil {
		defer taken.Close()
	}
	c, out := newCLI()
	finish := admintest.Background(t, func(ctx context.Context) error { return c.Local(ctx, options) })
	out.Await(t, "Ctrl-C")
	page := regexp.MustCompile(`See it: +(\S+)`).FindStringSubmatch(out.String())[1]
	if strings.Contains(page, options.ConsoleAddr()) {
		t.Fatalf("the console claims to be at %s", page)
	}
	response, err := http.Get(page)
	admintest.Must(t, err)
	defer response.Body.Close()
	admintest.Contains(t, response.Status, "200")
	admintest.Must(t, finish(true))
}

func TestLocalLeavesNothingWhenKilled(t *testing.T) {
	options := prepareLocal(t)
	_, out := newCLI()
	ctl := exec.CommandContext(t.Context(), "clusterctl", string(admintest.Encode(options)))
	ctl.Stdout, ctl.Stderr = out, out
	admintest.Must(t, ctl.Start())
	out.Await(t, "Ctrl-C")
	var exits []func()
	for i := range 3 {
		exits = append(exits, watchExit(t, options.Port+i), watchExit(t, options.Port+local.SentinelShift+i))
	}
	_, _ = ctl.Process.Kill(), ctl.Wait()
	for _, awaitExit := range exits {
		awaitExit()
	}
}

func TestLocalCannotStart(t *testing.T) {
	good := prepareLocal(t)
	try := func(change func(*local.Options)) error {
		options := good
		change(&options)
		c, _ := newCLI()
		return c.Local(t.Context(), options)
	}
	unchanged := func(*local.Options) {}
	admintest.Contains(t, try(func(o *local.Options) { o.Port = 50000 }), "--port must be between 1 and 45533")
	admintest.Contains(t, try(func(o *local.Options) { o.Spares = -1 }), "--spares")
	admintest.Contains(t, try(func(o *local.Options) { o.Shards = 1000 }), "at most 256 nodes")

	busy, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", good.Port+local.SentinelShift+2))
	admintest.Must(t, err)
	admintest.Contains(t, try(unchanged), busy.LocalAddr().String(), "another --port")
	admintest.Must(t, busy.Close())

	admintest.Must(t, os.WriteFile(filepath.Join(good.Dir, "sentinel1"), nil, 0o600))
	admintest.Must(t, os.WriteFile(filepath.Join(good.Dir, "sentinel1.log"), []byte(strings.Repeat("earlier\n", local.LogTail)), 0o600))
	admintest.Contains(t, try(unchanged), "has exited (exit status 1): mkdir", "sentinel1.log")
	admintest.Must(t, local.CheckPorts(good))

	t.Setenv("PATH", t.TempDir())
	admintest.Contains(t, try(unchanged), "make build")
}
