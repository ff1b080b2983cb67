package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/test/harness"
	"github.com/slotkv/slotkv/test/resptest"
)

// A conversation is a file in testdata/conversations, for what only a whole node does. Its lines are:
//
//	# a comment
//	a> GET k       a command of the client a, in which $b is the id of the client b
//	a: "v"         the next thing that a gets, or (closed)
//
// What follows each colon was recorded from Valkey, for one file with:
//
//	go test -tags valkey ./test/node -run TestValkeyConversations/acl -record
func TestConversations(t *testing.T) { converseAll(t, harness.Node, false) }

func converseAll(t *testing.T, start func(testing.TB, ...string) *harness.Process, record bool) {
	paths, err := filepath.Glob("testdata/conversations/*.txt")
	harness.Must(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			content, err := os.ReadFile(path)
			harness.Must(t, err)
			want := strings.Split(string(content), "\n")
			got := converse(t, start(t), want)
			if record {
				harness.Must(t, os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o644))
				return
			}
			for i := range want {
				if got[i] != want[i] {
					t.Errorf("%s:%d:\ngot  %s\nwant %s", path, i+1, got[i], want[i])
				}
			}
		})
	}
}

// converse returns the lines with the replies that a server gives.
func converse(t *testing.T, server *harness.Process, lines []string) (got []string) {
	clients, ids := map[string]*wire{}, map[string]string{}
	for _, line := range lines {
		switch head, command, _ := strings.Cut(line, " "); {
		case strings.HasSuffix(head, ">"):
			name := strings.TrimSuffix(head, ">")
			if clients[name] == nil {
				clients[name] = dial(t, server)
				ids[name] = clients[name].do("CLIENT ID").Text
			}
			clients[name].request(os.Expand(command, func(name string) string { return ids[name] }))
		case strings.HasSuffix(head, ":"):
			line = head + " (closed)"
			if reply, err := resptest.Read(clients[strings.TrimSuffix(head, ":")].in); err == nil {
				line = head + " " + reply.String()
			} else if os.IsTimeout(err) {
				t.Fatalf("nothing comes for %s after %q", head, got[max(len(got)-4, 0):])
			}
		}
		got = append(got, line)
	}
	return got
}

// request sends a command that is quoted as for valkey-cli.
func (w *wire) request(command string) *wire {
	w.t.Helper()
	args, _ := resp.SplitWords([]byte(command), nil)
	var frame resp.Writer
	frame.Bulks(args...)
	return w.send(string(frame.Buf))
}

func (w *wire) next() resptest.Reply {
	w.t.Helper()
	reply, err := resptest.Read(w.in)
	harness.Must(w.t, err)
	return reply
}

func (w *wire) do(format string, args ...any) resptest.Reply {
	w.t.Helper()
	return w.request(fmt.Sprintf(format, args...)).next()
}

// want sends a command, unless that is empty, and checks the next replies.
func (w *wire) want(command string, replies ...string) *wire {
	w.t.Helper()
	if command != "" {
		w.request(command)
	}
	for _, want := range replies {
		if got := w.next().String(); got != want {
			w.t.Fatalf("%s: got %.300s, want %.300s", command, got, want)
		}
	}
	return w
}
