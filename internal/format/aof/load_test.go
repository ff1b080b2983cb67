package aof

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/pkg/replication"
)

var update = flag.Bool("update", false, "write the sample under testdata if it is missing")

const (
	firstFile    = "appendonly.aof.1.incr.aof"
	manifestFile = "appendonly.aof.manifest"
)

func TestFormatOne(t *testing.T) {
	const sample = "testdata/format-1"
	if f := newFixture(t); *update {
		f.story()
		must(t, os.CopyFS(sample, os.DirFS(f.Dir)))
	}
	f := newFixture(t)
	must(t, os.CopyFS(f.Dir, os.DirFS(sample)))
	f.at = replication.Stamp{History: second, Offset: 331, DB: 5}
	f.wantLoad(storyCommands)
}

func TestATornEndIsDropped(t *testing.T) {
	f := newFixture(t).create(true)
	f.put("SET a 1")
	sound, at := f.read(firstFile), f.at
	f.put("MULTI; SELECT 3; SET b 1; SET c 1; EXEC")
	f.close()
	ours := f.read(firstFile)[len(sound):]

	for _, last := range [][]byte{ours, records("MULTI; SELECT 3; SET b 1; EXEC")} {
		for cut := range len(last) {
			for _, zeros := range []int{0, 1, batchSize + 1} {
				f.set(firstFile, sound, last[:cut], make([]byte, zeros))
				want := loaded{commands: "0:SET a 1", at: at, found: true}
				if cut+zeros > 0 {
					want.warnings = fmt.Sprintf("%s has a torn end: dropping %d bytes from byte %d on", f.path(firstFile), cut+zeros, len(sound))
				}
				if got := f.load(); got != want || !bytes.Equal(f.read(firstFile), sound) {
					t.Fatalf("%q and %d zeros gave %+v", last[:cut], zeros, got)
				}
			}
		}
	}
	f.at = at
	f.open()
	f.put("SET d 1")
	f.wantLoad("0:SET a 1; 0:SET d 1")
}

func TestEveryFlippedByteIsRefused(t *testing.T) {
	f := newFixture(t)
	f.story()
	for _, name := range []string{"appendonly.aof.1.base.rdb", "appendonly.aof.2.incr.aof"} {
		sound := f.read(name)
		for i := range sound {
			damaged := slices.Clone(sound)
			damaged[i] ^= 1 << (i % 8)
			f.set(name, damaged)
			place := name + " at byte "
			if start := bytes.LastIndex(sound[:min(i+len(linePrefix), len(sound))], []byte(linePrefix)); start >= 0 {
				place += fmt.Sprint(start, ":")
			}
			f.wantRefusal(place)
			if !bytes.Equal(f.read(name), damaged) {
				t.Fatalf("%s has changed", name)
			}
		}
		f.set(name, sound)
	}
	f.set(manifestFile, bytes.Replace(f.read(manifestFile), []byte("type i"), []byte("type h"), 1))
	f.wantRefusal(manifestFile + ": checksum mismatch")
}

func TestMissingPiecesAreRefused(t *testing.T) {
	f := newFixture(t).create(true)
	stamp := f.read(firstFile)
	f.put("SET a 1")
	f.rewrite("aborted").Abort()
	f.put("SET b 1")
	f.close()
	sound := f.read(firstFile)

	f.set(firstFile, sound[:len(sound)-1])
	f.wantRefusal(fmt.Sprintf("%s at byte %d: the file is cut short", firstFile, len(stamp)))
	f.set(firstFile, stamp)
	f.wantRefusal("2.incr.aof at byte 0: the log jumps from offset 100 to 127")
	f.set(firstFile, sound[len(stamp):])
	f.wantRefusal("the start of the log is missing")
	f.set(firstFile, endLine([]byte(linePrefix+formatField+"2 something new"), nil))
	f.wantRefusal(`has slotkv's format "2"`)
	must(t, os.Remove(f.path(firstFile)))
	f.wantRefusal(firstFile + ": no such file")
	f.set(manifestFile)
	f.wantRefusal("lists no files")
	must(t, os.Remove(f.path(manifestFile)))
	f.wantRefusal(manifestFile + " is missing")
}

func TestCommandsOfAnotherServerEndTheHistory(t *testing.T) {
	f := newFixture(t).create(true)
	f.put("SET a 1")
	f.close()
	f.set(firstFile, f.read(firstFile), records("SELECT 1; multi; SET b 1"), []byte("#TS:1700000000\r\n"), records("exec"))
	f.at = replication.Stamp{}
	const commands = "0:SET a 1; 1:multi; 1:SET b 1; 1:exec"
	f.wantLoad(commands)
	f.open()
	f.put("SET c 1")
	f.wantLoad(commands + "; 0:SET c 1")
}

func TestTheSingleFileOfOldRedisBecomesTheBase(t *testing.T) {
	f := newFixture(t)
	if got := f.load(); got != (loaded{}) {
		t.Fatalf("nothing gave %+v", got)
	}
	single := filepath.Join(filepath.Dir(f.Dir), f.Name)
	f.at = replication.Stamp{}
	must(t, os.WriteFile(single, append(snapshot("base", f.at), records("SELECT 1; SET a 1")...), 0o600))
	if got := f.load(); got.err != nil || !got.found || got.commands != "0:SET base 1; 1:SET a 1" {
		t.Fatalf("got %+v", got)
	}
	f.open()
	f.put("SET b 1")
	f.wantLoad("0:SET base 1; 1:SET a 1; 0:SET b 1")
	must(t, f.rewrite("next").Commit())
	f.wantFiles("2.base.rdb 2.incr.aof manifest")
}

var badManifests = []string{
	"file ../outside seq 1 type b\n", "file a/b seq 1 type b\n", "file a seq 1\n", "file a seq 0 type i\n", "file \"a seq 1 type b\n",
	"file a seq 9223372036854775807 type i\n", "file a seq 1 type b\nfile b seq 2 type b\n", "file a seq 2 type i\nfile b seq 1 type i\n",
}

func TestManifests(t *testing.T) {
	got, err := parseManifest([]byte("# note\nfile c seq 4 type i startoffset 9\nfile a seq 1 type h\ntype b seq 2 file \"b b\"\n"))
	if want := (manifest{{"b b", 2, baseKind}, {"c", 4, incrementalKind}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range badManifests {
		if _, err := parseManifest([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(manifest{{"a \xff", 1, baseKind}, {"b", 7, incrementalKind}}.encode())
	for _, text := range badManifests {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if m, err := parseManifest(text); err == nil {
			if again, err := parseManifest(m.encode()); err != nil || !slices.Equal(m, again) {
				t.Errorf("%v came back as %v, %v", m, again, err)
			}
		}
	})
}

// Whatever loads must load the same again, and with nothing left to drop.
func FuzzLoad(f *testing.F) {
	sample, err := os.ReadFile("testdata/format-1/appendonly.aof.2.incr.aof")
	must(f, err)
	f.Add(sample)
	f.Add(append(sample[:len(sample)-9:len(sample)-9], 0, 0))
	f.Add(append(snapshot("a", replication.Stamp{}), records("SELECT 1; MULTI; SET a 1; EXEC; MULTI")...))
	f.Add([]byte("*1\r\n$9223372036854775807\r\n"))
	f.Add([]byte("*2147483647\r\n"))
	huge := []byte("#slotkv format=1 " + replication.Stamp{}.String() + " size=9223372036854775807 crc=00000000")
	f.Add(append(appendChecksum(append(huge, lineField...), huge), "\r\n"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		f := newFixture(t)
		f.set(manifestFile, manifest{{firstFile, 1, incrementalKind}}.encode())
		f.set(firstFile, data)
		if got := f.load(); got.err == nil {
			f.at = got.at
			f.wantLoad(got.commands)
		} else if !bytes.Equal(f.read(firstFile), data) {
			t.Errorf("the file has changed after %v", got.err)
		}
	})
}
