//go:build valkey

package node_test

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
	"github.com/slotkv/slotkv/test/resptest"
)

var (
	record   = flag.Bool("record", false, "write Valkey's replies into the conversations")
	aclUsers = flag.Int("acl-users", 100, "how many random users to compare with Valkey")
)

func TestValkeyConversations(t *testing.T) { converseAll(t, harness.Valkey, *record) }

// permissionsOf returns what ACL rules go by: a command's categories, and what it does with its keys.
func permissionsOf(command resptest.Reply) string {
	var uses []string
	for _, spec := range command.Items[8].Items {
		flags := spec.Items[slices.IndexFunc(spec.Items, func(r resptest.Reply) bool { return r.Text == "flags" })+1]
		uses = append(uses, strings.ReplaceAll(flags.String(), ", variable_flags", ""))
	}
	return fmt.Sprint(command.Items[6], slices.Compact(uses))
}

func TestValkeyHasTheSameCategoriesAndKeyUses(t *testing.T) {
	differs := map[string]bool{
		"lolwut": true,                  // reads nothing here, so that any node answers it
		"sort":   true, "sort_ro": true, // their patterns have no specification here
		"migrate": true, // one specification covers its key and its KEYS
	}
	theirs := described(dial(t, harness.Valkey(t)))
	for name, ours := range described(dial(t, harness.Node(t))) {
		if known, ok := theirs[name]; ok && !differs[name] && permissionsOf(ours) != permissionsOf(known) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, permissionsOf(ours), permissionsOf(known))
		}
	}
}

func TestValkeyJudgesRandomUsersAlike(t *testing.T) {
	rules := strings.Fields(`on off nopass >a >b <a resetpass reset clearselectors ( ( ) ) ) (~a (+@all +get) &c) (+@write (+@read ~b*)
		~a ~a* ~[ab] %R~a %W~a %R~b* %W~b* %RW~c %R~* ~* allkeys resetkeys &a &a* &? &* allchannels resetchannels
		+@all +@all +@all -@all +@read -@read +@write -@write +@fast -@slow +@slow +@pubsub -@dangerous +@admin +@connection -@keyspace +@list
		+get -get +set -set +select|1 +select|2 -select +config -config +config|get -config|set +client|id -client|list +object +sort +nosuch`)
	requests := strings.Split("GET a,GET b1,SET a v,SET b v GET,STRLEN c,MGET a b c,MSET a 1 b 2,DEL a b,INCR b,LPUSH a x,LMOVE a b LEFT LEFT,"+
		"BLPOP b a 0,LMPOP 2 a c LEFT,RENAME a b,COPY a b,SORT a STORE b,ZUNIONSTORE a 2 b c,BITOP AND a b c,BITFIELD a GET u8 0,OBJECT FREQ a,"+
		"WATCH b,SELECT 1,SELECT 3,CONFIG GET a,CONFIG SET a b,CLIENT ID,CLIENT LIST,PING,AUTH x,INFO,KEYS *,FLUSHALL,MULTI,"+
		"PUBLISH a x,SPUBLISH bb x,SUBSCRIBE a c,PSUBSCRIBE a*,PSUBSCRIBE a,UNSUBSCRIBE bb", ",")
	ours, theirs, random := dial(t, harness.Node(t)), dial(t, harness.Valkey(t)), rand.New(rand.NewPCG(1, 2))
	var history []string
	same := func(command string) {
		t.Helper()
		if got, want := ours.do("%s", command).String(), theirs.do("%s", command).String(); got != want {
			t.Fatalf("after %q, %s:\ngot  %s\nwant %s", history, command, got, want)
		}
	}
	for range *aclUsers {
		history = nil
		for range 8 {
			command := "ACL SETUSER u"
			for range random.IntN(5) {
				command += " " + rules[random.IntN(len(rules))]
			}
			same(command)
			history = append(history, command)
		}
		same("ACL LIST")
		for _, request := range requests {
			same("ACL DRYRUN u " + request)
		}
		same("ACL DELUSER u")
	}
}

// tool runs one of Valkey's programs against a node, and returns what it prints.
func tool(t *testing.T, node *harness.Process, input, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(node.Port)}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

func TestValkeyCLI(t *testing.T) {
	node := harness.Node(t)
	cli := func(args ...string) string { return tool(t, node, "", "valkey-cli", args...) }
	var commands strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&commands, "SET k%d v\r\nRPUSH list %d\r\n", i, i)
	}
	contains(t, tool(t, node, commands.String(), "valkey-cli", "--pipe"), "errors: 0, replies: 4000")
	if keys := strings.Fields(cli("--scan", "--pattern", "k1*")); len(keys) != 1111 {
		t.Errorf("--scan found %d keys", len(keys))
	}
	contains(t, cli("--bigkeys"), "Sampled 2001 keys", `Biggest   list found '"list"' has 2000 items`)
	contains(t, cli("--memkeys"), "Sampled 2001 keys", `Biggest   list found '"list"' has `)

	loader := harness.NewProcess(t, "valkey-server", "--bind", "127.0.0.1", "--save", "")
	contains(t, cli("--rdb", filepath.Join(loader.Dir, "dump.rdb")), "Transfer finished with success")
	harness.Same(t, harness.Contents(t, loader.Start().Ready()), harness.Contents(t, node))
	contains(t, cli("--functions-rdb", filepath.Join(t.TempDir(), "functions.rdb")), "Transfer finished with success")
	node.AwaitInfo("connected_slaves", "0")
}

func TestValkeyCLIStat(t *testing.T) {
	node := harness.Node(t)
	node.Expect("MSET a 1 b 2 c 3", "OK")
	cmd := exec.CommandContext(t.Context(), "valkey-cli", "-h", "127.0.0.1", "-p", strconv.Itoa(node.Port), "--stat", "-i", "0.001")
	out, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	lines := bufio.NewScanner(out)
	for range 3 { // two are headings
		lines.Scan()
	}
	if !regexp.MustCompile(`^3 +[\d.]+[BKM] +\d+ +0 +\d+ \(\+0\) +\d+ `).MatchString(lines.Text()) {
		t.Errorf("got %q", lines.Text())
	}
}

func TestValkeyBenchmark(t *testing.T) {
	node := harness.Node(t)
	out := tool(t, node, "", "valkey-benchmark", "-n", "100", "-c", "2", "-q")
	contains(t, out, "GET: ", "LRANGE_600", "MSET")
	if strings.Contains(out, "WARNING") || strings.Contains(out, "rror") {
		t.Error(out)
	}
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 3})
	contains(t, tool(t, c.Nodes[0], "", "valkey-benchmark", "--cluster", "-t", "set,get,mset", "-n", "600", "-c", "6", "-q"), "Cluster has 3 primary nodes", "GET: ")
	for _, node := range c.Nodes {
		contains(t, node.Do("INFO commandstats"), "cmdstat_get:calls=")
		node.Expect("INFO errorstats", "# Errorstats\r\n")
	}
}
