package cluster_test

import (
	"context"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAReplicaRunsScriptsAndPublishesForAReadOnlyClient(t *testing.T) {
	t.Parallel()
	_, primary, replica := pair(t)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	moved := "MOVED 7629 " + primary.Addr()
	primary.Expect("SET k v", "OK")
	replica.Expect("CONFIG GET cluster-enabled", "[cluster-enabled yes]")
	var subscriptions []*redis.PubSub
	for _, node := range []*harness.Process{primary, replica} {
		subscription := node.Client.SSubscribe(ctx, "k")
		defer subscription.Close()
		_, err := subscription.Receive(ctx)
		harness.Must(t, err)
		subscriptions = append(subscriptions, subscription)
	}

	conn := replica.Client.Conn()
	defer conn.Close()
	const read = "EVAL return(redis.call('GET',KEYS[1])) 1 k"
	for _, step := range [][2]string{
		{read, moved}, {"SPUBLISH k lost", moved},
		{"READONLY", "OK"},
		{read, "v"},
		{"EVAL return(redis.call('SET',KEYS[1],'w')) 1 k", "ERR Script attempted to access a non local key"},
		{"EVAL #!lua\nreturn(1) 1 k", moved},
		{"SPUBLISH k first", "1"},
		{"EVAL return(redis.call('SPUBLISH',KEYS[1],'second')) 1 k", "1"},
		{"EVAL return(redis.call('FLUSHALL')) 1 k", "READONLY"}, // last, since go-redis then gives the connection up
	} {
		var args []any
		for word := range strings.SplitSeq(step[0], " ") {
			args = append(args, word)
		}
		cmd := conn.Do(ctx, args...)
		if _, got, _ := strings.Cut(cmd.String(), ": "); !strings.HasPrefix(got, step[1]) {
			t.Fatalf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
	hear := func(texts ...string) {
		for _, subscription := range subscriptions {
			for _, text := range texts {
				if message, err := subscription.ReceiveMessage(ctx); err != nil || message.Payload != text {
					t.Fatalf("got %v, %v; want %s", message, err, text)
				}
			}
		}
	}
	hear("first", "second")
	for _, text := range []string{"third", "fourth"} { // None comes twice.
		primary.Expect("SPUBLISH k "+text, "1")
		hear(text)
	}
	replica.CatchUp(primary)
}
