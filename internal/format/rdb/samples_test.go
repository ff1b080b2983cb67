package rdb

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/pkg/replication"
)

const farAway = "4102444800000" // the year 2100

var sampleStamp = replication.Stamp{
	History: replication.History{ID: strings.Repeat("a", 40), Epoch: 7, PrevID: strings.Repeat("b", 40), PrevEpoch: 6, Fork: 100},
	Offset:  812, DB: 3,
}

// file returns a sealed file with the given version and items.
func file(version string, items ...[]byte) []byte {
	var out bytes.Buffer
	sealer := NewSealer(&out)
	_, _ = sealer.Write(slices.Concat([]byte(version), slices.Concat(items...), []byte{opEOF}))
	_ = sealer.Close()
	return out.Bytes()
}

// ourFile returns a sealed file of ours.
func ourFile(write func(*Encoder)) []byte {
	var e Encoder
	e.Header()
	write(&e)
	return file("", e.Buf)
}

func (e *Encoder) collection(t Type, key string, count int, texts ...string) {
	e.Key(t, []byte(key))
	e.Length(count)
	for _, text := range texts {
		e.text(text)
	}
}

// formatOne writes what testdata/format-1.rdb holds.
func formatOne(e *Encoder) {
	e.Stamp(sampleStamp)
	e.Key(String, []byte("plain"))
	e.String([]byte("a\r\n\x00b"))
	e.Deadline(4102444800000)
	e.Key(String, []byte("mortal"))
	e.String(nil)
	e.SelectDB(3)
	e.Deadline(4102444800000)
	e.collection(List, "list", 3, "a", "b", "a")
	e.collection(Set, "set", 2, "x", "y")
	e.collection(Hash, "hash", 1, "field", "value")
	e.collection(ZSet, "zset", 2, "low")
	e.Float(math.Inf(-1))
	e.text("tenth")
	e.Float(0.1)
	e.Command([]byte("BF.LOADCHUNK"), []byte("filter"), []byte("1"), []byte("\x00\xff"))
}

var formatOneCommands = [][]string{
	{"SELECT", "0"}, {"SET", "plain", "a\r\n\x00b"}, {"SET", "mortal", "", "PXAT", farAway},
	{"SELECT", "3"}, {"RPUSH", "list", "a", "b", "a"}, {"PEXPIREAT", "list", farAway},
	{"SADD", "set", "x", "y"}, {"HSET", "hash", "field", "value"}, {"ZADD", "zset", "-inf", "low", "0.1", "tenth"},
	{"BF.LOADCHUNK", "filter", "1", "\x00\xff"},
}

// zip builds a ziplist from encoded elements.
func zip(elements ...string) string {
	var body []byte
	var last, previous int
	for _, element := range elements {
		last = len(body)
		if previous < 0xFE {
			body = append(body, byte(previous))
		} else {
			body = binary.LittleEndian.AppendUint32(append(body, 0xFE), uint32(previous))
		}
		body = append(body, element...)
		previous = len(body) - last
	}
	head := binary.LittleEndian.AppendUint32(nil, uint32(len(body)+11))
	head = binary.LittleEndian.AppendUint32(head, uint32(last+10))
	head = binary.LittleEndian.AppendUint16(head, uint16(len(elements)))
	return string(slices.Concat(head, body, []byte{0xFF}))
}

// oldFile has the encodings of Redis 6 and before, which no server at hand writes. TestValkeyReadsTheSame
// checks that it means what we take it to.
func oldFile() []byte {
	var e Encoder
	packed := func(t Type, key, value string) {
		e.Key(t, []byte(key))
		e.text(value)
	}
	e.Buf = append(e.Buf, opSelectDB, 0, opResizeDB, 5, 1, opDeadline, 0xFF, 0xFF, 0xFF, 0x7F, opIdle, 9)
	packed(listZiplist, "numbers", zip("\xF1", "\xFD", "\xFE\x80", "\xC0\x00\x80", "\xF0\x00\x00\x80",
		"\xD0\x00\x00\x00\x80", "\xE0\x00\x00\x00\x00\x00\x00\x00\x80"))
	e.Buf = append(e.Buf, opFrequency, 200)
	e.collection(listZiplists, "texts", 2, zip("\x01a", "\x41\x2C"+strings.Repeat("m", 300), "\x00"),
		zip("\x80\x00\x00\x40\x00"+strings.Repeat("l", 1<<14)))
	packed(hashZiplist, "hash", zip("\x01f", "\xF2"))
	packed(zsetZiplist, "small", zip("\x01a", "\xF2", "\x01b", "\x031.5"))
	e.collection(zsetText, "zset", 3)
	e.Buf = append(e.Buf, "\x01a\xFF\x01b\x042.25\x01c\xFE"...)
	return file("REDIS0009", e.Buf)
}

var oldCommands = [][]string{
	{"SELECT", "0"},
	{"RPUSH", "numbers", "0", "12", "-128", "-32768", "-8388608", "-2147483648", "-9223372036854775808"},
	{"PEXPIREAT", "numbers", "2147483647000"},
	{"RPUSH", "texts", "a", strings.Repeat("m", 300), "", strings.Repeat("l", 1<<14)},
	{"HSET", "hash", "f", "1"}, {"ZADD", "small", "1", "a", "1.5", "b"}, {"ZADD", "zset", "-inf", "a", "2.25", "b", "inf", "c"},
}

// everyEncoding makes Valkey use each encoding that it has. testdata/valkey-9.rdb is its dump afterwards.
func everyEncoding() [][]string {
	edges := []string{"", "text", "007", strings.Repeat("x", 63), strings.Repeat("y", 64)}
	for _, bits := range []int{7, 12, 15, 23, 31, 63} {
		edges = append(edges, strconv.Itoa(1<<bits-1), strconv.Itoa(-1<<bits))
	}
	commands := [][]string{
		{"SADD", "ints16", "-5", "7"}, {"SADD", "ints32", "-5", "70000"}, {"SADD", "ints64", "-5000000000", "7"},
		{"ZADD", "small zset", "-inf", "a", "-3", "b", "0.1", "c", "1e+300", "d", "inf", "e"},
		{"SET", "mortal", "v", "PXAT", farAway}, {"PEXPIREAT", "ints16", farAway},
	}
	for i, edge := range edges {
		commands = append(commands, []string{"SET", fmt.Sprint("string", i), edge}, []string{"SADD", "small set", edge},
			[]string{"HSET", "small hash", edge, edge}, []string{"RPUSH", "small list", edge})
	}
	for _, size := range []int{125, 126, 4095, 4096, 16377, 16378, 16379, 70000} { // where a listpack's sizes widen
		commands = append(commands, []string{"RPUSH", "long list", strings.Repeat("z", size)})
	}
	commands = append(commands, []string{"SELECT", "9"}, []string{"SET", "compressed", strings.Repeat("abcdefg", 1000)})
	for i := range 600 {
		member := fmt.Sprint("m", i)
		commands = append(commands, []string{"SADD", "set", member}, []string{"HSET", "hash", member, strconv.Itoa(i)},
			[]string{"ZADD", "zset", fmt.Sprint(i, ".5"), member}, []string{"RPUSH", "list", strings.Repeat(member, 9)})
	}
	return commands
}

// contents returns one line for each thing that the commands store, whatever their order and grouping.
func contents(commands [][]string) (lines []string) {
	db, lengths := "0", map[string]int{}
	for _, args := range commands {
		key, width := fmt.Sprintf("%s %s %q", db, args[0], args[1]), len(args)
		switch args[0] {
		case "SELECT":
			db = args[1]
		case "RPUSH", "SADD":
			width = 1
		case "HSET", "ZADD":
			width = 2
		}
		for item := range slices.Chunk(args[2:], width) {
			if args[0] == "RPUSH" {
				lengths[key]++
			}
			lines = append(lines, fmt.Sprintf("%s %d %q", key, lengths[key], item))
		}
	}
	slices.Sort(lines)
	return lines
}
