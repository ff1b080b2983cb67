package cluster_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// A machine is a shell with a folder and a network namespace of its own. It kills its jobs when its input
// closes, so they end with the test even if that is killed.
type machine struct {
	t        *testing.T
	dir, log string
	pid      string
	input    io.Writer
	exited   chan struct{}
}

// newMachine starts a shell under a command that makes its namespace.
func newMachine(t *testing.T, command ...string) *machine {
	m := &machine{t: t, dir: t.TempDir(), log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.OpenFile(m.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	harness.Must(t, err)
	defer log.Close()
	shell := exec.Command(command[0], append(command[1:], "bash", "-e")...)
	shell.Dir, shell.Stdout, shell.Stderr = m.dir, log, log
	shell.Env = []string{"PATH=" + filepath.Dir(harness.Program("clusterctl")) + ":" + os.Getenv("PATH")}
	input, err := shell.StdinPipe()
	harness.Must(t, err)
	harness.Must(t, shell.Start())
	m.pid, m.input = strconv.Itoa(shell.Process.Pid), input
	go func() {
		_ = shell.Wait() // run notices an early end
		close(m.exited)
	}()
	t.Cleanup(func() {
		_ = input.Close()
		<-m.exited
		if t.Failed() {
			t.Logf("a machine has printed:\n%s", m.output())
		}
	})
	m.run(`trap 'kill -KILL $(jobs -p) 2>/dev/null || true; wait' EXIT`)
	return m
}

func (m *machine) output() string {
	output, err := os.ReadFile(m.log)
	harness.Must(m.t, err)
	return string(output)
}

// run types commands, which must all succeed, and returns what the machine has printed meanwhile.
func (m *machine) run(commands string) (output string) {
	m.t.Helper()
	const end = "-- done --\n"
	before := len(m.output())
	_, err := fmt.Fprintf(m.input, "{\n%s\n} </dev/null; echo %s", commands, end)
	harness.Must(m.t, err)
	harness.Await(m.t, "this has run: "+commands, func() (done bool) {
		select {
		case <-m.exited:
			m.t.Fatalf("this has failed:\n%s", commands)
		default:
		}
		output, _, done = strings.Cut(m.output()[before:], end)
		return done
	})
	return output
}

// ask sends lines to an address, and returns all that comes back until the server closes the connection.
func (m *machine) ask(addr string, lines ...string) string {
	m.t.Helper()
	return m.run(fmt.Sprintf(`{ printf '%%s\r\n' '%s' >&3; timeout %v cat <&3; } 3<>/dev/tcp/%s`,
		strings.Join(lines, "' '"), harness.Patience.Seconds(), strings.Replace(addr, ":", "/", 1)))
}

// newMachines returns machines from 10.0.0.1 on, whose bridge is in a namespace of its own too.
func newMachines(t *testing.T, count int) (all []*machine) {
	probe := "hash bash nsenter openssl timeout && ip link add type bridge && ip link add type veth"
	if out, err := exec.Command("unshare", "-rn", "bash", "-c", probe).CombinedOutput(); err != nil {
		t.Skipf("this needs user namespaces, iproute2 and openssl: %v: %s", err, out)
	}
	bridge := newMachine(t, "unshare", "-rn")
	bridge.run("ip link add name lan up type bridge")
	for i := 1; i <= count; i++ {
		m := newMachine(t, "nsenter", "--target", bridge.pid, "--user", "--preserve-credentials", "unshare", "--net")
		bridge.run(fmt.Sprintf("ip link add name host%d master lan up type veth peer name eth0 netns %s", i, m.pid))
		m.run(fmt.Sprintf("ip link set lo up; ip link set eth0 up; ip address add 10.0.0.%d/24 dev eth0", i))
		all = append(all, m)
	}
	return all
}

// shellBlocks returns the examples in one section of a page of the manual.
func shellBlocks(t *testing.T, page, heading string) (blocks []string) {
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
	harness.Must(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestTheManualInstallsOnSeveralMachines(t *testing.T) {
	t.Parallel()
	blocks := shellBlocks(t, "install.md", "On several machines")
	if len(blocks) != 2 {
		t.Fatalf("want a block for each machine and one for the cluster, got %q", blocks)
	}
	machines := newMachines(t, 4)
	first, client := machines[0], machines[3]
	once, each, _ := strings.Cut(blocks[0], "\n")
	first.run(once)
	for _, m := range machines[1:] {
		m.run(fmt.Sprintf("cp '%s/secret' .", first.dir))
	}
	password := strings.TrimSpace(client.run(regexp.MustCompile("export SLOTKV_REQUIREPASS=.*").FindString(each) +
		"\necho $SLOTKV_REQUIREPASS; unset SLOTKV_REQUIREPASS"))
	for i, m := range machines[:3] {
		m.run(strings.ReplaceAll(each, "--bind 10.0.0.1", fmt.Sprint("--bind 10.0.0.", i+1)))
	}
	says(t, client.run(blocks[1]), "every replica is in sync")

	says(t, client.ask("10.0.0.1:6379", "SET k v", "QUIT"), "-NOAUTH")
	write := []string{"AUTH " + password, "SET k v", "GET k", "QUIT"}
	replies := client.ask("10.0.0.1:6379", write...)
	if moved := regexp.MustCompile(`-MOVED \d+ (\S+)`).FindStringSubmatch(replies); moved != nil {
		replies = client.ask(moved[1], write...)
	}
	says(t, replies, "+OK\r\n+OK\r\n$1\r\nv\r\n")

	says(t, client.ask("10.0.0.2:26379", "PING", "QUIT"), "+PONG")

	const get = "GET /targets HTTP/1.0"
	says(t, client.ask("10.0.0.1:9122", get, ""), "401 Unauthorized")
	login := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("default:"+password))
	harness.Await(t, "all nine processes are targets", func() bool {
		return strings.Count(client.ask("10.0.0.1:9122", get, login, ""), `"instance":"10.0.0.`) == 9
	})
}
