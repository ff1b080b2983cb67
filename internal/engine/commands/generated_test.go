package commands_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/test/resptest"
)

var (
	seed         = flag.Uint64("seed", 1, "of the generated commands")
	commandCount = flag.Int("commands", 50_000, "how many commands to generate")
	onlyFamilies = flag.String("family", "", "generate only these families, with commas between")
)

// A round has its own protocol, limits and mix of families. The data is checked after each.
const roundSize = 1000

// An exchange is a command and what the engine made of it.
type exchange struct {
	args   []string
	reply  resptest.Reply
	events []resptest.Reply
}

// A run gives generated commands to a rig.
type run struct {
	*enginetest.Rig
	t   *testing.T
	g   generator
	all []family
}

var listen = []string{"PSUBSCRIBE", "__keyspace@*"}

func newRun(t *testing.T, compared bool) *run {
	r := &run{t: t, Rig: enginetest.NewRig(t), g: generator{Rand: rand.New(rand.NewPCG(*seed, 0)), compared: compared}}
	all := families()
	all = append(all, family{name: "restore", generate: newRestoreGenerator(t, all).generate, own: true})
	r.all = slices.DeleteFunc(all, func(f family) bool {
		return f.own && compared || *onlyFamilies != "" && !slices.Contains(strings.Split(*onlyFamilies, ","), f.name)
	})
	if len(r.all) == 0 {
		t.Fatalf("there is no family %q", *onlyFamilies)
	}
	r.Client("listener").Do(listen...)
	return r
}

// plan returns the commands of a round.
func (r *run) plan() [][]string {
	g := &r.g
	g.commands, g.families, g.spread = nil, nil, g.pick(4, 12, 40, 400).(int)
	for range g.pick(1, 3, 20).(int) {
		g.families = append(g.families, r.all[g.IntN(len(r.all))])
	}
	g.addIntact("HELLO", g.pick(2, 3))
	g.addIntact("CONFIG", "SET", "notify-keyspace-events", g.pick("", "KA", "KAn"))
	g.addIntact("CONFIG", "SET", "list-max-listpack-size", g.pick(1, 4, 128, -1, -2))
	g.addIntact("CONFIG", "SET", "set-max-intset-entries", g.pick(0, 4, 16, 512))
	for _, kind := range []string{"hash", "set", "zset"} {
		g.addIntact("CONFIG", "SET", kind+"-max-listpack-entries", g.pick(0, 4, 16, 128, 128))
		g.addIntact("CONFIG", "SET", kind+"-max-listpack-value", g.pick(16, 64, 64, 10000))
	}
	if !g.compared {
		g.addIntact("CONFIG", "SET", "filter-max-size", g.pick(1<<10, 4<<20))
	}
	for len(g.commands) < roundSize {
		g.anyCommand()
	}
	return g.commands
}

// round runs a round on the rig, with the snapshots beginning somewhere in it.
func (r *run) round() (done []exchange) {
	commands := r.plan()
	snapshotAt := r.g.IntN(len(commands))
	for i, args := range commands {
		if i == snapshotAt {
			r.BeginSnapshots()
		}
		if !r.g.compared && r.g.oneIn(50) {
			r.Wait(time.Duration(r.g.IntN(500)) * time.Millisecond)
		}
		done = r.do(done, args)
	}
	return done
}

// do runs a command. One that blocks is run again in a transaction, where it cannot.
func (r *run) do(done []exchange, args []string) []exchange {
	defer func() {
		if fault := recover(); fault != nil {
			r.t.Errorf("%.100q panics", args)
			panic(fault)
		}
	}()
	c := r.Client("")
	r.Send("", args...)
	if r.Primary.Unblock(c.Session, nil) {
		c.Replies()
		return r.do(r.do(r.do(done, []string{"MULTI"}), args), []string{"EXEC"})
	}
	replies := c.Replies()
	if len(replies) != 1 {
		r.t.Fatalf("%.100q got the replies %v", args, replies)
	}
	return append(done, exchange{args, replies[0], r.Client("listener").Replies()})
}

// Unlike the differential test, this one has keys that expire, random changes, and commands that Valkey lacks.
func TestGenerated(t *testing.T) {
	r := newRun(t, false)
	for done := 0; done < *commandCount; r.Check() {
		done += len(r.round())
	}
}
