package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/pkg/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A host records the engine's calls.
type host struct {
	verdict   error
	demand    engine.Demand
	woken     []string // the owner and the output of each woken session
	published []string
}

func (h *host) Admit(_ *engine.Session, d engine.Demand) error {
	h.demand = d
	return h.verdict
}

func (h *host) Wake(s *engine.Session) {
	h.woken = append(h.woken, fmt.Sprint(s.Owner, " ", takeOutput(s)))
}

func (h *host) Published(channel, message []byte) {
	h.published = append(h.published, string(channel), string(message))
}

// takeOutput returns a session's output with spaces for line ends.
func takeOutput(s *engine.Session) string {
	text := strings.Join(strings.Fields(string(s.Reply.Buf)), " ")
	s.Reply.Buf = s.Reply.Buf[:0]
	return text
}

type client struct {
	*engine.Session
	t      *testing.T
	engine *engine.Engine
}

func start(t *testing.T, options engine.Options) (*engine.Engine, client) {
	e, err := engine.New(options)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e, client{e.NewSession("first"), t, e}
}

func (c client) another(name string) client { return client{c.engine.NewSession(name), c.t, c.engine} }

func (c client) send(command string) bool {
	return c.engine.Execute(&engine.Request{Session: c.Session, Args: bytes.Fields([]byte(command))})
}

// want runs a command. A reply that ends in "..." is a prefix.
func (c client) want(command, reply string) {
	c.t.Helper()
	c.send(command)
	got := takeOutput(c.Session)
	if prefix, open := strings.CutSuffix(reply, "..."); got != reply && (!open || !strings.HasPrefix(got, prefix)) {
		c.t.Fatalf("%.60s: got %q, want %q", command, got, reply)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCalls(t *testing.T, got *[]string, want ...string) {
	t.Helper()
	if fmt.Sprintf("%q", *got) != fmt.Sprintf("%q", want) {
		t.Fatalf("the host got %q, want %q", *got, want)
	}
	*got = nil
}

func maintain(e *engine.Engine, now time.Time) {
	for more := true; more; {
		more = e.Maintain(now) == 0
	}
}

func TestBadOptionsAreErrors(t *testing.T) {
	for _, options := range []engine.Options{{Databases: -1}, {Databases: 4097}, {Databases: 2, Sharded: true}} {
		if _, err := engine.New(options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
	e, _ := start(t, engine.Options{})
	if e.SetMemoryLimit(-1, "noeviction") == nil || e.SetMemoryLimit(1, "lru") == nil {
		t.Error("a bad memory limit was accepted")
	}
	if _, err := e.NewReplayer(0, nil).Apply(nil); err == nil {
		t.Error("a bad source was accepted")
	}
	must(t, e.Close()) // and again when the test ends
}

func TestAnEngineNeedsNoHost(t *testing.T) {
	_, c := start(t, engine.Options{Sharded: true})
	waiter := c.another("waiter")
	waiter.want("BLPOP q 0", "")
	c.want("RPUSH q x", ":1")
	c.want("PUBLISH news hi", ":0")
	c.want("EVAL return(redis.call('ping')) 0", "+PONG")
	if got := takeOutput(waiter.Session); got != "*2 $1 q $1 x" || waiter.Blocked() {
		t.Errorf("the waiter got %q", got)
	}
}

func TestBadRequestsGetErrorReplies(t *testing.T) {
	e, c := start(t, engine.Options{})
	e.Prepare(nil)
	e.Prepare([]engine.Request{{Session: c.Session}, {Session: c.Session, Args: [][]byte{nil}}})
	c.want("", "-ERR unknown command...")
	c.want("GET", "-ERR wrong number...")
	c.want("SELECT 1", "-ERR DB index is out of range")
}

func TestOutputCollectsInTheSessionsProtocol(t *testing.T) {
	e, c := start(t, engine.Options{})
	c.send("GET k")
	c.Reply.RESP3 = true
	c.want("GET k", "$-1 _")
	c.want("MULTI", "+OK")
	e.Reset(c.Session)
	c.want("GET k", "$-1")
}

func TestTheHostAdmitsHoldsOrRefuses(t *testing.T) {
	h := &host{verdict: fmt.Errorf("paused: %w", engine.ErrHold)}
	_, c := start(t, engine.Options{Host: h})
	if c.send("INCR k") || len(c.Reply.Buf) > 0 {
		t.Fatalf("a held command ran, and got %q", c.Reply.Buf)
	}
	if want := (engine.Demand{Writes: true, Keyed: true, Slot: slots.Of([]byte("k"))}); h.demand != want {
		t.Errorf("INCR demanded %+v", h.demand)
	}
	h.verdict = errors.New("NOPERM not now")
	c.want("DBSIZE", "-NOPERM not now")
	if h.demand != (engine.Demand{Reads: true}) {
		t.Errorf("DBSIZE demanded %+v", h.demand)
	}
	h.verdict = nil
	c.want("INCR k", ":1")
}

func TestAWaitEndsByAWriteOrInTime(t *testing.T) {
	h := &host{}
	e, c := start(t, engine.Options{Host: h})
	now := time.Now()
	e.SetTime(now)
	waiter := c.another("waiter")
	waiter.want("BLPOP q 0", "")
	if !waiter.Blocked() || waiter.send("PING") {
		t.Fatal("a session did not block")
	}
	c.want("RPUSH q x", ":1")
	wantCalls(t, &h.woken, "waiter *2 $1 q $1 x")

	waiter.want("BLPOP q 0.02", "")
	maintain(e, now)
	wait := e.Maintain(now)
	if wait < 20*time.Millisecond || wait > 21*time.Millisecond {
		t.Fatalf("Maintain asked for a wait of %v", wait)
	}
	wantCalls(t, &h.woken)
	e.Maintain(now.Add(wait))
	wantCalls(t, &h.woken, "waiter *-1")

	waiter.want("BLPOP q 0", "")
	e.Reset(waiter.Session)
	c.want("RPUSH q x", ":1")
	wantCalls(t, &h.woken)
}

func TestMessagesWakeSubscribersAndReachOtherShards(t *testing.T) {
	h := &host{}
	_, c := start(t, engine.Options{Host: h, Sharded: true})
	c.another("listener").want("SUBSCRIBE news", "*3 $9 subscribe $4 news :1")
	c.want("PUBLISH news hi", ":1")
	wantCalls(t, &h.woken, "listener *3 $7 message $4 news $2 hi")
	wantCalls(t, &h.published, "news", "hi")
	c.want("MGET a b", "-CROSSSLOT...")
}

func TestMaintainExpiresAndFrees(t *testing.T) {
	e, c := start(t, engine.Options{})
	c.want("SET k v PX 10", "+OK")
	for i := range 2000 {
		c.want(fmt.Sprint("SADD big m", i), ":1")
	}
	c.want("UNLINK big", ":1")
	e.Log.On = true
	maintain(e, time.Now().Add(time.Second))
	if log := string(e.Log.Take()); e.Memory() != 0 || log != "*2\r\n$3\r\nDEL\r\n$1\r\nk\r\n" {
		t.Errorf("%d bytes are left, and the log has %q", e.Memory(), log)
	}
}

func TestTheMemoryLimitRefusesOrEvicts(t *testing.T) {
	const limit = 1 << 20
	e, c := start(t, engine.Options{})
	for i := range 4000 {
		c.want(fmt.Sprint("SET k", i, " ", strings.Repeat("v", 1000)), "+OK")
	}
	must(t, e.SetMemoryLimit(limit, "noeviction"))
	c.want("SET k v", "-OOM...")
	must(t, e.SetMemoryLimit(limit, "allkeys-lru"))
	maintain(e, time.Now())
	if e.Memory() > limit || e.Memory() < limit/2 {
		t.Errorf("eviction left %d bytes", e.Memory())
	}
	c.want("SET k v", "+OK")
}

func TestAReplicaGoesOnFromASnapshot(t *testing.T) {
	primary, p := start(t, engine.Options{Databases: 4})
	replica, r := start(t, engine.Options{Databases: 4})
	r.want("SET stale 1", "+OK")
	waiter := r.another("waiter")
	waiter.want("BLPOP q 0", "")
	replica.SetReplica(true)
	waiter.want("PING", "-READONLY You can't write against a read only replica. +PONG")

	primary.Log.On = true
	p.want("SELECT 3", "+OK")
	p.want("SET k v EX 100", "+OK")
	primary.Log.Take()
	var file bytes.Buffer
	must(t, primary.Save(&file))
	must(t, replica.Load(&file))
	r.want("GET stale", "$-1")
	r.want("SELECT 3", "+OK")
	r.want("DEL k", "-READONLY...")

	maintain(replica, time.Now().Add(time.Hour))
	r.want("GET k", "$-1")
	p.want("PERSIST k", ":1")
	log := primary.Log.Take()
	replayer := replica.NewReplayer(engine.FromPrimary, nil)
	for _, part := range [][]byte{log[:len(log)-1], log} {
		used, err := replayer.Apply(part)
		if err != nil || (used == len(log)) != (len(part) == len(log)) {
			t.Fatalf("of %q it used %d bytes: %v", part, used, err)
		}
	}
	r.want("GET k", "$1 v")
	if kept := replica.Log.Take(); len(kept) > 0 {
		t.Errorf("a log that is off kept %q", kept)
	}

	replica.Log.On = true
	p.want("APPEND k w", ":2")
	log = primary.Log.Take()
	_, err := replayer.Apply(log)
	must(t, err)
	if passed := replica.Log.Take(); !bytes.Equal(passed, log) {
		t.Errorf("the replica logged %q for %q", passed, log)
	}
	replica.SetReplica(false)
	r.want("APPEND k x", ":3")
}

func TestAFailedSaveOrLoadLeavesAUsableEngine(t *testing.T) {
	e, c := start(t, engine.Options{Databases: 2})
	c.want("SELECT 1", "+OK")
	c.want("SET k v", "+OK")
	_, closed := io.Pipe()
	must(t, closed.Close())
	if err := e.Save(closed); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("a save to a closed pipe gave %v", err)
	}
	var buffer bytes.Buffer
	must(t, e.Save(&buffer))
	file := buffer.Bytes()

	if small, _ := start(t, engine.Options{}); small.Load(bytes.NewReader(file)) == nil {
		t.Error("a file with too many databases was loaded")
	}
	if e.Load(bytes.NewReader(file[:len(file)-1])) == nil {
		t.Error("a truncated file was loaded")
	}
	c.want("GET k", "$-1")
	must(t, e.Load(bytes.NewReader(file)))
	c.want("GET k", "$1 v")
}

func TestAMessageAtAReplicaStaysOutOfTheLogThatItPassesOn(t *testing.T) {
	first, writer := start(t, engine.Options{Databases: 2})
	second, publisher := start(t, engine.Options{Databases: 2})
	third, reader := start(t, engine.Options{Databases: 2})
	first.Log.On, second.Log.On = true, true
	second.SetReplica(true)
	third.SetReplica(true)
	toSecond, toThird := second.NewReplayer(engine.FromPrimary, nil), third.NewReplayer(engine.FromPrimary, nil)
	pass := func() {
		_, err := toSecond.Apply(first.Log.Take())
		must(t, err)
		_, err = toThird.Apply(second.Log.Take())
		must(t, err)
	}
	writer.want("SET kept 1", "+OK")
	writer.want("SELECT 1", "+OK")
	writer.want("SET flushed 1", "+OK")
	pass()
	publisher.want("PUBLISH channel hello", ":0")
	publisher.want("SPUBLISH channel hello", ":0")
	writer.want("FLUSHDB", "+OK")
	pass()

	reader.want("EXISTS kept", ":1")
	reader.want("SELECT 1", "+OK")
	reader.want("DBSIZE", ":0")
}
