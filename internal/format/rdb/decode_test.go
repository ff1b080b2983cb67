package rdb

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

var update = flag.Bool("update", false, "write the samples under testdata that are missing")

// sample reads a file under testdata. One that exists is never written again.
func sample(t testing.TB, name string, fresh []byte) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil && *update && fresh != nil {
		data, err = fresh, os.WriteFile("testdata/"+name, fresh, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// decode fails the test if a batch does not hold whole commands.
func decode(t testing.TB, r io.Reader) (commands [][]string, at replication.Stamp, err error) {
	t.Helper()
	at, err = Decode(r, func(batch []byte) error {
		for parser := (resp.Parser{}); len(batch) > 0; {
			args, size, err := parser.Next(batch, nil)
			if err != nil || len(args) < 2 {
				t.Fatalf("a batch ends in %.80q: %v", batch, err)
			}
			var words []string
			for _, arg := range args {
				words = append(words, string(arg))
			}
			commands, batch = append(commands, words), batch[size:]
		}
		return nil
	})
	return commands, at, err
}

func mustDecode(t testing.TB, data []byte) [][]string {
	t.Helper()
	commands, _, err := decode(t, bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return commands
}

func wantContents(t *testing.T, data []byte, commands [][]string) {
	t.Helper()
	got, want := contents(mustDecode(t, data)), contents(commands)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("got %.200s, want %.200s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d items, want %d", len(got), len(want))
	}
}

func TestChecksum(t *testing.T) {
	if got := checksum(checksum(0, []byte("1234")), []byte("56789")); got != 0xe9c6d914c4b8d9ca {
		t.Errorf("the check value is %#x", got)
	}
}

func TestFormatOne(t *testing.T) {
	fresh := ourFile(formatOne)
	for _, data := range [][]byte{fresh, sample(t, "format-1.rdb", fresh)} {
		got, at, err := decode(t, iotest.OneByteReader(bytes.NewReader(data)))
		if err != nil || at != sampleStamp || !reflect.DeepEqual(got, formatOneCommands) {
			t.Errorf("got %q, %v, %v", got, at, err)
		}
	}
}

func TestFilesOfOtherServers(t *testing.T) {
	wantContents(t, sample(t, "valkey-9.rdb", nil), everyEncoding())
	wantContents(t, oldFile(), oldCommands)

	set := []byte("\x00\x01k\x01v")
	moduleState := []byte{opModuleAux, 9, 2, 2, 1, 5, 3, 0, 0, 0, 0, 5, 1, 'x', 0}
	for _, data := range [][]byte{
		file("REDIS0014", moduleState, []byte{opSlotInfo, 1, 1, 0}, set),
		slices.Concat([]byte("REDIS0004"), set, []byte{opEOF}),                  // before checksums
		slices.Concat([]byte("REDIS0011"), set, []byte{opEOF}, make([]byte, 8)), // rdbchecksum no
	} {
		wantContents(t, data, [][]string{{"SET", "k", "v"}})
	}
}

func TestBigValuesComeInBatches(t *testing.T) {
	fields := []string{"HSET", "hash"}
	for i := range 50_000 {
		fields = append(fields, fmt.Sprint("field", i), fmt.Sprint(i))
	}
	data := ourFile(func(e *Encoder) { e.collection(Hash, "hash", 50_000, fields[2:]...) })
	wantContents(t, data, [][]string{fields})
	largest := 0
	if _, err := Decode(bytes.NewReader(data), func(batch []byte) error {
		largest = max(largest, len(batch))
		return nil
	}); err != nil || largest > 3*batchSize {
		t.Errorf("the largest batch has %d bytes: %v", largest, err)
	}

	long := strings.Repeat("0123456", ReadSize)
	wantContents(t, ourFile(func(e *Encoder) { e.collection(List, long, 2, long, "b") }), [][]string{{"RPUSH", long, long, "b"}})
}

func TestDecodeStopsAtTheEndAndAtAnError(t *testing.T) {
	data := ourFile(formatOne)
	in := bufio.NewReaderSize(bytes.NewReader(append(data, "next"...)), ReadSize)
	_, err := Verify(in)
	if rest, _ := io.ReadAll(in); err != nil || string(rest) != "next" {
		t.Errorf("%q is left: %v", rest, err)
	}
	refusal := errors.New("refused")
	if _, err := Decode(bytes.NewReader(data), func([]byte) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}

func TestEveryCutAndFlipIsRefused(t *testing.T) {
	data := ourFile(formatOne)
	in := bufio.NewReaderSize(nil, ReadSize)
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{data[:i], flipped} {
			in.Reset(bytes.NewReader(damaged))
			if _, err := Verify(in); err == nil || !strings.HasPrefix(err.Error(), "at byte ") {
				t.Fatalf("damage at %d of %d bytes gave %v", i, len(damaged), err)
			}
			in.Reset(bytes.NewReader(damaged))
			if _, err := Skim(in); err == nil {
				t.Fatalf("skimming missed the damage at %d of %d bytes", i, len(damaged))
			}
		}
	}
}

func refusals() map[string][]byte {
	foreign := func(items string) []byte { return file("REDIS0011", []byte(items)) }
	const huge = "\x81\x7f\xff\xff\xff\xff\xff\xff\xff"
	return map[string][]byte{
		`at byte 0: not an RDB file`:                       []byte("*1\r\n$4\r\nPING\r\n"),
		`the key "h" is of the unknown type 23`:            file("VALKEY081", []byte("\x17\x01h")),
		`Valkey was importing slots`:                       file("VALKEY080", []byte("\xf3")),
		`"h" has a deadline before 1970`:                   file("VALKEY080", []byte("\x16\x01h\x01\x01f\x01v\xfe\xff\xff\xff\xff\xff\xff\xff")),
		`"h" refers to shared names that`:                  foreign("\x20\x01h\x05"),
		`the key "doc" is of the module type ReJSON-RL`:    foreign("\x07\x03doc\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"),
		`the key "k" is of the unknown type 99`:            foreign("\x63\x01k"),
		`has a function library`:                           foreign("\xf6\x01x"),
		`there is no database 9223372036854775807`:         foreign("\xfe" + huge),
		`a string of 9223372036854775807 bytes is over`:    foreign("\x00\x01k" + huge),
		`at byte 26: unexpected EOF`:                       foreign("\x00\x01k\x80\xff\xff\xff\xff"),
		`at byte 23: unexpected EOF`:                       []byte("REDIS0011\x01\x01k" + huge + "\x01a"),
		`at byte 12: damaged compressed string`:            foreign("\x00\x01k\xc3\x02\x80\xff\xff\xff\xff\x00a"),
		`at byte 10: damaged compressed string`:            foreign("\x00\xc3\x02\x03\x20\x09"),
		`the packed value of the key "ints" is damaged`:    foreign("\x0b\x04ints\x08\x08\x00\x00\x00\xff\xff\xff\xff"),
		`the packed value of the key "members" is damaged`: foreign("\x14\x07members\x0c\x0c\x00\x00\x00\x01\x00\xf0\xff\xff\xff\xff\xff"),
		`the key "h" ends in half a pair`:                  foreign("\x10\x01h\x09\x09\x00\x00\x00\x01\x00\x01\x01\xff"),
		`the key "z" has a score that is not a number`: ourFile(func(e *Encoder) {
			e.collection(ZSet, "z", 1, "m")
			e.Float(math.NaN())
		}),
		`may not carry the command "FLUSHALL"`: ourFile(func(e *Encoder) { e.Command([]byte("FLUSHALL")) }),
		`damaged command`:                      ourFile(func(e *Encoder) { e.Aux(auxCommand, "*1\r\n$9\r\nPEXPIREAT\r\nFLUSHALL\r\n") }),
		`has slotkv's format "2"`:              ourFile(func(e *Encoder) { e.Aux(auxVersion, "2") }),
		`is not a position in the log`:         ourFile(func(e *Encoder) { e.Aux(auxStamp, "soon") }),
	}
}

func TestRefusalsSayWhyAndTrustNoLength(t *testing.T) {
	for want, data := range refusals() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Verify(bytes.NewReader(data))
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4*ReadSize {
			t.Errorf("%s: allocated %d bytes", want, allocated)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(ourFile(formatOne))
	f.Add(oldFile())
	f.Add(sample(f, "valkey-9.rdb", nil))
	for _, data := range refusals() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		commands, _, err := decode(t, bytes.NewReader(data))
		if err == nil && (len(commands) == 0 || commands[0][0] != "SELECT") {
			t.Errorf("got %.100q", commands)
		}
	})
}
