package commands_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// eval runs a script, whose reply must contain some text.
func eval(t *testing.T, c *enginetest.Client, script string, keys []string, want string) {
	t.Helper()
	if got := c.Do(append([]string{"EVAL", script, fmt.Sprint(len(keys))}, keys...)...).String(); !strings.Contains(got, want) {
		t.Errorf("%.200s\n got: %.300s\nwant: %s", script, got, want)
	}
}

func TestAScriptIsOneUnitOfTheLog(t *testing.T) {
	s := enginetest.Standalone(t)
	eval(t, s.Client(), "redis.call('SET', 'a', 1) redis.call('GET', 'a') redis.call('INCR', 'a') error('late')", nil, "late")
	if got := fmt.Sprint(enginetest.Commands(t, s.Log.Take())); got != "[[MULTI] [SET a 1] [INCR a] [EXEC]]" {
		t.Errorf("the log has %s", got)
	}
}

func TestAScriptWithAShebangStaysInOneSlot(t *testing.T) {
	c := enginetest.Sharded(t).Client()
	const refused = "keys that do not hash to the same slot"
	eval(t, c, "return redis.call('INCR', '{q}:undeclared')", []string{"{q}:jobs"}, "(integer) 1")
	eval(t, c, "#!lua\nreturn redis.call('GET', 'other')", []string{"{q}:jobs"}, refused)
	eval(t, c, "return redis.call('MGET', '{q}', 'other')", nil, refused)
	eval(t, c, "#!lua\nredis.call('GET', '{q}') return redis.call('GET', 'other')", nil, refused)
	eval(t, c, "return 1", []string{"a", "b"}, "CROSSSLOT")
	eval(t, c, "#!lua flags=no-cluster\nreturn 1", nil, "'no-cluster' flag is set")

	c.Want("MULTI", "OK")
	eval(t, c, "#!lua\nreturn redis.call('INCR', 'a')", nil, "QUEUED")
	eval(t, c, "#!lua\nreturn redis.call('INCR', 'b')", nil, "QUEUED")
	if got := c.Do("EXEC").Items; got[0].Text != "1" || !strings.Contains(got[1].Text, refused) {
		t.Errorf("a transaction's scripts took two slots: %v", got)
	}
}

func TestAScriptOverTwoSlotsIsOneUnitOfWhichAMoveTakesItsShare(t *testing.T) {
	for _, shebang := range []string{"", "#!lua flags=allow-cross-slot-keys\n"} {
		s := enginetest.Sharded(t)
		c := s.Client()
		c.Want("SET a 1", "OK")
		c.Want("SET b 2", "OK")
		s.Log.Take()
		moving := slots.Of([]byte("b"))
		s.Log.Export(slots.Span(moving, moving))
		eval(t, c, shebang+"return redis.call('DEL', 'a') + redis.call('DEL', 'b')", nil, "(integer) 2")
		if got := fmt.Sprint(enginetest.Commands(t, s.Log.Take())); got != "[[MULTI] [DEL a] [DEL b] [EXEC]]" {
			t.Errorf("the log has %s", got)
		}
		if got := fmt.Sprint(enginetest.Commands(t, s.Log.TakeExport())); got != "[[SELECT 0] [DEL b]]" {
			t.Errorf("the move has %s", got)
		}
	}
}

func TestAScriptOverTwoSlotsWaitsForBothAndWritesNoneThatIsPaused(t *testing.T) {
	s := enginetest.Sharded(t)
	s.Client().Want("SET written 1", "OK")
	for _, order := range [][]string{{"written", "quiet"}, {"quiet", "written"}} {
		c := s.Client()
		eval(t, c, fmt.Sprintf("return {redis.call('GET', %q), redis.call('GET', %q)}", order[0], order[1]), []string{"quiet"}, `"1"`)
		if c.Needs != s.Log.End() || !c.Served {
			t.Errorf("reading %s needs %d of %d", order, c.Needs, s.Log.End())
		}
	}
	s.Gate = func(_ *engine.Session, d engine.Demand) error {
		if d.Keyed && d.Slot == slots.Of([]byte("written")) {
			return engine.ErrHold
		}
		return nil
	}
	c := s.Client()
	eval(t, c, "redis.call('DEL', 'quiet') redis.call('DEL', 'written')", nil, "cannot serve at the moment")
	s.Gate = func(*engine.Session, engine.Demand) error { return nil }
	c.Want("GET written", `"1"`)
}

func TestAScriptsReplyWaitsForWhatItTouched(t *testing.T) {
	s := enginetest.Sharded(t)
	s.Client().Want("SET written 1", "OK")
	for script, waits := range map[string]bool{
		"return redis.call('GET', 'written')": true,
		"return redis.call('DBSIZE')":         true,
		"return redis.call('GET', 'quiet')":   false,
	} {
		c, keys := s.Client(), []string{"quiet"}
		if strings.Contains(script, "written") {
			keys = nil
		}
		eval(t, c, script, keys, "")
		if (c.Needs == s.Log.End()) != waits || !c.Served {
			t.Errorf("%s needs %d of %d", script, c.Needs, s.Log.End())
		}
	}
	c := s.Client()
	eval(t, c, "redis.call('SET', 'a', 1) redis.call('INCR', 'a')", nil, "(nil)")
	if c.Needs != s.Log.End() {
		t.Errorf("a script that wrote needs %d of %d", c.Needs, s.Log.End())
	}
}

func TestTheHostAdmitsEachCommandOfAScript(t *testing.T) {
	s := enginetest.Sharded(t)
	s.Gate = func(_ *engine.Session, d engine.Demand) error {
		switch {
		case d.Keyed && d.Slot == slots.Of([]byte("paused")):
			return engine.ErrHold
		case d.Keyed && d.Slot == slots.Of([]byte("theirs")):
			return engine.Error("MOVED 1 host:1")
		case d.Flags&engine.Write != 0:
			return engine.Error("READONLY no")
		}
		return nil
	}
	c := s.Client()
	eval(t, c, "return redis.call('EXISTS', 'k')", nil, "(integer) 0")
	eval(t, c, "return redis.call('SET', 'k', 1)", nil, "READONLY no script:")
	eval(t, c, "#!lua\nreturn 1", nil, "READONLY no")
	eval(t, c, "return redis.call('GET', 'theirs')", nil, "ERR Script attempted to access a non local key")
	eval(t, c, "return redis.call('GET', 'paused')", nil, "cannot serve at the moment")
	if c.Send("EVAL", "return 1", "1", "paused") {
		t.Error("a script ran in a paused slot")
	}
}

func TestAScriptThatHasWrittenMayPassTheMemoryLimit(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	c.Want("MSET a 1 b 2", "OK")
	s.SetMemoryLimit(engine.MemoryLimit{Bytes: 1})
	eval(t, c, "return redis.call('GET', 'a')", nil, `"1"`)
	eval(t, c, "return redis.call('SET', 'c', 1)", nil, "OOM")
	eval(t, c, "#!lua\nreturn 1", nil, "OOM")
	eval(t, c, "#!lua flags=allow-oom\nreturn redis.call('SET', 'c', 1)", nil, "OK")
	eval(t, c, "redis.call('DEL', 'a') return redis.call('SET', 'd', 1)", nil, "OK")
}

func TestOtherNodesHearFromAScriptWhenItEnds(t *testing.T) {
	s := enginetest.Sharded(t)
	s.Scripts = engine.ScriptHost{BusyAfter: time.Nanosecond, Busy: func() {
		if len(s.Forwarded) > 0 {
			t.Fatal("a message has left")
		}
	}}
	eval(t, s.Client(), "redis.call('PUBLISH', 'c', 'm') for i = 1, 5000 do end", nil, "(nil)")
	if !slices.Equal(s.Forwarded, []string{"c", "m"}) {
		t.Errorf("forwarded %q", s.Forwarded)
	}
}

func TestEveryEndlessScriptCanBeKilled(t *testing.T) {
	s := enginetest.Standalone(t)
	c, killer := s.Client(), s.Client()
	s.Scripts = engine.ScriptHost{BusyAfter: time.Nanosecond, Busy: func() {
		args, _ := resp.SplitWords([]byte("SCRIPT KILL"), nil)
		s.ExecuteBusy(&engine.Request{Session: killer.Session, Args: args}, false)
		killer.Expect("OK")
	}}
	for _, script := range []string{
		"while true do end",
		"repeat until false",
		"for i = 1, math.huge do end",
		"for _ in os.clock do end",
		"local function f() return f() end f()",
		"while true do redis.pcall('GET', 'k') end",
		"while true do pcall(function() while true do end end) end",
		"local function f() while true do end end xpcall(f, f)",
		"coroutine.resume(coroutine.create(function() while true do end end)) return 1",
		"string.find(('a'):rep(60), ('a*'):rep(30) .. 'b')",
		"table.insert({}, -2^52, 1)",
		"local t = {} for i = 1, 40 do t = {t, t} end return t",
		"local s = ('a'):rep(1e7) string.find(s, '[' .. s .. 'b]c')",
		"local t = {} for i = 1, 1e4 do t[i] = {} end while true do collectgarbage() end",
		"local t = {} for i = 1, 16 do t[i] = t end cmsgpack.pack(t)",
	} {
		eval(t, c, script, nil, "ERR Script killed by user")
	}
	eval(t, c, "return 1", nil, "(integer) 1")
}

func TestBadScriptsGetErrors(t *testing.T) {
	c := enginetest.Standalone(t).Client()
	for script, want := range map[string]string{
		"return +":       "ERR Error compiling script (new function): user_script:1: unexpected symbol near '+'",
		"\nif x then":    "user_script:2: 'end' expected near '<eof>'",
		"break":          "no loop to break",
		"::top:: return": "unexpected symbol near ':'",
		"return 1e":      "malformed number",
		"\x1bLua":        "Error compiling",
		"return " + strings.Repeat("{", 50000) + strings.Repeat("}", 50000): "too complex",
		"return 1" + strings.Repeat("^1", 50000):                            "too many syntax levels",
		strings.Repeat("do ", 50000) + strings.Repeat("end ", 50000):        "too many syntax levels",
		strings.Repeat("local a ", 300):                                     "more than 200 local variables",

		"local function f() return 1 + f() end f()":                                "stack overflow",
		"local function f() string.gsub('a', 'a', f) end f()":                      "stack overflow",
		"local function f() coroutine.wrap(f)() end f()":                           "C stack overflow",
		"string.rep(1, 2^40)":                                                      "resulting string too large",
		"local t = {} t[1] = t return t":                                           "reached lua stack limit",
		"local t = {} t.map = {[t] = t} return t":                                  "reached lua stack limit",
		"local j = cjson.new() j.decode_max_depth(1e9) j.decode(('['):rep(1e6))":   "too many nested data structures",
		"local j, t = cjson.new(), {} t.t = t j.encode_max_depth(1e9) j.encode(t)": "excessive nesting",
		"cmsgpack.unpack(('\\129'):rep(1e6))":                                      "stack overflow",
		"string.find(('a'):rep(5000), ('a?'):rep(5000))":                           "pattern too complex",
		"unpack({}, -2^63, 2^62)":                                                  "too many results",
	} {
		eval(t, c, script, nil, want)
	}
	eval(t, c, "return coroutine.wrap(function() return select(2, pcall(tostring, 1)) end)()", nil, `"1"`)
	if got := c.Do("FUNCTION", "LOAD", "#!lua name=l\nwhile true do end").Text; !strings.Contains(got, "FUNCTION LOAD timeout") {
		t.Errorf("an endless library got %s", got)
	}
}

func TestTheScriptCacheIsBounded(t *testing.T) {
	c := enginetest.Standalone(t).Client()
	digest := func(script string) string { return c.Do("EVAL", "return redis.sha1hex(ARGV[1])", "0", script).Text }
	loaded := c.Do("SCRIPT", "LOAD", "return 'loaded'").Text
	for i := range 600 {
		eval(t, c, fmt.Sprint("return ", i), nil, "")
		eval(t, c, "return 'often'", nil, "often")
	}
	c.Want("SCRIPT EXISTS "+loaded+" "+digest("return 'often'")+" "+digest("return 599")+" "+digest("return 0"),
		"[(integer) 1, (integer) 1, (integer) 1, (integer) 0]")
	for i := range 10000 {
		c.Do("SCRIPT", "LOAD", fmt.Sprint("--", i))
	}
	c.Want("SCRIPT EXISTS "+loaded, "[(integer) 0]")
}

func library(name, function string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function('%s', function() return '%[1]s' end)", name, function)
}

func TestRestoreFollowsItsPolicy(t *testing.T) {
	rig := enginetest.NewRig(t)
	c := rig.Client("")
	do := func(want string, args ...string) {
		t.Helper()
		rig.Send("", args...)
		c.Expect(want)
		rig.Check()
	}
	do(`"a"`, "FUNCTION", "LOAD", library("a", "f"))
	payload := c.Do("FUNCTION", "DUMP").Text
	do(`"b"`, "FUNCTION", "LOAD", library("b", "g"))
	do("(error) ERR Library 'a' already exists", "FUNCTION", "RESTORE", payload)
	do("OK", "FUNCTION", "RESTORE", payload, "REPLACE")
	do("OK", "FUNCTION", "DELETE", "a")
	do(`"c"`, "FUNCTION", "LOAD", library("c", "f"))
	do("(error) ERR Function f already exists", "FUNCTION", "RESTORE", payload, "REPLACE")
	do(`"b"`, "FCALL", "g", "0")
	do("OK", "FUNCTION", "RESTORE", payload, "FLUSH")
	do(`"a"`, "FCALL", "f", "0")
	do("(error) ERR Function not found", "FCALL", "g", "0")
}

func TestOnlyANewShardGivesUpItsLibraries(t *testing.T) {
	source := enginetest.Sharded(t)
	source.Client().Do("FUNCTION", "LOAD", library("theirs", "f"))
	snapshot := source.BeginSnapshot(slots.Span(0, 1)).Finish()
	for want, hidden := range map[string]slots.Set{`"theirs"`: slots.Full(), `"ours"`: slots.Span(0, 1)} {
		target, replica := enginetest.Sharded(t), enginetest.Sharded(t)
		target.Client().Do("FUNCTION", "LOAD", library("ours", "f"))
		target.SetSlots(slots.Full(), hidden)
		target.Load(engine.FromShard, snapshot)
		replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), target.Log.Take())
		target.Client().Want("FCALL f 0", want)
		replica.Client().Want("FCALL f 0", want)
	}
}

func TestAMoveBringsTheLibrariesThatItsTargetLacks(t *testing.T) {
	source, target, replica := enginetest.Sharded(t), enginetest.Sharded(t), enginetest.Sharded(t)
	from, to, moving := source.Client(), target.Client(), slots.Span(0, 1)
	to.Do("FUNCTION", "LOAD", library("shared", "ours"))
	from.Do("FUNCTION", "LOAD", library("shared", "theirs"))
	from.Do("FUNCTION", "LOAD", library("changing", "old"))
	from.Do("FUNCTION", "LOAD", library("brief", "gone"))
	target.SetSlots(slots.Full(), moving)
	source.Log.Export(moving)
	target.Load(engine.FromShard, source.BeginSnapshot(moving).Finish())

	from.Do("FUNCTION", "LOAD", "REPLACE", library("changing", "new"))
	from.Want("FUNCTION DELETE brief", "OK")
	from.Want("FUNCTION DELETE shared", "OK")
	from.Do("FUNCTION", "LOAD", library("clashing", "ours"))
	from.Do("FUNCTION", "LOAD", library("everywhere", "e"))
	target.Replay(target.NewReplayer(engine.FromShard, nil), source.Log.TakeExport())
	to.Send("FUNCTION", "LOAD", library("everywhere", "e"))
	to.Expect(`"everywhere"`)

	// Once the slots have arrived, their libraries are the target's own.
	target.SetSlots(slots.Full(), slots.Set{})
	from.Want("FUNCTION FLUSH", "OK")
	target.Replay(target.NewReplayer(engine.FromShard, nil), source.Log.TakeExport())

	replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), target.Log.Take())
	for _, c := range []*enginetest.Client{to, replica.Client()} {
		c.Want("FCALL ours 0", `"shared"`)
		c.Want("FCALL new 0", `"changing"`)
		c.Want("FCALL e 0", `"everywhere"`)
		for _, function := range []string{"theirs", "old", "gone"} {
			c.Want("FCALL "+function+" 0", "(error) ERR Function not found")
		}
	}
}
