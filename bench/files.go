package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A kind is a type of value, as the command that adds to one and the words of its i-th member.
type kind struct {
	name, command string
	member        func(i int) []string
}

func token(i int) string { return fmt.Sprintf("%016x", scramble(i)) }

func collections() []kind {
	name := func(i int) string { return "user:" + strconv.Itoa(i) }
	return []kind{
		{"hashes", "HSET", func(i int) []string { return []string{name(i), token(i)} }},
		{"sets of strings", "SADD", func(i int) []string { return []string{name(i)} }},
		{"sets of integers", "SADD", func(i int) []string { return []string{strconv.Itoa(i*100 + int(scramble(i)%100))} }},
		{"sorted sets", "ZADD", func(i int) []string { return []string{strconv.Itoa(int(scramble(i) % 1e6)), name(i)} }},
		{"lists", "RPUSH", func(i int) []string { return []string{"job:" + token(i)} }},
		{"streams", "XADD", func(i int) []string { return []string{"*", "sensor", strconv.Itoa(i % 50), "reading", token(i)} }},
	}
}

// commands returns what stores so many members, in keys of a given size.
func (k kind) commands(members, perKey int) (all [][]string) {
	perCommand := 1000
	if k.command == "XADD" {
		perCommand = 1
	}
	for i := range members {
		if i%perKey%perCommand == 0 {
			all = append(all, []string{k.command, "key:" + strconv.Itoa(i/perKey)})
		}
		last := &all[len(all)-1]
		*last = append(*last, k.member(i)...)
	}
	return all
}

// A dataset is one line of the table of loading.
type dataset struct {
	name string
	kind
	members, perKey int
}

func (b *bench) datasets() []dataset {
	few, many := max(b.keys/8, 1), max(b.keys/2, 1) // few, where each takes a command
	all := []dataset{
		{"strings", kind{command: "SET", member: func(i int) []string { return []string{token(i) + token(-i)} }}, few, 1},
		{"strings with a TTL", kind{command: "SET", member: func(i int) []string { return []string{token(i) + token(-i), "EX", "3600"} }}, few, 1},
	}
	for _, k := range collections() {
		members := many
		if k.command == "XADD" {
			members = few
		}
		for _, size := range []int{10, 100, 500} {
			all = append(all, dataset{fmt.Sprintf("%s of %d", k.name, size), k, members, size})
		}
		all = append(all, dataset{k.name + ", one key", k, members, members})
	}
	return all
}

func (b *bench) loading() {
	t := b.table("Loading and a full resync", slices.Concat([]string{"Data"}, b.against("Loading"),
		[]string{"CPU ns for each member", "Resync: the primary", "The replica"})...)
	var starting []float64
	for _, d := range b.datasets() {
		b.try("Loading "+d.name, func() {
			if starting == nil {
				starting = b.each(func(program string) float64 { return b.startingCost(program, nil) })
			}
			commands := d.commands(d.members, d.perKey)
			var sending, receiving []float64
			loading := b.each(func(program string) float64 {
				p := b.node(program, "--repl-diskless-sync-delay", "0")
				b.send(p, commands)
				b.send(p, [][]string{{"SAVE"}})
				sent, received := b.resync(p, program)
				sending, receiving = append(sending, float64(sent)), append(receiving, float64(received))
				cpu := b.startingCost(program, p) - starting[len(sending)-1]
				return max(cpu, 1) / float64(d.members)
			})
			t.add(slices.Concat([]string{d.name}, b.gains("loading "+d.name, perCPU, loading), []string{
				figures("%.0f", loading),
				together(b.gains("resync of "+d.name+", the primary", perCPU, sending)),
				together(b.gains("resync of "+d.name+", the replica", perCPU, receiving)),
			})...)
		})
	}
}

// startingCost returns the median CPU time of a start from the snapshot that a server has saved, or from none.
func (b *bench) startingCost(program string, saved *server) float64 {
	costs := make([]float64, 3)
	for i := range costs {
		dir := b.folder()
		if saved != nil {
			b.ok(os.Link(filepath.Join(saved.dir, "dump.rdb"), filepath.Join(dir, "dump.rdb")))
		}
		p := b.nodeIn(dir, program)
		costs[i] = float64(p.cpu())
		if saved != nil {
			b.sameKeys(saved, p)
		}
	}
	slices.Sort(costs)
	return costs[1]
}

// resync gives a server a new replica, and returns the CPU time that this takes each of them.
func (b *bench) resync(primary *server, program string) (sent, received time.Duration) {
	replica := b.node(program)
	sent, received = primary.cpuWithChildren(), replica.cpu()
	b.send(replica, [][]string{append([]string{"REPLICAOF"}, strings.Split(primary.addr, ":")...)})
	b.await("the replica follows", func() bool { return replica.info("replication", "master_link_status") == "up" })
	received = replica.cpu() - received
	b.await("the primary's child has ended", func() bool { return primary.info("persistence", "rdb_bgsave_in_progress") == "0" })
	sent = primary.cpuWithChildren() - sent
	b.sameKeys(primary, replica)
	return sent, received
}

func (b *bench) sameKeys(original, copied *server) {
	want, got := original.client.DBSize(context.Background()).Val(), copied.client.DBSize(context.Background()).Val()
	if got != want || want == 0 {
		b.ok(fmt.Errorf("a copy of %d keys has %d", want, got))
	}
}

// article is about a kilobyte of JSON.
func article(n int) string {
	text := fmt.Sprintf(`{"slug":"post-%d","etag":"%s","comments":[`, n, token(n))
	for i := range 8 {
		x := scramble(8*n + i)
		text += fmt.Sprintf(`{"author":"reader%d","posted":"2026-%02d-%02dT10:%02d:00Z","likes":%d,"hidden":false,"body":"%s"},`,
			x%9000, 1+x%12, 1+x%28, x%60, x%300, sentence[x%50:][:30])
	}
	return text + "null]}"
}

func (b *bench) fileSize() {
	t := b.table("The size of a snapshot", slices.Concat([]string{"Data"}, b.against("Items per byte"), []string{"Bytes for each"})...)
	documents := max(b.keys/40, 1)
	commands := kind{command: "SET", member: func(i int) []string { return []string{article(i)} }}.commands(documents, 1)
	sizes := b.each(func(program string) float64 {
		p := b.node(program)
		b.send(p, commands)
		b.send(p, [][]string{{"SAVE"}})
		file, err := os.Stat(filepath.Join(p.dir, "dump.rdb"))
		if !b.ok(err) {
			return missing
		}
		return float64(file.Size()) / float64(documents)
	})
	t.add(slices.Concat([]string{"JSON documents of 1 KB"}, b.gains("a snapshot of documents", perByte, sizes), []string{figures("%.0f", sizes)})...)
}

func (b *bench) functions() {
	t := b.table("Loading functions", slices.Concat([]string{"Work"}, b.against("Per CPU second"), []string{"CPU µs for each"})...)
	commands := make([][]string, max(b.keys/1000, 1))
	for i := range commands {
		commands[i] = []string{"FUNCTION", "LOAD", fmt.Sprintf(`#!lua name=tenant%d
redis.register_function("spend%[1]d", function(keys, args) return redis.call("decrby", keys[1], args[1]) end)`, i)}
	}
	costs := b.each(func(program string) float64 {
		p := b.node(program)
		if !p.has("FUNCTION") {
			return missing
		}
		before := p.cpu()
		b.send(p, commands)
		return float64((p.cpu() - before).Microseconds()) / float64(len(commands))
	})
	name := fmt.Sprintf("FUNCTION LOAD of %d libraries", len(commands))
	t.add(slices.Concat([]string{name}, b.gains(name, perCPU, costs), []string{figures("%.1f", costs)})...)
}
