package memory_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

var soakFor = flag.Duration("soak", 0, "how long BenchmarkSoak runs")

const (
	soakLimit = 256
	// soakBound is in MiB. After the data come the backlog, and the bounds that docs/limits.md gives for a turn's
	// log, the AOF's queue, a spool's memory, spare output buffers, and the copies that a snapshot keeps.
	soakBound = 1.3*soakLimit + 16 + 16 + 16 + (16 + 4) + 8 + soakLimit/8
	trouble   = 8 * time.Second // how long a freeze or a stall lasts
)

// BenchmarkSoak overloads a primary and its replica, and harms both in turn. It needs root, for a disk that it can freeze.
func BenchmarkSoak(b *testing.B) {
	if *soakFor == 0 {
		b.Skip("run make soak")
	}
	primaryDisk, replicaDisk := mountDisk(b), mountDisk(b)
	primary := soakNode(b, primaryDisk)
	replica := soakNode(b, replicaDisk, "--replicaof", "127.0.0.1", strconv.Itoa(primary.Port))
	replica.CatchUp(primary)

	var (
		writers  sync.WaitGroup
		commands atomic.Int64
	)
	end := time.Now().Add(*soakFor)
	for i, add := range []func(*soakBatch){(*soakBatch).collections, (*soakBatch).bigValues, (*soakBatch).shortLives, (*soakBatch).garbage} {
		writers.Go(func() { commands.Add(soakWrites(b, primary, uint64(i), end, add)) })
	}
	for round := 0; time.Until(end) > 2*trouble; round++ {
		time.Sleep(trouble)
		if round%2 == 0 { // five kinds of trouble, so each comes with and without a snapshot
			primary.Do("BGSAVE")
			replica.Do("BGSAVE")
		}
		switch round % 5 {
		case 0:
			replica.Signal(syscall.SIGSTOP)
			time.Sleep(trouble)
			replica.Signal(syscall.SIGCONT)
		case 1:
			stall(b, primaryDisk)
		case 2:
			stall(b, replicaDisk)
		case 3:
			primary.Do("CLIENT KILL TYPE replica")
		case 4:
			primary.Do("BGREWRITEAOF")
		}
		b.Logf("round %d: peaks of %.0f and %.0f MiB", round, resident(b, primary)("VmHWM"), resident(b, replica)("VmHWM"))
	}
	writers.Wait()
	replica.CatchUp(primary)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(commands.Load()), "commands")
	b.ReportMetric(number(b, primary.Info("evicted_keys")), "evicted")
	b.ReportMetric(number(b, primary.Info("expired_keys")), "expired")
	b.ReportMetric(number(b, primary.Info("sync_full")), "full-resyncs")

	expectPeak(b, "primary", primary)
	expectPeak(b, "replica", replica)
	replica.Kill()
	primary.Kill()
	expectPeak(b, "primary-loading", primary.Start().Ready())
	expectPeak(b, "replica-loading", replica.Start().Ready())
}

func expectPeak(b *testing.B, name string, p *harness.Process) {
	peak := resident(b, p)("VmHWM")
	b.ReportMetric(peak, "MiB-"+name)
	if peak > soakBound {
		b.Errorf("%s: %.0f MiB, where the bound is %.0f", name, peak, soakBound)
	}
}

func soakNode(b *testing.B, dir string, options ...string) *harness.Process {
	p := harness.NewProcess(b, append([]string{"../../bin/slotkv-node", "--bind", "127.0.0.1", "--appendonly", "yes",
		"--maxmemory", fmt.Sprint(soakLimit, "mb"), "--maxmemory-policy", "allkeys-lru"}, options...)...)
	p.Dir = dir
	return p.Start().Ready()
}

func system(b *testing.B, command ...string) {
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		b.Fatalf("%v: %v: %s", command, err, out)
	}
}

func mountDisk(b *testing.B) string {
	image, dir := filepath.Join(b.TempDir(), "image"), b.TempDir()
	harness.Must(b, os.WriteFile(image, nil, 0o600))
	harness.Must(b, os.Truncate(image, 8<<30))
	system(b, "mkfs.ext4", "-q", image)
	system(b, "mount", "-o", "loop", image, dir)
	b.Cleanup(func() { system(b, "umount", dir) })
	return dir
}

func stall(b *testing.B, dir string) {
	system(b, "fsfreeze", "--freeze", dir)
	time.Sleep(trouble)
	system(b, "fsfreeze", "--unfreeze", dir)
}

// soakWrites sends batches until the end, and returns the number of commands. None may fail.
func soakWrites(b *testing.B, p *harness.Process, seed uint64, end time.Time, add func(*soakBatch)) (commands int64) {
	client := redis.NewClient(&redis.Options{Addr: p.Addr(), MaxRetries: -1, ReadTimeout: time.Minute, WriteTimeout: time.Minute})
	defer client.Close()
	pipeline := client.Pipeline()
	batch := &soakBatch{Rand: rand.New(rand.NewPCG(seed, 1)), filler: strings.Repeat("v", 4*mib)}
	batch.do = func(args ...any) { pipeline.Do(b.Context(), args...) }
	for time.Now().Before(end) {
		add(batch)
		results, _ := pipeline.Exec(b.Context())
		for _, result := range results {
			if err := result.Err(); err != nil && err != redis.Nil { //nolint:errorlint // it is not wrapped
				b.Errorf("%s: %v", result.Name(), err)
				return commands
			}
		}
		commands += int64(len(results))
	}
	return commands
}

type soakBatch struct {
	*rand.Rand
	do     func(args ...any)
	filler string
}

func (s *soakBatch) key(prefix string, among int) string { return fmt.Sprint(prefix, s.IntN(among)) }
func (s *soakBatch) text(most int) string                { return s.filler[:1+s.IntN(most)] }

func (s *soakBatch) collections() {
	for range 200 {
		s.do("SET", s.key("string:", 1_000_000), s.text(2000))
		s.do("HSET", s.key("hash:", 5000), s.key("f", 1000), s.text(200))
		s.do("RPUSH", s.key("list:", 5000), s.text(500))
		s.do("SADD", s.key("set:", 5000), s.key("m", 100_000))
		s.do("ZADD", s.key("zset:", 5000), s.Float64(), s.key("m", 100_000))
		s.do("XADD", s.key("stream:", 2000), "MAXLEN", "~", 1000, "*", "f", s.text(300))
		s.do("PFADD", s.key("hll:", 500), s.Uint64())
		s.do("BF.ADD", s.key("filter:", 500), s.Uint64())
		s.do("SETBIT", s.key("bits:", 200), s.IntN(1<<20), 1)
	}
	s.do("HGETALL", s.key("hash:", 5000))
	s.do("LRANGE", s.key("list:", 5000), 0, -1)
	s.do("UNLINK", s.key("list:", 5000), s.key("zset:", 5000))
}

func (s *soakBatch) bigValues() {
	s.do("SET", s.key("big:", 16), s.text(4*mib))
	s.do("GET", s.key("big:", 16))
	time.Sleep(50 * time.Millisecond) // 40 MiB a second, which the disks can take
}

func (s *soakBatch) shortLives() {
	for range 2000 {
		s.do("SET", s.key("brief:", 1<<40), s.text(200), "PX", 1+s.IntN(100))
	}
}

func (s *soakBatch) garbage() {
	for range 500 {
		s.do("ZADD", s.key("scores:", 2), s.Float64(), s.key("player", 20_000))
	}
	s.do("ZUNIONSTORE", "leaders", 2, "scores:0", "scores:1")
	time.Sleep(20 * time.Millisecond)
}
