package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
	"github.com/slotkv/slotkv/test/resptest"
)

const (
	password  = "correct-horse"
	noAuth    = "(error) NOAUTH Authentication required."
	wrongPass = "(error) WRONGPASS invalid username-password pair or user is disabled."
)

// guarded starts a node whose default user needs the password, and returns a connection that has given it.
func guarded(t *testing.T, options ...string) (*harness.Process, *wire) {
	t.Helper()
	node := harness.NewProcess(t, append([]string{harness.Program("slotkv-node")}, append(options, "--bind", "127.0.0.1", "--save", "")...)...)
	node.Start()
	harness.Await(t, "the node is ready", func() bool { return strings.Contains(node.Log(), "msg=ready") })
	return node, dial(t, node).want("AUTH "+password, "OK")
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// described returns each command and subcommand of COMMAND.
func described(w *wire) map[string]resptest.Reply {
	all := map[string]resptest.Reply{}
	for _, command := range w.do("COMMAND").Items {
		for _, c := range append(command.Items[9].Items, command) {
			all[c.Items[0].Text] = c
		}
	}
	return all
}

func TestEveryCommandIsRefusedWithoutCredentials(t *testing.T) {
	node, admin := guarded(t, "--requirepass", password)
	admin.want("ACL SETUSER nobody on >pw ~* &*", "OK")
	stranger, nobody, refused := dial(t, node), dial(t, node).want("AUTH nobody pw", "OK"), 0
	for name, command := range described(admin) {
		arity, _ := strconv.Atoi(command.Items[1].Text)
		words := strings.Split(name, "|")
		isContainer := len(command.Items[9].Items) > 0 && arity != -1
		if isContainer || slices.Contains([]string{"auth", "hello", "quit", "reset", "slotkv.prove"}, name) {
			continue
		}
		request := strings.Join(append(words, slices.Repeat([]string{"1"}, max(arity, -arity)-len(words))...), " ")
		for w, code := range map[*wire]string{stranger: "NOAUTH ", nobody: "NOPERM "} {
			if reply := w.do("%s", request); reply.Kind != '-' || !strings.Contains(reply.Text, code) {
				t.Errorf("%s: got %s, want %s", request, reply, code)
			}
		}
		refused++
	}
	if refused < 250 {
		t.Errorf("only %d commands were tried", refused)
	}
	contains(t, stranger.do("HELLO 3").Text, "NOAUTH HELLO must be called")
	stranger.want("AUTH wrong", wrongPass).want("RESET", "RESET").want("DBSIZE", noAuth)
	contains(t, stranger.do("HELLO 3 AUTH default %s SETNAME in", password).String(), `"proto", (integer) 3`)
	stranger.want("CLIENT GETNAME", `"in"`).want("DBSIZE", "(integer) 0")
}

func TestRequestsAreTinyBeforeAuth(t *testing.T) {
	node, _ := guarded(t, "--requirepass", password)
	const limit = 16 << 10
	dial(t, node).want("DEL"+strings.Repeat(" k", 9), noAuth).want("GET "+strings.Repeat("k", limit), noAuth)
	for frame, want := range map[string]string{
		"*11\r\n":                             "multibulk",
		fmt.Sprintf("*1\r\n$%d\r\n", limit+1): "bulk",
	} {
		if got := dial(t, node).send(frame).rest(); got != "-ERR Protocol error: unauthenticated "+want+" length\r\n" {
			t.Errorf("%q: got %q", frame, got)
		}
	}
	// The limits end with AUTH, even within one packet.
	dial(t, node).send(fmt.Sprintf("AUTH %s\r\n*2\r\n$6\r\nEXISTS\r\n$%d\r\n%s\r\n", password, limit+1, strings.Repeat("k", limit+1))).expect("+OK\r\n:0\r\n")
}

func TestAStrangerThatNeverReadsIsClosed(t *testing.T) {
	node, admin := guarded(t, "--requirepass", password)
	w, pings := dial(t, node), []byte(strings.Repeat("PING\r\n", 10_000))
	for err := error(nil); err == nil; {
		_, err = w.Write(pings)
	}
	contains(t, admin.do("INFO stats").Text, "client_output_buffer_limit_disconnections:1\r")
}

func TestSecretsComeFromFilesAndTheEnvironmentAndStaySecret(t *testing.T) {
	primary, admin := guarded(t, "--requirepass-file", writeFile(t, filepath.Join(t.TempDir(), "password"), password+"\r\n"), "--slowlog-log-slower-than", "0")
	monitor := dial(t, primary).want("AUTH "+password, "OK").want("MONITOR", "OK")
	t.Setenv("SLOTKV_REQUIREPASS", password)
	t.Setenv("SLOTKV_MASTERAUTH", "wrong-"+password)
	replica, reader := guarded(t, replicaOf(primary)...)
	harness.Await(t, "the replica is refused", func() bool { return strings.Contains(replica.Log(), "refuses masteruser and masterauth") })
	admin.want("ACL SETUSER copier on >"+password+"2 +psync +replconf", "OK").want("SET k v", "OK")
	reader.want("CONFIG SET masteruser copier masterauth "+password+"2", "OK")
	harness.Await(t, "the replica follows", func() bool { return reader.do("GET k").Text == "v" })

	seen := primary.Log() + replica.Log()
	for _, command := range []string{
		"AUTH %s", "AUTH default %s", "HELLO 2 AUTH default %s", "HELLO 2 SETNAME x AUTH default %s", "HELLO 2 AUHT default %s", "AUTH no-%s",
		"CONFIG SET hz 10 RequirePass %s", "CONFIG SET primaryauth %s hz x", "CONFIG SET masterauth " + strings.Repeat("x", 20_000) + "%s",
	} {
		seen += admin.do(command, password).String()
	}
	for _, command := range []string{"INFO everything", "SLOWLOG GET -1", "ACL LOG", "ACL LIST", "CLIENT LIST"} {
		seen += admin.do("%s", command).String() + reader.do("%s", command).String()
	}
	for admin.do("ECHO last"); !strings.HasSuffix(seen, `"last"`); {
		seen += monitor.next().Text
	}
	contains(t, seen, `"AUTH" "(redacted)" "(redacted)"`, `["CONFIG", "SET", "hz", "10", "RequirePass", "(redacted)"]`, "user=copier")
	if at := strings.Index(seen, password); at >= 0 {
		t.Errorf("the password shows after %q", seen[max(at-200, 0):at])
	}
}

func TestUsersFromTheConfiguration(t *testing.T) {
	conf := writeFile(t, filepath.Join(t.TempDir(), "redis.conf"), "user default on >"+password+" +@all\nuser reader on \">two words\" (~a* +get) -debug -failover\n")
	node, admin := guarded(t, conf, "--user", "other on nopass +ping")
	admin.want("ACL USERS", `["default", "other", "reader"]`)
	contains(t, admin.do("ACL SAVE").Text, "not configured to use an ACL file")
	dial(t, node).want("GET a", noAuth).want(`AUTH reader "two words"`, "OK").want("GET a", "(nil)").want("GET b", "(error) NOPERM No permissions to access a key")

	bad := harness.NewProcess(t, harness.Program("slotkv-node"), writeFile(t, conf, "\nuser u on "+password+"\n"))
	if bad.Start().Exit() == 0 || bad.Log() != "slotkv-node: cannot load the users: "+conf+":2: user: rule 2: Syntax error\n" {
		t.Errorf("got %q", bad.Log())
	}
}

func TestTheACLFile(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "users.acl"), "user a on >pw ~* +@all\nuser b on >pw ~* +@all\n")
	node, admin := guarded(t, "--aclfile", path, "--requirepass", password)
	a, b := dial(t, node).want("AUTH a pw", "OK"), dial(t, node).want("AUTH b pw", "OK")

	writeFile(t, path, "user a on >pw +ping\nuser c +nosuch\n")
	admin.want("ACL LOAD", "(error) ERR "+path+`:2: rule 1, "+nosuch": Unknown command or category name in ACL. The users have not been changed.`)
	a.want("GET k", "(nil)")

	writeFile(t, path, "user a on >pw +ping\n")
	admin.want("ACL LOAD", "OK")
	a.want("GET k", "(error) NOPERM User a has no permissions to run the 'get' command")
	b.rest()
	dial(t, node).want("PING", noAuth)

	saved := admin.want("ACL SETUSER c on >pw %R~x (+get &y)", "OK").want("ACL SAVE", "OK").do("ACL LIST").String()
	_, restarted := guarded(t, "--aclfile", path)
	restarted.want("ACL LIST", saved)
}

func TestTheACLLog(t *testing.T) {
	node := harness.Node(t, "--acllog-max-len", "3", "--user", "u on >pw ~a +@all -del")
	admin, u := dial(t, node), dial(t, node).want("AUTH u pw", "OK").want("CLIENT SETNAME culprit", "OK")
	for _, command := range []string{"DEL a", "GET b", "PUBLISH c x", "AUTH other pw", "GET b", "MULTI", "GET b"} {
		u.do("%s", command)
	}
	var got []string
	for _, entry := range admin.do("ACL LOG").Items {
		got = append(got, fmt.Sprint(entry.Items[1], entry.Items[3], entry.Items[5], entry.Items[7], entry.Items[9]))
		contains(t, entry.Items[13].Text, " name=culprit ", " user=u ")
	}
	if want := []string{
		`(integer) 1 "key" "multi" "b" "u"`, `(integer) 2 "key" "toplevel" "b" "u"`, `(integer) 1 "auth" "toplevel" "AUTH" "other"`,
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	contains(t, node.Do("INFO stats"), "denied_auth:1\r", "denied_cmd:1\r", "denied_key:3\r", "denied_channel:1\r")
	u.want("DISCARD", "OK").do(`EVAL "redis.call('DEL', 'a')" 0`)
	contains(t, admin.do("ACL LOG 1").String(), `"reason", "command", "context", "lua", "object", "del"`)
	admin.want("ACL LOG RESET", "OK").want("ACL LOG", "[]")
	admin.want("ACL GETUSER u", `["flags", ["on"], "passwords", ["30c952fab122c3f9759f02a6d95c3758b246b4fee239957b2d4fee46e26170c4"], `+
		`"commands", "+@all -del", "keys", "~a", "channels", "", "databases", "alldbs", "selectors", []]`)
}

func TestDeniedDatabasesAreLoggedAndCounted(t *testing.T) {
	node := harness.Node(t)
	admin, u := dial(t, node), dial(t, node)
	admin.want("ACL SETUSER u on nopass ~* +@all db=1", "OK")
	u.want("AUTH u x", "OK").do("GET a")
	contains(t, admin.do("ACL LOG 1").String(), `"reason", "database", "context", "toplevel", "object", "get"`)
	u.want("SELECT 1", "OK")
	contains(t, u.do(`EVAL "redis.call('MOVE', 'a', 3)" 0`).String(), "ACL failure in script: No permissions to access database")
	contains(t, admin.do("ACL LOG 1").String(), `"reason", "database", "context", "lua", "object", "3"`)
	contains(t, node.Do("INFO stats"), "denied_db:2\r")
}
