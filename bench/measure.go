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

func (s sample) perSecond() float64 { return float64(s.commands) / s.took.Seconds() }
func (s sample) nanosEach() float64 { return float64(s.cpu) / float64(s.commands) }
func (s sample) thousands() float64 { return s.perSecond() / 1000 }

func (s sample) slowMillis() float64 {
	if s.commands == 0 {
		return missing
	}
	return s.quantile(0.999).Seconds() * 1000
}

func (s sample) millis(quantile float64) string {
	return fmt.Sprintf("%.0f ms", s.quantile(quantile).Seconds()*1000)
}

func (b *bench) drive(p *server, l load, enough func(time.Duration) bool) (s sample) {
	if b.err != nil {
		return s
	}
	var err error
	before := p.cpu()
	if p.tls != nil && !l.fill {
		s.outcome, err = l.runTLS(p.tlsAddr, p.tls, func() { before = p.cpu() }, enough)
	} else {
		s.outcome, err = l.run(p.addr, enough)
	}
	b.ok(err)
	s.cpu = p.cpu() - before
	return s
}

func (b *bench) fill(p *server, l load) sample {
	l.fill = true
	return b.drive(p, l, func(time.Duration) bool { return false })
}

// alternate runs a load on each server in turn, round after round, so that a change in the machine's
// mood falls on all alike. It returns each round's samples. A nil server's are empty, and their figures missing.
func (b *bench) alternate(l load, servers ...*server) (rounds [][]sample) {
	for range b.rounds {
		var round []sample
		for _, p := range servers {
			var s sample
			if p != nil {
				s = b.drive(p, l, func(elapsed time.Duration) bool { return elapsed >= b.round })
			}
			round = append(round, s)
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

// medians returns a figure of each server.
func medians(rounds [][]sample, figure func(sample) float64) (values []float64) {
	for server := range rounds[0] {
		_, middle, _ := over(rounds, func(round []sample) float64 { return figure(round[server]) })
		values = append(values, middle)
	}
	return values
}

func (b *bench) speed() {
	t := b.table("Speed", slices.Concat([]string{"Work"}, b.against("Per CPU second"), []string{"Range", "Throughput", "Thousands a second", "p99.9, ms"})...)
	for _, sc := range b.scenes() {
		sc.works = slices.DeleteFunc(sc.works, func(w work) bool { return !b.only.MatchString(sc.title + " " + w.name) })
		if len(sc.works) == 0 {
			continue
		}
		var servers []*server
		for _, program := range b.programs {
			servers = append(servers, b.prepare(sc, program))
		}
		if b.err != nil {
			sc.works = nil
		}
		b.excuse(sc.title)
		for _, w := range sc.works {
			b.compare(t, w, sc, servers)
			b.excuse(w.name)
		}
		b.strike()
	}
}

// prepare starts a program for a scene. It returns nil for a rival that cannot take the data.
func (b *bench) prepare(sc scene, program string) (p *server) {
	switch {
	case sc.replicated && program == b.ours:
		p = b.shard(program)
	case sc.replicated:
		p = b.replicated(program)
	case sc.secured:
		p = b.secured(program)
	default:
		p = b.node(program, sc.options...)
	}
	for _, l := range sc.data {
		if !p.has(l.command[0]) {
			return nil
		}
		b.fill(p, l)
	}
	b.send(p, sc.setup)
	b.subscribe(p, sc.subscribers)
	return p
}

// compare adds a line to the table of speeds.
func (b *bench) compare(t *table, w work, sc scene, servers []*server) {
	able := make([]*server, len(servers))
	for i, p := range servers {
		if p != nil && p.has(w.command[0]) {
			able[i] = p
		}
	}
	rounds := b.alternate(w.load, able...)
	for _, p := range able {
		if p != nil && sc.subscribers > 0 {
			b.stillSubscribed(p, sc.subscribers)
		}
	}
	var gains, throughputs []float64
	var ranges []string
	for rival := 1; rival < len(servers); rival++ {
		low, gain, high := over(rounds, func(r []sample) float64 { return r[rival].nanosEach() / r[0].nanosEach() })
		_, throughput, _ := over(rounds, func(r []sample) float64 { return r[0].perSecond() / r[rival].perSecond() })
		gains, throughputs = append(gains, gain), append(throughputs, throughput)
		ranges = append(ranges, figure(fmt.Sprintf("%.2f to %%.2f", low), high))
	}
	if b.err == nil {
		b.bars = append(b.bars, bar{w.name, gains})
	}
	t.add(slices.Concat([]string{w.name}, b.ratios(w.name, perCPU, gains), []string{
		together(ranges), together(b.ratios(w.name, inThroughput, throughputs)),
		figures("%.0f", medians(rounds, sample.thousands)), figures("%.1f", medians(rounds, sample.slowMillis)),
	})...)
}

// growth fills a new server, and returns its bytes for each item and how the filling went.
func (b *bench) growth(p *server, l load) (float64, sample) {
	before := p.memory()
	filling := b.fill(p, l)
	return (p.memory() - before) / float64(l.numbers), filling
}

func (b *bench) memory() {
	t := b.table("Memory", slices.Concat([]string{"Data"}, b.against("Items per byte"), []string{"Bytes for each item"})...)
	for _, w := range b.shapes() {
		b.try("Memory "+w.name, func() {
			sizes := b.each(func(program string) float64 {
				p := b.node(program)
				if !p.has(w.command[0]) {
					return missing
				}
				each, _ := b.growth(p, w.load)
				return each
			})
			t.add(slices.Concat([]string{w.name}, b.gains("memory for "+w.name, perByte, sizes), []string{figures("%.1f", sizes)})...)
		})
	}
}

// scale also overwrites the keys. That resizes no table, so it shows the delays that are the machine's.
func (b *bench) scale() {
	t := b.table("Growth", "Keys", "Bytes for each", "Replies while filling: p99.99", "Slowest", "While overwriting: p99.99", "Slowest")
	for _, size := range []struct {
		times      int
		key, label string
	}{{1, "key:#", ""}, {4, "key:#", ""}, {4, "{t}:#", ", one hash tag"}} {
		p, l := b.node(b.ours), b.command("SET "+size.key+" value").among(size.times*b.keys).by(4, 16)
		each, filling := b.growth(p, l)
		again := b.fill(p, l)
		t.add(strconv.Itoa(l.numbers)+size.label, fmt.Sprintf("%.1f", each), filling.millis(0.9999), filling.millis(1), again.millis(0.9999), again.millis(1))
		b.strike()
	}
}

// expiry counts a server's CPU time from the deadline of many fields until it has removed them all by itself.
func (b *bench) expiry() {
	const timeToFill = 2 * time.Second
	fields := max(b.keys/20, 1)
	t := b.table("Expiry", slices.Concat([]string{"Work"}, b.against("Per CPU second"), []string{"CPU ns for each field", "Seconds until all are gone"})...)
	var took []float64
	costs := b.each(func(program string) float64 {
		p := b.node(program)
		if !p.has("HSETEX") {
			took = append(took, missing)
			return missing
		}
		deadline := time.Now().Add(timeToFill)
		b.fill(p, b.command(fmt.Sprintf("HSETEX timed PXAT %d FIELDS 1 # value", deadline.UnixMilli())).among(fields))
		if time.Now().After(deadline) {
			b.ok(fmt.Errorf("%s took more than %v to be given %d fields", program, timeToFill, fields))
		}
		time.Sleep(time.Until(deadline))
		before := p.cpu()
		b.await("the fields are gone", func() bool { return p.info("keyspace", "db0") == "" })
		took = append(took, time.Since(deadline).Seconds())
		return float64(p.cpu()-before) / float64(fields)
	})
	name := fmt.Sprintf("%d fields of one hash die at once", fields)
	t.add(slices.Concat([]string{name}, b.gains(name, perCPU, costs), []string{figures("%.0f", costs), figures("%.1f", took)})...)
}

func (b *bench) snapshot() {
	t := b.table("A snapshot under writes", "Server", "Took", "Slowest reply", "Memory at the peak")
	for _, program := range b.programs {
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
	t := b.table("The kernel's floor", slices.Concat([]string{"Work", "CPU ns of a loop that does no work"}, b.versions, []string{"The floor's share of slotkv's"})...)
	get := b.command("GET key:#")
	servers := []*server{b.launch(b.folder(), b.freePort(), os.Args[0], "-floor", strconv.Itoa(len(get.frame())))}
	for _, program := range b.programs {
		servers = append(servers, b.prepare(scene{data: []load{b.command("SET key:# value")}}, program))
	}
	for _, w := range []work{{"GET, one client, unpipelined", get.by(1, 1)}, {"GET, unpipelined", get.by(50, 1)}, {"GET", get}} {
		rounds, cells := b.alternate(w.load, servers...), []string{w.name}
		for _, nanos := range medians(rounds, sample.nanosEach) {
			cells = append(cells, figure("%.0f", nanos))
		}
		_, share, _ := over(rounds, func(r []sample) float64 { return r[0].nanosEach() / r[1].nanosEach() })
		t.add(append(cells, fmt.Sprintf("%.0f%%", 100*share))...)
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
