package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A sample is one round of a load on one server.
type sample struct {
	outcome
	cpu time.Duration
}

func (s sample) perSecond() float64  { return float64(s.commands) / s.took.Seconds() }
func (s sample) nanosEach() float64  { return float64(s.cpu) / float64(s.commands) }
func (s sample) slowMicros() float64 { return float64(s.quantile(0.999).Microseconds()) }

func (s sample) millis(quantile float64) string {
	return fmt.Sprintf("%.0f ms", s.quantile(quantile).Seconds()*1000)
}

func (b *bench) drive(p *server, l load, enough func(time.Duration) bool) sample {
	before := p.cpu()
	var o outcome
	if b.err == nil {
		var err error
		o, err = l.run(p.addr, enough)
		b.ok(err)
	}
	if b.err != nil {
		o.latencies = []time.Duration{0}
	}
	return sample{o, p.cpu() - before}
}

func (b *bench) fill(p *server, l load) sample {
	l.fill = true
	return b.drive(p, l, func(time.Duration) bool { return false })
}

// alternate runs a load on each server in turn, round after round, so that a change in the machine's
// mood falls on all alike. It returns each round's samples.
func (b *bench) alternate(l load, servers ...*server) (rounds [][]sample) {
	for range b.rounds {
		var round []sample
		for _, p := range servers {
			round = append(round, b.drive(p, l, func(elapsed time.Duration) bool { return elapsed >= b.round }))
		}
		rounds = append(rounds, round)
	}
	return rounds
}

// over returns the lowest, median and highest of a figure.
func over(rounds [][]sample, figure func(round []sample) float64) (low, median, high float64) {
	var all []float64
	for _, round := range rounds {
		all = append(all, figure(round))
	}
	slices.Sort(all)
	return all[0], all[len(all)/2], all[len(all)-1]
}

func median(rounds [][]sample, server int, figure func(sample) float64) float64 {
	_, middle, _ := over(rounds, func(round []sample) float64 { return figure(round[server]) })
	return middle
}

func (b *bench) speed() {
	t := b.table("Speed", "Work", "Per CPU second", "Range", "Throughput", "Thousands a second", "p99.9, ms")
	for _, sc := range b.scenes() {
		sc.works = slices.DeleteFunc(sc.works, func(w work) bool { return !b.wants(sc.title + " " + w.name) })
		if len(sc.works) == 0 {
			continue
		}
		var ours, theirs *server
		if sc.replicated {
			ours, theirs = b.shard(b.ours), b.replicated(b.rival)
		} else {
			ours, theirs = b.node(b.ours, sc.options...), b.node(b.rival, sc.options...)
		}
		for _, l := range sc.data {
			b.fill(ours, l)
			b.fill(theirs, l)
		}
		for _, w := range sc.works {
			rounds := b.alternate(w.load, ours, theirs)
			low, gain, high := over(rounds, func(r []sample) float64 { return r[1].nanosEach() / r[0].nanosEach() })
			_, throughput, _ := over(rounds, func(r []sample) float64 { return r[0].perSecond() / r[1].perSecond() })
			b.bars = append(b.bars, bar{w.name, gain, throughput})
			t.add(w.name, times(gain), fmt.Sprintf("%.2f to %.2f", low, high), times(throughput),
				fmt.Sprintf("%.0f / %.0f", median(rounds, 0, sample.perSecond)/1000, median(rounds, 1, sample.perSecond)/1000),
				fmt.Sprintf("%.1f / %.1f", median(rounds, 0, sample.slowMicros)/1000, median(rounds, 1, sample.slowMicros)/1000))
		}
		b.strike()
	}
}

func times(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

// growth fills a new server, and returns its bytes for each item and how the filling went.
func (b *bench) growth(p *server, l load) (float64, sample) {
	before := p.memory()
	filling := b.fill(p, l)
	return (p.memory() - before) / float64(l.numbers), filling
}

func (b *bench) memory() {
	t := b.table("Memory", "Data", "Items per byte", "Bytes for each item")
	for _, w := range b.shapes() {
		if b.wants("Memory " + w.name) {
			ours, _ := b.growth(b.node(b.ours), w.load)
			theirs, _ := b.growth(b.node(b.rival), w.load)
			b.strike()
			t.add(w.name, times(theirs/ours), fmt.Sprintf("%.1f / %.1f", ours, theirs))
		}
	}
}

// scale also overwrites the keys. That resizes no table, so it shows the delays that are the machine's.
func (b *bench) scale() {
	t := b.table("Growth", "Keys", "Bytes for each", "Replies while filling: p99.99", "Slowest", "While overwriting: p99.99", "Slowest")
	for _, size := range []struct {
		times      int
		key, label string
	}{{1, "key:#", ""}, {3, "key:#", ""}, {10, "key:#", ""}, {10, "{t}:#", ", one hash tag"}} {
		p, l := b.node(b.ours), b.command("SET "+size.key+" value").among(size.times*b.keys).by(4, 16)
		each, filling := b.growth(p, l)
		again := b.fill(p, l)
		t.add(strconv.Itoa(l.numbers)+size.label, fmt.Sprintf("%.1f", each), filling.millis(0.9999), filling.millis(1), again.millis(0.9999), again.millis(1))
		b.strike()
	}
}

// expiry counts a server's CPU time from the deadline of many fields until it has removed them all by itself.
func (b *bench) expiry() {
	const timeToFill = 15 * time.Second
	fields := max(b.keys/2, 1)
	t := b.table("Expiry", "Work", "Per CPU second", "CPU ns for each field", "Seconds until all are gone")
	var each, took [2]float64
	for i, program := range []string{b.ours, b.rival} {
		p, deadline := b.node(program), time.Now().Add(timeToFill)
		b.fill(p, b.command(fmt.Sprintf("HSETEX timed PXAT %d FIELDS 1 # value", deadline.UnixMilli())).among(fields))
		if time.Now().After(deadline) {
			b.ok(fmt.Errorf("%s took more than %v to be given %d fields", program, timeToFill, fields))
		}
		time.Sleep(time.Until(deadline))
		before := p.cpu()
		b.await("the fields are gone", func() bool { return p.info("keyspace", "db0") == "" })
		each[i] = float64(p.cpu()-before) / float64(fields)
		took[i] = time.Since(deadline).Seconds()
		b.strike()
	}
	t.add(fmt.Sprintf("%d fields of one hash die at once", fields), times(each[1]/each[0]),
		fmt.Sprintf("%.0f / %.0f", each[0], each[1]), fmt.Sprintf("%.1f / %.1f", took[0], took[1]))
}

func (b *bench) snapshot() {
	t := b.table("A snapshot under writes", "Server", "Took", "Slowest reply", "Memory at the peak")
	for _, program := range []string{b.ours, b.rival} {
		p, writes := b.node(program), b.command("SET key:# value")
		b.fill(p, writes)
		var saved atomic.Bool
		var watcher stage
		var took time.Duration
		before, peak := p.memory(), 0.0
		go func() {
			defer saved.Store(true)
			began := time.Now()
			watcher.ok(p.client.BgSave(context.Background()).Err())
			watcher.await("the snapshot is done", func() bool {
				peak = max(peak, p.memory())
				time.Sleep(80 * time.Millisecond) // reading a process's memory map delays it
				return p.info("persistence", "rdb_bgsave_in_progress") == "0"
			})
			took = time.Since(began)
		}()
		if during := b.drive(p, writes, func(time.Duration) bool { return saved.Load() }); b.err == nil && b.ok(watcher.err) {
			t.add(version(p), fmt.Sprintf("%.1f s", took.Seconds()), during.millis(1), fmt.Sprintf("%+.0f%%", 100*(peak/before-1)))
		}
		b.strike()
	}
}

func (b *bench) floor() {
	defer b.strike()
	t := b.table("The kernel's floor", "Work", "CPU ns of a loop that does no work", "slotkv", "Rival", "The floor's share of slotkv's")
	get, ours, theirs := b.command("GET key:#"), b.node(b.ours), b.node(b.rival)
	b.fill(ours, b.command("SET key:# value"))
	b.fill(theirs, b.command("SET key:# value"))
	idle := b.launch(b.freePort(), os.Args[0], "-floor", strconv.Itoa(len(get.frame())))
	for _, w := range []work{{"GET, one client, unpipelined", get.by(1, 1)}, {"GET, unpipelined", get.by(50, 1)}, {"GET", get}} {
		rounds := b.alternate(w.load, idle, ours, theirs)
		nanos := func(server int) string { return fmt.Sprintf("%.0f", median(rounds, server, sample.nanosEach)) }
		_, share, _ := over(rounds, func(r []sample) float64 { return r[0].nanosEach() / r[1].nanosEach() })
		t.add(w.name, nanos(0), nanos(1), nanos(2), fmt.Sprintf("%.0f%%", 100*share))
	}
}

func (b *bench) threads() {
	t := b.table("I/O threads", "io-threads", "The engine thread's CPU ns for an unpipelined GET", "Ceiling, thousands a second")
	for _, count := range []string{"1", "2"} {
		p := b.node(b.ours, "--io-threads", count)
		b.fill(p, b.command("SET key:# value"))
		engine := func() float64 {
			if count == "1" {
				return float64(p.cpu())
			}
			seconds, err := strconv.ParseFloat(p.info("cpu", "used_cpu_main_thread"), 64)
			b.ok(err)
			return seconds * float64(time.Second)
		}
		before, commands := engine(), 0
		for _, round := range b.alternate(b.command("GET key:#").by(50, 1), p) {
			commands += round[0].commands
		}
		each := (engine() - before) / float64(commands)
		t.add(count, fmt.Sprintf("%.0f", each), fmt.Sprintf("%.0f", 1e6/each))
		b.strike()
	}
}

// version returns a server's name and version, as it gives them.
func version(p *server) string {
	name := p.info("server", "server_name")
	if name == "" {
		name = "redis"
	}
	return strings.TrimSpace(name + " " + p.info("server", name+"_version"))
}
