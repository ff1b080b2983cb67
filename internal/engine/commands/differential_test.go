//go:build valkey

package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/test/resptest"
)

func TestValkeyDifferential(t *testing.T) {
	server := resptest.StartValkey(t, "--rdbcompression", "no")
	o := oracle{t: t, dir: server.Dir, client: server.Dial(t), listener: server.Dial(t)}
	o.listener.Do(listen...)
	r := newRun(t, true)
	for done := 0; done < *commandCount; {
		r.Wait(time.Since(r.Primary.Now()))
		round := r.round()
		o.compareReplies(round)
		o.compareEvents(round)
		if diff := r.Check().Diff(o.data(), clockSlack); diff != "" {
			t.Fatalf("seed %d, after %d commands: %s", *seed, done+len(round), diff)
		}
		done += len(round)
	}
}

// Redis 8.0 has the deadlines of fields, and none of the other commands that came after 7.2. It words its errors and
// names its events otherwise, and Valkey is followed there. So it gets only sound commands, and its events do not count.
func TestValkeyDifferentialRepeatedOnRedis(t *testing.T) {
	server := resptest.StartRedis(t, "--rdbcompression", "no")
	o := oracle{t: t, dir: server.Dir, client: server.Dial(t)}
	r := newRun(t, true)
	r.g.forRedis = true
	r.all = []family{{name: "fields", generate: generateFieldDeadlines}}
	for done := 0; done < *commandCount/5; {
		r.Wait(time.Since(r.Primary.Now()))
		round := r.round()
		o.compareReplies(round)
		if diff := r.Check().Diff(o.data(), clockSlack); diff != "" {
			t.Fatalf("seed %d, after %d commands: %s", *seed, done+len(round), diff)
		}
		done += len(round)
	}
}

// An oracle repeats on a real server what the engine has done.
type oracle struct {
	t                *testing.T
	dir              string
	client, listener *resptest.Conn
	conversation
}

func (o *oracle) compareReplies(round []exchange) {
	var commands [][]string
	for _, x := range round {
		commands = append(commands, x.args)
	}
	o.client.Send(commands...)
	for i, x := range round {
		want, err := o.client.Receive()
		if err != nil {
			o.fail(round[:i+1], "reply", x.reply, err)
		}
		if queued := o.answered(x.args, want); len(queued) == len(x.reply.Items) {
			for k, args := range queued {
				excuse(args, &x.reply.Items[k], &want.Items[k])
			}
		}
		excuse(x.args, &x.reply, &want)
		if !equal(x.reply, want) {
			o.fail(round[:i+1], "reply", x.reply, want)
		}
	}
}

func equal(a, b resptest.Reply) bool {
	return a.Kind == b.Kind && a.Null == b.Null && a.Text == b.Text && slices.EqualFunc(a.Items, b.Items, equal)
}

// compareEvents cannot tell where one command's events end in Valkey, so a missing one is blamed on a later command.
func (o *oracle) compareEvents(round []exchange) {
	var want []resptest.Reply
	for o.listener.Send([]string{"PING"}); ; {
		event, err := o.listener.Receive()
		if err != nil {
			o.t.Fatal(err)
		}
		if event.Items[0].Text == "pong" {
			break
		}
		want = append(want, event)
	}
	for i, x := range round {
		n := min(len(x.events), len(want))
		if !slices.EqualFunc(x.events, want[:n], equal) || i == len(round)-1 && n < len(want) {
			o.fail(round[:i+1], "events", x.events, want[:min(n+1, len(want))])
		}
		want = want[n:]
	}
}

func (o *oracle) data() enginetest.Data {
	o.client.Do("SAVE")
	file, err := os.ReadFile(filepath.Join(o.dir, "dump.rdb"))
	if err != nil {
		o.t.Fatal(err)
	}
	return enginetest.ReadData(o.t, file)
}

// fail reports a difference in the last of some exchanges.
func (o *oracle) fail(upTo []exchange, what string, got, want any) {
	const context = 30
	var story strings.Builder
	for _, x := range upTo[max(0, len(upTo)-context):] {
		fmt.Fprintf(&story, "> %.80q\n%.200s\n", x.args, x.reply)
	}
	o.t.Fatalf("seed %d: after\n%s\nthe engine's %s: %.2000s\nthe server's %s: %.2000s", *seed, &story, what, fmt.Sprint(got), what, fmt.Sprint(want))
}
