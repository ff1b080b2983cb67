package console

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const token = "a-token-for-the-tests"

// A browser talks to a console that runs until the test ends.
type browser struct {
	t   *testing.T
	url string
}

func open(t *testing.T, sentinel *admintest.Sentinel, hosts ...string) *browser {
	client := &admin.Client{Addrs: []string{sentinel.Addr}, Timeout: admintest.Patience}
	c, err := Listen(client, Options{Listen: "127.0.0.1:0", Token: token, Hosts: hosts})
	admintest.Must(t, err)
	admintest.Background(t, c.Serve)
	return &browser{t, c.URL}
}

// do takes the names and values of headers in turn.
func (b *browser) do(method, path, body string, headers ...string) (status int, header http.Header, text string) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.url+path, strings.NewReader(body))
	admintest.Must(b.t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	admintest.Must(b.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	admintest.Must(b.t, err)
	return response.StatusCode, response.Header, string(content)
}

func (b *browser) api(method, path, body string, want int) string {
	b.t.Helper()
	status, _, text := b.do(method, "api/"+path, body, "Authorization", "Bearer "+token)
	if status != want {
		b.t.Fatalf("%s %s: got %d, want %d: %s", method, path, status, want, text)
	}
	return text
}

// await returns the first answer that passes a check.
func await[T any](b *browser, path string, holds func(T) bool) T {
	b.t.Helper()
	for deadline := time.Now().Add(admintest.Patience); ; time.Sleep(50 * time.Millisecond) {
		text := b.api("GET", path, "", http.StatusOK)
		if answer := admintest.Decode[T]([]byte(text)); holds(answer) {
			return answer
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s stays %.2000s", path, text)
		}
	}
}

func (b *browser) plan(request string) description {
	b.t.Helper()
	return admintest.Decode[description]([]byte(b.api("POST", "plans", request, http.StatusOK)))
}

func (b *browser) apply(plan description, want int) string {
	b.t.Helper()
	return b.api("POST", "plans/"+plan.ID+"/apply", "", want)
}

func (b *browser) awaitDone() operation {
	b.t.Helper()
	latest := await(b, "operations", func(all []operation) bool { return all[0].State != "running" })[0]
	if latest.State != "done" {
		b.t.Fatalf("the operation has failed: %+v", latest)
	}
	return latest
}

func TestWhatIsAppliedIsThePlanThatWasShown(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 8, 3)
	b := open(t, sentinel)
	adding, rival := b.plan(`{"kind": "add-shard", "replicas": 1}`), b.plan(`{"kind": "add-shard", "replicas": 0}`)
	early := b.plan(`{"kind": "rebalance"}`)
	sentinel.With(func() {
		if sentinel.Changes != 0 || !early.Idle {
			t.Errorf("planning has made %d changes, and %+v", sentinel.Changes, early)
		}
	})
	b.apply(adding, http.StatusOK)
	admintest.Contains(t, b.awaitDone().Outcome, "Shard 4 is ready")
	admintest.Contains(t, b.apply(adding, http.StatusConflict), "applied already")
	admintest.Contains(t, b.apply(rival, http.StatusConflict), "no longer holds")
	admintest.Contains(t, b.apply(early, http.StatusConflict), "has changed")
	admintest.Contains(t, b.api("POST", "plans", `{"kind": "add-shard", "replicas": 1}`, http.StatusConflict), "0 of 2 are ready")

	shown, other := b.plan(`{"kind": "rebalance", "by": "slots"}`), b.plan(`{"kind": "failover", "shard": 1}`)
	sentinel.With(func() { sentinel.Frozen = true })
	b.apply(shown, http.StatusOK)
	running := await(b, "operations", func(all []operation) bool { return len(all[0].Moves) > 0 })[0]
	if running.State != "running" || !slices.Equal(running.Moves, shown.Moves) {
		t.Errorf("the plan was %+v, and the operation is %+v", shown, running)
	}
	admintest.Contains(t, b.apply(other, http.StatusConflict), "another operation is running")
	await(b, "cluster", func(o overview) bool { return slices.Equal(o.Moves, shown.Moves) })
	sentinel.With(func() { sentinel.Frozen = false })
	for _, move := range b.awaitDone().Moves {
		if move.Done != move.Slots {
			t.Errorf("a finished move is %+v", move)
		}
	}
	await(b, "cluster", func(o overview) bool { return o.Shards[3].Slots == slots.Count/4 })

	sentinel.With(func() { sentinel.Status.Map.Shard(1).Epoch++ })
	admintest.Contains(t, b.apply(other, http.StatusConflict), "has changed")
}

func TestBadRequestsForAPlan(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 4, 2)
	b := open(t, sentinel)
	for _, body := range []string{``, `{`, `[]`, `{"kind": "flush"}`, `{"kind": "failover", "accept_data_loss": true}`, `{"kind": "drain", "place": "` + strings.Repeat("x", maxBody) + `"}`} {
		b.api("POST", "plans", body, http.StatusBadRequest)
	}
	for body, want := range map[string]string{
		`{"kind": "failover", "shard": -7}`:           "there is no shard -7",
		`{"kind": "drain", "place": "\u001b"}`:        `"\x1b"`,
		`{"kind": "drain", "place": "127.0.0.1"}`:     "no replica elsewhere",
		`{"kind": "add-shard", "replicas": 10000000}`: "between 0 and",
		`{"kind": "rebalance", "by": "luck"}`:         "luck",
	} {
		admintest.Contains(t, b.api("POST", "plans", body, http.StatusConflict), want)
	}
	first := b.plan(`{"kind": "failover", "shard": 1}`)
	for range maxPlans {
		b.plan(`{"kind": "failover", "shard": 2}`)
	}
	admintest.Contains(t, b.apply(first, http.StatusConflict), "too old")
}

func TestItGoesOnWhileTheSentinelsAreAway(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 4, 2)
	sentinel.With(func() { sentinel.Mute = true })
	b := open(t, sentinel)
	await(b, "cluster", func(o overview) bool { return o.Away != "" && o.SeenAt == 0 })
	for _, path := range []string{"history", "heat?by=cpu", "load", "events", "settings", "operations"} {
		b.api("GET", path, "", http.StatusOK)
	}
	sentinel.With(func() { sentinel.Mute = false })
	await(b, "cluster", func(o overview) bool { return o.Away == "" && len(o.Nodes) == 4 })

	sentinel.With(func() { sentinel.Mute = true })
	away := await(b, "cluster", func(o overview) bool { return o.Away != "" })
	if len(away.Nodes) != 4 {
		t.Errorf("the last view is gone: %+v", away)
	}
	await(b, fmt.Sprint("history?after=", away.Now), func(h historyView) bool { return len(h.Points) > 0 && h.Points[len(h.Points)-1].Commands != nil })
	admintest.Contains(t, b.api("POST", "plans", `{"kind": "rebalance"}`, http.StatusConflict), "waiting for a sentinel")

	settings := b.api("GET", "settings", "", http.StatusOK)
	admintest.Contains(t, settings, `{"name":"app","on":true,"noPass":false,"passwords":1,"rules":"~app:* +@all"}`, `"maxmemory-policy"`)
	for _, secret := range []string{admintest.PasswordHash, "requirepass", "masterauth", "cluster-secret"} {
		if strings.Contains(settings, secret) {
			t.Errorf("the settings have %s", secret)
		}
	}

	sentinel.With(func() {
		sentinel.Mute = false
		sentinel.Status.Map = nil
	})
	await(b, "cluster", func(o overview) bool { return strings.Contains(o.Away, "do not know the cluster") && len(o.Nodes) == 4 })
}

func TestSentinelsThatHaveFormedAfreshDoNotReplaceTheLastView(t *testing.T) {
	s := newSampler(cluster{})
	s.recordStatus(admin.StatusOf(&admintest.Start(t, 2, 1).Status), nil)
	s.recordStatus(admin.StatusOf(&topology.Status{Map: &topology.Map{}, Forgotten: "a node knows one"}), nil)
	if o := s.overview(); !strings.Contains(o.Away, "recover") || len(o.Nodes) != 2 {
		t.Errorf("the overview is %+v", o)
	}
}

func TestANewClusterAtTheSameAddressHasItsOwnEvents(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 2, 1)
	b := open(t, sentinel)
	for _, name := range []string{"first", "second"} {
		sentinel.With(func() {
			sentinel.Frozen = true
			sentinel.Status.Map.Cluster = name
			sentinel.Events = []topology.Event{{Version: sentinel.Status.Map.Version, Text: name}}
		})
		await(b, "events", func(events []eventView) bool { return len(events) == 1 && events[0].Text == name })
	}
}

func TestAThousandNodes(t *testing.T) {
	t.Parallel()
	sentinel, nodes := admintest.StartReachable(t, 1000, 500)
	sentinel.With(func() { sentinel.Frozen = true })
	b := open(t, sentinel)
	var last point
	await(b, "history", func(h historyView) bool {
		if len(h.Points) > 0 {
			last = h.Points[len(h.Points)-1]
		}
		return last.Missing == 0 && last.Commands != nil && *last.Commands > 450_000 && *last.Commands < 550_000
	})
	if *last.Memory != 500<<20 || *last.HitRate < 0.74 || *last.HitRate > 0.76 || *last.P50 < 8 || *last.P99 > 16.4 {
		t.Errorf("the point is %s", admintest.Encode(last))
	}
	if most := nodes.MostAtOnce.Load(); most > 32 {
		t.Errorf("%d nodes were asked at once", most)
	}
	load := await(b, "load", func(l loadView) bool { return len(l.HotKeys) > 0 })
	if want := `<b>hot\x00\xff\xe2\x80\xae… (1048565 more bytes)`; load.HotKeys[0].Name != want {
		t.Errorf("the hot key is %q, want %q", load.HotKeys[0].Name, want)
	}
	slot := int(slots.Of([]byte(admintest.HotKey)))
	await(b, "heat?by=commands", func(rows []heatRow) bool {
		return slices.ContainsFunc(rows, func(row heatRow) bool {
			return row.Values[slot/binSlots] > 0 && int(row.Hottest[slot/binSlots]) == slot%binSlots
		})
	})
	text := b.api("GET", "cluster", "", http.StatusOK)
	if o := admintest.Decode[overview]([]byte(text)); len(o.Nodes) != 1000 || len(o.Shards) != 500 || len(text) > 400<<10 {
		t.Errorf("the overview has %d nodes and %d shards in %d bytes", len(o.Nodes), len(o.Shards), len(text))
	}
}

func TestHistoriesAreBounded(t *testing.T) {
	var points history[point]
	var k marks
	start := time.Now()
	for i := range 5000 {
		now := start.Add(time.Duration(i) * trafficEvery)
		points = points.with(pointOf(nil, 0, now))
		member := topology.Member{ID: "n", Run: topology.RunID(fmt.Sprint(i))}
		k.note(&topology.Map{Version: uint64(i), Nodes: []topology.Node{{Member: member}}, Shards: []topology.Shard{{ID: 1, Primary: member}}}, now)
	}
	if len(points) != int(keepFor/trafficEvery) || len(k.list()) != maxMarks {
		t.Errorf("there are %d points and %d marks", len(points), len(k.list()))
	}
	points = points.with(pointOf(nil, 0, start))
	if len(points) != 1 {
		t.Errorf("%d points after the clock was set back", len(points))
	}
}

func TestANewPrimaryMakesAGapAndADeadOneADip(t *testing.T) {
	busy := admin.Reading{Traffic: &admin.Traffic{Commands: admin.Latencies{100}}, Memory: 1}
	if p := pointOf(map[topology.NodeID]admin.Reading{"a": busy, "b": {}}, 2, time.Now()); p.Commands != nil {
		t.Errorf("with a new primary, the point is %s", admintest.Encode(p))
	}
	if p := pointOf(map[topology.NodeID]admin.Reading{"a": busy, "b": {Err: io.EOF}}, 2, time.Now()); *p.Commands != 100 || p.Missing != 1 {
		t.Errorf("with a dead primary, the point is %s", admintest.Encode(p))
	}
	held := holdings{1: busy, 2: busy}.updated([]topology.Shard{{ID: 1, Primary: topology.Member{ID: "b"}}}, map[topology.NodeID]admin.Reading{"b": {Err: io.EOF}})
	if used, limit := held.memory(); *used != 1 || limit != nil {
		t.Errorf("with a dead primary and a removed shard, the memory is %v of %v", *used, limit)
	}
}

func TestAStallMakesNoKeyHotButASlowCommandThatRecursDoes(t *testing.T) {
	status := admin.StatusOf(&admintest.Start(t, 2, 1).Status)
	sample := func(slowCPU float64) *admin.Load {
		load := &admin.Load{Slots: make([]admin.SlotLoad, slots.Count), HotKeys: []admin.HotKey{
			{Key: admin.Key{Name: "slow", Slot: 1}, Rates: admin.Rates{Commands: 1, CPU: slowCPU}},
			{Key: admin.Key{Name: "busy", Slot: 2}, Rates: admin.Rates{Commands: 1000, CPU: 0.001}},
		}}
		for _, key := range load.HotKeys {
			load.Slots[key.Slot].Rates = key.Rates
		}
		return load
	}
	for earlier, want := range map[float64]admin.Text{0: "busy", 0.1: "slow"} {
		if top := sample(0.1).Steadied(sample(earlier), status).HotKeys[0]; top.Name != want || top.Share < 0.9 {
			t.Errorf("after a sample with %v of CPU, the hottest key is %s with %v", earlier, top.Name, top.Share)
		}
	}
}

func TestARebalanceIsOneMark(t *testing.T) {
	sentinel := admintest.StartGrown(t)
	var k marks
	look := func() { k.note(sentinel.Status.Map.Clone(), time.Now()) }
	look()
	old := sentinel.Status.Map.Clone()
	sentinel.AddMoves(topology.AddMoves{Moves: []topology.Move{{From: 1, To: 4, Slots: slots.Span(0, 2499)}}})
	for range 5 {
		sentinel.Step()
		look()
		k.note(old, time.Now()) // from a sentinel that is behind
	}
	if all := k.list(); len(all) != 1 || all[0].Text != "2500 slots moved" {
		t.Errorf("the marks are %+v", all)
	}
}

func TestAnyBytesAreShownAsText(t *testing.T) {
	slow := viewSlow(admin.SlowCommand{Args: []admin.Text{"SET", "<i>é", "a b", "", "\x1b[2J\xff\\"}, Client: "c:1", ClientName: "\u202e"})
	if want := `SET <i>é "a b" "" "\x1b[2J\xff\\"`; slow.Command != want || slow.Client != `c:1 \xe2\x80\xae` {
		t.Errorf("got %+v, want %s", slow, want)
	}
	huge := admin.Text(strings.Repeat("\xff", 4<<20))
	if slow := viewSlow(admin.SlowCommand{Args: []admin.Text{huge}, ClientName: huge}); len(slow.Command)+len(slow.Client) > 2*maxMessage {
		t.Errorf("megabytes have become %d and %d bytes", len(slow.Command), len(slow.Client))
	}
	if got := legible("set \"a\\x00\"\n"); got != `set "a\x00"\x0a` {
		t.Errorf("a message has become %s", got)
	}
}
