package compat

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// python is the interpreter that sees Debian's packages, which the first on the PATH need not.
const python = "/usr/bin/python3"

// command returns a call of a program in testdata, which finds the deployment in its environment.
func (d *deployment) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = "testdata"
	cmd.Env = append(os.Environ(), "MODE="+d.mode, "SEEDS="+strings.Join(d.seeds(), ","), "SERVICE="+serviceName,
		"NODE_PATH=/usr/share/nodejs", "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}

// passes returns a test that runs a program with its own assertions, whose last word must be "passed".
func passes(name string, args ...string) func(*testing.T, *deployment) {
	return func(t *testing.T, d *deployment) {
		p := startFor(t, d.command(name, args...))
		select {
		case <-p.exited:
		case <-time.After(patience):
			t.Fatal("the program has not ended")
		}
		if !p.cmd.ProcessState.Success() || !strings.HasSuffix(p.printed(), "passed\n") {
			t.Fatalf("the program has not passed: %v", p.cmd.ProcessState)
		}
	}
}

func TestRedisPy(t *testing.T) { inParallel(t, everyMode, passes(python, "redis_py.py")) }

func TestPHPRedis(t *testing.T) { inParallel(t, everyMode, passes("php", "phpredis.php")) }

// node-redis 4 has no client for Sentinel.
func TestNodeRedis(t *testing.T) {
	inParallel(t, []*deployment{standalone, sharded}, passes("node", "node_redis.js"))
}

// An application squares numbers with a library's help. Its client reads a number from each line
// of its input, and prints a line with the square or an error. Its worker, if any, does the sums.
type application struct {
	name           string
	client, worker []string
}

var (
	redisPyApp = application{"redis-py", []string{python, "redis_py_app.py"}, nil}
	rqApp      = application{"RQ", []string{python, "rq_app.py"}, []string{python, "rq_app.py", "worker"}}
	celeryApp  = application{"Celery", []string{python, "celery_app.py"}, []string{python, "-m", "celery", "--app", "celery_app", "worker", "--concurrency", "2"}}
	sidekiqApp = application{"Sidekiq", []string{"ruby", "sidekiq_app.rb"}, []string{"sidekiq", "--require", "./sidekiq_app.rb"}}
)

// start returns a function that has a number squared, and fails unless the answer is right.
func (a application) start(t *testing.T, d *deployment) (square func(n int) error) {
	if a.worker != nil {
		startFor(t, d.command(a.worker[0], a.worker[1:]...))
	}
	cmd := d.command(a.client[0], a.client[1:]...)
	questions, err := cmd.StdinPipe()
	must(t, err)
	output, outputEnd, err := os.Pipe()
	must(t, err)
	defer outputEnd.Close()
	t.Cleanup(func() { _ = output.Close() })
	cmd.Stdout = outputEnd
	startFor(t, cmd)
	answers := bufio.NewReader(output)
	return func(n int) error {
		_, sendErr := fmt.Fprintln(questions, n)
		must(t, output.SetReadDeadline(time.Now().Add(patience)))
		answer, err := answers.ReadString('\n')
		if err := errors.Join(sendErr, err); err != nil {
			t.Fatalf("%s does not answer: %v", a.name, err)
		}
		if err := differ(strings.TrimSpace(answer), strconv.Itoa(n*n)); err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
		return nil
	}
}

func (a application) test(t *testing.T, d *deployment) {
	square := a.start(t, d)
	for n := range 5 {
		must(t, square(n))
	}
}

func TestRQ(t *testing.T) { inParallel(t, unshardedModes, rqApp.test) }

func TestCelery(t *testing.T) { inParallel(t, unshardedModes, celeryApp.test) }

func TestSidekiq(t *testing.T) { inParallel(t, unshardedModes, sidekiqApp.test) }

func TestApplicationsFollowAFailover(t *testing.T) {
	var squares []func(int) error
	for _, app := range []application{redisPyApp, rqApp, celeryApp, sidekiqApp} {
		squares = append(squares, app.start(t, sentinel))
	}
	for _, square := range squares {
		must(t, square(2))
	}
	// RQ's worker outlives a lost connection only while it waits for a job. It alone uses BLPOP now.
	client, waiting := sentinel.client(t), regexp.MustCompile(`flags=b .* cmd=blpop `)
	must(t, retry(func() error {
		if clients := client.ClientList(t.Context()); !waiting.MatchString(clients.Val()) {
			return fmt.Errorf("RQ's worker is not waiting: %v", clients)
		}
		return nil
	}))
	sentinel.crash(t, "")
	for _, square := range squares {
		must(t, retry(func() error { return square(3) }))
		must(t, square(4))
	}
}
