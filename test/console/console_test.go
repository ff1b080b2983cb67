package console

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/admin/console"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

const (
	// hotKey takes half of the traffic.
	hotKey    = `<img src=x onerror=window.ran=1>`
	otherKeys = 2000
)

// startTraffic sends every other command to hotKey, at a pace that leaves a small machine time for the browser.
func startTraffic(t *testing.T, c *harness.Cluster) {
	client := c.Client()
	admintest.Background(t, func(ctx context.Context) error {
		for task.Sleep(ctx, 20*time.Millisecond) == nil {
			pipe := client.Pipeline()
			for range 50 {
				for _, key := range []string{hotKey, fmt.Sprint("user:", int(otherKeys*rand.Float64()*rand.Float64()))} {
					if rand.IntN(20) == 0 {
						pipe.Set(ctx, key, "value", 0)
					} else {
						pipe.Get(ctx, key)
					}
				}
			}
			_, _ = pipe.Exec(ctx) // Some fail in a failover.
		}
		return nil
	})
}

func TestWatchingAndRunningACluster(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 3, Replicas: 1, Secret: "the-secret"})
	c.AddNodes(2)
	url, _ := startConsole(t, c)
	b := newBrowser(t)
	b.do(chromedp.Navigate(url))
	b.see("#verdict", "Every shard is serving, and every replica is in sync")
	b.await(`window.neverReloaded = true`)
	linger(12 * time.Second)
	b.review("empty")

	startTraffic(t, c)
	b.findKeys(c)
	b.watchAFailover(c)
	b.runAFailover(c)
	b.growAndWatchARebalance(c)
	linger(35 * time.Second)
	b.review("busy")
	b.prefer("dark")
	for _, view := range views[:4] {
		b.visit(view)
		b.shoot("dark-" + view)
	}
	b.prefer("light")
	b.await(`window.neverReloaded && !window.ran && !document.querySelector("img")`)

	b.drainAndReload(c)
	c.Sentinels[0].Kill()
	c.Sentinels[1].Kill()
	b.see("#banners", "The sentinels have no leader")
	c.Sentinels[2].Kill()
	b.see("#banners", "The sentinels are away")
	b.see("#nodes", c.Nodes[0].Addr())
	b.shoot("sentinels-away")
	for _, sentinel := range c.Sentinels {
		sentinel.Start()
	}
	b.see("#health", "Healthy")
}

func (b *browser) findKeys(c *harness.Cluster) {
	b.visit("keys")
	b.await(`document.querySelector("#hot-keys tbody code")?.textContent === %q`, hotKey)
	b.await(`Math.abs(parseFloat(document.querySelector("#hot-keys .meter").innerText) - 50) < 15`)

	client, ctx := c.Client(), b.t.Context()
	odd := "big\x00\xff\u202e</code>" + strings.Repeat("k", 2<<20)
	harness.Must(b.t, client.Set(ctx, odd, strings.Repeat("v", 1<<20), 0).Err())
	b.see("#big-keys", `big\x00\xff\xe2\x80\xae</code>kkk`)
	harness.Await(b.t, "the slow script is shown", func() bool { // On a busy machine, others may push one call off the first page.
		harness.Must(b.t, client.Eval(ctx, "local start = os.clock() while os.clock() - start < 0.02 do end return 1", []string{hotKey}, "\x1b[2J").Err())
		time.Sleep(500 * time.Millisecond)
		return strings.Contains(b.text("#slow"), `"`+hotKey+`" "\x1b[2J"`)
	})

	primary, _ := c.Shard(hotKey)
	harness.Await(b.t, "both samplers have named their connections", func() bool {
		return strings.Count(primary.Do("CLIENT LIST"), "name="+topology.SamplerName) >= 2
	})

	c.Nodes[0].Expect("ACL SETUSER <i>app on >s3cret ~app:* +@read", "OK")
	c.Ctl("config set maxmemory 64mb")
	b.visit("settings")
	b.see("#users", "<i>app")
	b.see(`#options [data-key="maxmemory"]`, "67108864")
	b.await(`!/s3cret|the-secret|[0-9a-f]{64}/.test(document.body.innerHTML)`)

	b.visit("slots")
	b.see("#hot-slots tbody tr:first-child", fmt.Sprint(slots.Of([]byte(hotKey))))
	b.press("#owners .area")
	b.do(chromedp.KeyEvent(kb.ArrowLeft + kb.ArrowLeft + kb.ArrowDown))
	b.see("#owners .tip", "Slot 16257")
	b.press(`[aria-label="Owners"] .tools button:last-child`)
	b.see("dialog", `One key, "`+hotKey+`"`)
	b.shoot("plan-load")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.visit("overview")
	b.see("#findings", hotKey)
}

func (b *browser) watchAFailover(c *harness.Cluster) {
	linger(20 * time.Second)
	primary, replicas := c.Shard(hotKey)
	primary.Kill()
	b.see("#findings", primary.Addr()+" is down")
	b.see("#shards", replicas[0].Addr())
	b.see("#health", "Degraded")
	b.shoot("degraded-overview")
	b.visit("charts")
	b.see("#marks", replicas[0].Addr()+" took over")
	b.await(`document.querySelector("#chart-commands .mark.failover") && document.querySelector("#chart-commands .line").getTotalLength() > 0`)
	b.visit("events")
	b.see("#events", "promoted "+replicas[0].Addr())
	primary.Start()
	c.Settle()
	b.see("#health", "Healthy")
}

// runAFailover first lets a plan go out of date.
func (b *browser) runAFailover(c *harness.Cluster) {
	b.visit("overview")
	b.press(`[aria-label="Fail over shard 1"]`)
	b.see("dialog", "takes over as the primary")
	b.shoot("plan-failover")
	c.Ctl("failover 1")
	c.Settle()
	epoch := c.Status().Map.Shard(1).Epoch
	b.press("#apply")
	b.see("dialog", "The cluster has changed")
	b.shoot("plan-outdated")
	if c.Status().Map.Shard(1).Epoch != epoch {
		b.t.Fatal("an outdated plan was applied")
	}

	key := "a"
	for c.Status().Map.Owner(slots.Of([]byte(key))).ID != 1 {
		key += "a"
	}
	_, replicas := c.Shard(key)
	b.press(`dialog [data-key="again"]`)
	b.apply(replicas[0].Addr() + " takes over")
	b.see("#banners", "The primary of shard 1 is "+replicas[0].Addr())
	if primary, _ := c.Shard(key); primary != replicas[0] {
		b.t.Errorf("the primary is %s", primary.Addr())
	}
}

func (b *browser) growAndWatchARebalance(c *harness.Cluster) {
	linger(20 * time.Second)
	b.visit("operations")
	b.press("#add-shard button")
	b.apply("Add shard 4")
	b.see("#operation", "Shard 4 is ready")
	b.press("#rebalance button")
	b.see("dialog", "4096 slots will move")
	b.shoot("plan-rebalance")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.await(`(document.querySelector("#rebalance select").focus(), document.activeElement.name === "by")`)
	b.do(chromedp.KeyEvent(kb.ArrowDown))
	b.awaitUpdate()
	b.press("#rebalance button")
	b.see("dialog", "the memory stays uneven") // for the big key
	b.do(chromedp.KeyEvent(kb.Escape))
	b.visit("overview")
	b.see("#findings", "Shard 4 has no slots")

	c.Ctl("rebalance --yes")
	b.see(`#shards [data-key="4"]`, "4,096")
	b.visit("charts")
	b.see("#marks", "4096 slots moved")
	b.await(`document.querySelector("#chart-memory .mark.move")`)
}

func (b *browser) drainAndReload(c *harness.Cluster) {
	primary, _ := c.Shard(hotKey)
	c.Settle()
	b.visit("overview")
	b.press(fmt.Sprintf(`[aria-label="Drain %s"]`, primary.Addr()))
	b.apply("is handed over to a replica")
	b.see("#banners", "Drain "+primary.Addr())
	b.do(chromedp.Reload())
	b.visit("operations")
	b.see("#operation", primary.Addr()+" has no primary")
	if primaries, _ := c.Settle(); slices.Contains(primaries, primary) {
		b.t.Error("the drained node is a primary")
	}
	b.visit("overview")
	b.press(fmt.Sprintf(`[aria-label="Undrain %s"]`, primary.Addr()))
	b.apply("may have primaries")
	b.see("#banners", "is no longer drained")
}

func TestSigningIn(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	url, stop := startConsole(t, c)
	bare, token, _ := strings.Cut(url, "?token=")
	b := newBrowser(t)
	for _, address := range []string{bare, bare + "?token=wrong"} {
		response, err := run(b, chromedp.NavigateResponse(address))
		harness.Must(t, err)
		b.see("#sign-in", "Sign in")
		if response.Status != 401 || strings.Contains(b.text("body"), c.Nodes[0].Addr()) {
			t.Errorf("%s gives %d, and shows:\n%s", address, response.Status, b.text("body"))
		}
	}
	b.see("#refusal", "That is not the token")
	b.shoot("sign-in")
	b.do(chromedp.KeyEvent(token + "\r"))
	b.see("#nodes", c.Nodes[0].Addr())

	b.do(chromedp.Navigate(url))
	b.see("#nodes", c.Nodes[0].Addr())
	b.await(`location.href === %q && document.cookie === ""`, bare)
	stop()
	b.see("#banners", "The console does not answer")
	b.see("#health", "Unknown")
}

// openFake shows a fake cluster.
func openFake(t *testing.T, sentinel *admintest.Sentinel) *browser {
	server, err := console.Listen(&admin.Client{Addrs: []string{sentinel.Addr}, Timeout: harness.Patience}, console.Options{Listen: "127.0.0.1:0"})
	harness.Must(t, err)
	admintest.Background(t, server.Serve)
	b := newBrowser(t)
	b.do(chromedp.Navigate(server.URL))
	return b
}

// The fake's moves stand still for as long as the test wants.
func TestARebalanceFromThePageOutlastsAReload(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 8, 3)
	sentinel.With(func() {
		sentinel.Grow(1)
		sentinel.Frozen = true
	})
	b := openFake(t, sentinel)
	b.press("#findings button")
	b.apply("4096 slots will move")
	b.see("#verdict", "4,096 slots moving")
	sentinel.With(sentinel.Step)
	b.do(chromedp.Reload())
	b.await(`document.querySelector("#banners progress")?.value === 1000`)
	b.visit("slots")
	b.see("#moves", "Shard 4")
	b.shoot("moving-slots")
	b.visit("operations")
	b.see("#operation-moves", "1,000 of")
	b.shoot("moving-operations")
	sentinel.With(func() { sentinel.Frozen = false })
	b.see("#operation", "The rebalance has finished")
}

func TestBeforeThereIsACluster(t *testing.T) {
	t.Parallel()
	sentinel := admintest.Start(t, 0, 0)
	b := openFake(t, sentinel)
	b.see("#findings", "clusterctl create")
	b.review("unformed")

	sentinel.With(func() { sentinel.Status.Forgotten = "a node knows one" })
	b.visit("overview")
	b.see("#findings", "clusterctl recover")
	b.see("#verdict", "do not have the cluster's present map")
	b.await(`!document.body.innerText.includes("clusterctl create")`)
}

// All that shows of a tab in the background is its title.
func TestNoStaleViewSaysHealthy(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 2, 1)
	b := openFake(t, sentinel)
	b.see("#health", "Healthy")
	b.press("header.top button")
	b.see("#health", "Paused")
	b.await(`document.title.includes("Paused")`)
	b.press("header.top button")
	b.await(`document.title.includes("Healthy")`)

	b.await(`(Object.defineProperty(document, "hidden", {value: true}), window.requestAnimationFrame = () => 0)`)
	sentinel.With(func() { sentinel.Status.Outdated = "the sentinels decide nothing" })
	b.await(`document.title.includes("Unknown")`)
}

func TestAThousandNodes(t *testing.T) {
	t.Parallel()
	sentinel, _ := admintest.StartReachable(t, 1000, 500)
	var down, other string
	sentinel.With(func() {
		sentinel.Frozen = true
		m := sentinel.Status.Map
		down, other = m.Node(m.Shard(400).Primary.ID).Addr, m.Node(m.Shard(499).Primary.ID).Addr
		delete(sentinel.Status.Nodes, m.Shard(400).Primary.ID)
	})
	b := openFake(t, sentinel)
	b.see("#verdict", "1 of 500 shards cannot serve")
	b.see("#shards tbody tr:first-child", "Shard 400")
	b.see("#nodes tbody tr:nth-child(2)", down)
	b.see("#nodes .pager", "of 1,000")
	b.await(`document.querySelectorAll("*").length < 2000`)
	linger(12 * time.Second)
	b.shoot("thousand-overview")

	b.press(`[aria-label="Filter nodes"]`)
	b.do(chromedp.KeyEvent(other))
	b.see("#nodes tbody tr:nth-child(2)", other)
	b.awaitUpdate()
	b.await(`document.activeElement.value === %q`, other)
	b.do(chromedp.KeyEvent("\t3"))
	b.see("h1", "Slots")
	b.shoot("thousand-slots")
}
