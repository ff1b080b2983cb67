package cluster_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sys/unix"

	"github.com/slotkv/slotkv/test/harness"
)

var steadyFor = flag.Duration("steady", 0, "how long each of the Steady benchmarks watches its cluster; see `make steady`")

// alarms counts what a healthy cluster should do without.
type alarms struct{ failovers, fullResyncs, shardChanges int }

func alarmsSoFar(b *testing.B, c *harness.Cluster) (a alarms) {
	m := c.Status().Map
	a.failovers = int(m.Epoch)
	for _, shard := range m.Shards {
		a.shardChanges += int(shard.Version)
	}
	for _, node := range c.Nodes {
		count, err := strconv.Atoi(node.Info("sync_full"))
		harness.Must(b, err)
		a.fullResyncs += count
	}
	return a
}

// watch has some clients send pipelines of writes to a cluster for a while, and returns the alarms of that time.
func watch(b *testing.B, c *harness.Cluster, clients int) alarms {
	c.Settle()
	before := alarmsSoFar(b, c)
	client := c.Client()
	end := time.Now().Add(*steadyFor)
	var writes atomic.Int64
	var load sync.WaitGroup
	for range clients {
		load.Go(func() {
			for time.Now().Before(end) {
				done, err := client.Pipelined(b.Context(), func(p redis.Pipeliner) error {
					for range 100 {
						p.Set(b.Context(), fmt.Sprint("key", rand.IntN(100_000)), strings.Repeat("v", 100), 0)
					}
					return nil
				})
				if err != nil {
					b.Error(err)
					return
				}
				writes.Add(int64(len(done)))
			}
		})
	}
	load.Wait()
	time.Sleep(time.Until(end))

	after := alarmsSoFar(b, c)
	raised := alarms{after.failovers - before.failovers, after.fullResyncs - before.fullResyncs, after.shardChanges - before.shardChanges}
	b.Logf("%d writes a second; %+v", writes.Load()/int64(steadyFor.Seconds()), raised)
	return raised
}

func steadyCluster(b *testing.B, replicas int) *harness.Cluster {
	return harness.NewCluster(b, harness.Shape{Sentinels: 3, Shards: 3, Replicas: replicas})
}

func skipUnlessAsked(b *testing.B) {
	if *steadyFor < time.Second {
		b.Skip("run `make steady`")
	}
}

func BenchmarkSteadyOnSaturatedCores(b *testing.B) {
	skipUnlessAsked(b)
	c := steadyCluster(b, 1)
	for range 2 * runtime.NumCPU() {
		spinner := exec.CommandContext(b.Context(), "sh", "-c", "while :; do :; done")
		harness.Must(b, spinner.Start())
		b.Cleanup(func() { _ = spinner.Wait() })
	}
	if raised := watch(b, c, 16); raised.failovers > 0 || raised.fullResyncs > 0 {
		b.Error("load alone has caused a failover or a full resync")
	}
}

func BenchmarkSteadyOnASlowNetwork(b *testing.B) {
	skipUnlessAsked(b)
	delayLoopback(b, 20*time.Millisecond, 5*time.Millisecond)
	for _, clients := range []int{0, 16} {
		b.Run(fmt.Sprint(clients, " clients"), func(b *testing.B) {
			// With a second replica the first has the least time to spare.
			if watch(b, steadyCluster(b, 2), clients) != (alarms{}) {
				b.Error("the in-sync sets have changed")
			}
		})
	}
}

// detour routes what this network namespace sends to itself out of a device, and takes in what comes back from there.
const detour = `ip link set lo up
ip link set slow up txqueuelen 10000
for option in accept_local route_localnet; do echo 1 > /proc/sys/net/ipv4/conf/all/$option; done
ip route add 127.0.0.0/8 dev slow src 127.0.0.1 table 7
ip rule add priority 2 lookup local
ip rule add priority 1 iif lo lookup 7
ip rule del priority 0`

// delayLoopback holds up each packet by itself, so that jitter also reorders them. Not every kernel has netem.
func delayLoopback(b *testing.B, delay, jitter time.Duration) {
	if up, err := exec.Command("ip", "link", "show", "up").Output(); err != nil || len(up) > 0 {
		b.Fatal("this needs iproute2, and a new network namespace: run `make steady`")
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	harness.Must(b, err)
	request, err := unix.NewIfreq("slow")
	harness.Must(b, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	harness.Must(b, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	device := os.NewFile(uintptr(fd), "slow")
	b.Cleanup(func() { _ = device.Close() })
	if output, err := exec.Command("sh", "-ec", detour).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	go func() {
		for {
			packet := make([]byte, 1500)
			n, err := device.Read(packet)
			if err != nil {
				return
			}
			time.AfterFunc(delay-jitter+rand.N(2*jitter), func() { _, _ = device.Write(packet[:n]) })
		}
	}()
}
