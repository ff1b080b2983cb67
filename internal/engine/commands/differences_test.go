package commands_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slotkv/slotkv/test/resptest"
)

// These are all the ways in which a reply may differ from Valkey's. Transcripts allow only the first.
var (
	// The order of the items means nothing, or that of the pairs.
	unordered      = strings.Fields("keys smembers sinter sunion sdiff spop srandmember hkeys hvals hrandfield zrandmember scan sscan pubsub|channels pubsub|shardchannels")
	unorderedPairs = strings.Fields("hgetall hscan zscan")
	// The items are picked at random, so only their number must agree.
	picked = strings.Fields("randomkey spop srandmember hrandfield zrandmember")
	// A cursor means something else to each server, so only scans that start and end in one call must agree.
	cursorAt = map[string]int{"scan": 1, "hscan": 2, "sscan": 2, "zscan": 2}
	// The two clocks may be clockSlack apart. The reply counts in this unit.
	clocked = map[string]time.Duration{"ttl": time.Second, "expiretime": time.Second, "pttl": time.Millisecond, "pexpiretime": time.Millisecond,
		"httl": time.Second, "hexpiretime": time.Second, "hpttl": time.Millisecond, "hpexpiretime": time.Millisecond}
	// A score of -0 is stored as 0. Valkey does that only in a small sorted set, so its replicas can disagree.
	// The pattern is for a command with its arguments, since a script may return scores too.
	scored = regexp.MustCompile(`^(?i:b?z|eval.*redis\.call\('z)`)
)

const clockSlack = time.Minute

func commandName(args []string) string {
	name := strings.ToLower(args[0])
	if name == "pubsub" && len(args) > 1 {
		return name + "|" + strings.ToLower(args[1])
	}
	return name
}

// putInOrder sorts a reply whose order means nothing.
func putInOrder(args []string, reply *resptest.Reply) {
	name, items, width := commandName(args), reply.Items, 1
	if cursorAt[name] > 0 && len(items) == 2 {
		items = items[1].Items
	}
	switch last := strings.ToLower(args[len(args)-1]); {
	case name == "hello" && reply.Kind != '-': // which describes the host
		*reply = resptest.Reply{Kind: '+', Text: "OK"}
		return
	case slices.Contains(unorderedPairs, name):
		if len(args) < 4 || last != "novalues" && last != "noscores" {
			width = 2
		}
	case !slices.Contains(unordered, name) || len(items) == 0:
		return
	case (last == "withvalues" || last == "withscores") && items[0].Items == nil:
		width = 2
	}
	groups := slices.Collect(slices.Chunk(slices.Clone(items), width))
	slices.SortStableFunc(groups, func(a, b []resptest.Reply) int {
		if a[0].Items != nil {
			return strings.Compare(a[0].String(), b[0].String())
		}
		return strings.Compare(a[0].Text, b[0].Text)
	})
	copy(items, slices.Concat(groups...))
}

// excuse makes got and want equal where they are allowed to differ.
func excuse(args []string, got, want *resptest.Reply) {
	putInOrder(args, got)
	putInOrder(args, want)
	if scored.MatchString(strings.Join(args[:min(2, len(args))], " ")) {
		unsignZeros(got)
		unsignZeros(want)
	}
	switch name := commandName(args); {
	case got.Kind != want.Kind || got.Kind == '-':
	case slices.Contains(picked, name):
		blank(got)
		blank(want)
	case cursorAt[name] > 0 && len(got.Items) == 2 && len(want.Items) == 2:
		if args[cursorAt[name]] != "0" || got.Items[0].Text != "0" || want.Items[0].Text != "0" {
			*got = *want
		} else if name == "zscan" { // whose digits depend on the set's form, which may be another
			excuseSpelling(&got.Items[1], &want.Items[1])
		}
	case name == "xpending" || name == "xinfo":
		excuseStream(name, got, want)
	case clocked[name] > 0:
		excuseClock(clocked[name], got, want)
	}
}

func excuseClock(unit time.Duration, got, want *resptest.Reply) {
	a, _ := strconv.ParseInt(got.Text, 10, 64)
	b, _ := strconv.ParseInt(want.Text, 10, 64)
	if a > 0 && b > 0 && max(a-b, b-a) <= int64(clockSlack/unit) {
		*got = *want
	}
	for i := range min(len(got.Items), len(want.Items)) {
		excuseClock(unit, &got.Items[i], &want.Items[i])
	}
}

func unsignZeros(reply *resptest.Reply) {
	if reply.Text == "-0" {
		reply.Text = "0"
	}
	for i := range reply.Items {
		unsignZeros(&reply.Items[i])
	}
}

// excuseSpelling makes items equal that read as the same number.
func excuseSpelling(got, want *resptest.Reply) {
	a, errA := strconv.ParseFloat(got.Text, 64)
	b, errB := strconv.ParseFloat(want.Text, 64)
	if errA == nil && errB == nil && a == b {
		got.Text = want.Text
	}
	for i := range min(len(got.Items), len(want.Items)) {
		excuseSpelling(&got.Items[i], &want.Items[i])
	}
}

func blank(reply *resptest.Reply) {
	reply.Text = ""
	for i := range reply.Items {
		blank(&reply.Items[i])
	}
}

// A conversation follows one client, to know which commands the items of EXEC's reply answer.
type conversation struct{ queued [][]string }

// answered returns the commands whose replies are the items of this one, if it is EXEC's.
func (c *conversation) answered(args []string, reply resptest.Reply) (commands [][]string) {
	switch name := commandName(args); {
	case reply.Kind == '+' && reply.Text == "QUEUED":
		c.queued = append(c.queued, args)
	case name == "multi" && reply.Kind == '+':
		c.queued = nil
	case name == "exec" && len(reply.Items) == len(c.queued):
		return c.queued
	}
	return nil
}

// visit calls f for a reply and, in EXEC's, for each item.
func (c *conversation) visit(args []string, reply *resptest.Reply, f func([]string, *resptest.Reply)) {
	for i, queued := range c.answered(args, *reply) {
		f(queued, &reply.Items[i])
	}
	f(args, reply)
}
