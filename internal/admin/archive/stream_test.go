package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"weak"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// sampleStream has a commit that lags behind the log, and a value that looks like one.
func sampleStream() (sent, log []byte) {
	var first, second, out resp.Writer
	first.Strings("PING", `slotkv 1100 {"version":1,"slots":"0-9"}`)
	first.Strings("SET", topology.MsgCommit, "*2\r\n$13\r\nslotkv.commit\r\n")
	second.Strings("PING", `slotkv 1200 {"version":2,"slots":"0-4"}`)
	log = slices.Concat(first.Buf, second.Buf)
	out.Buf = bytes.Clone(log)
	out.Strings(topology.MsgCommit, fmt.Sprintf(`{"offset":%d}`, len(first.Buf)-1))
	out.Strings(topology.MsgCommit, fmt.Sprintf(`{"offset":%d}`, len(log)))
	return out.Buf, log
}

func TestOnlyWhatIsCommittedIsTaken(t *testing.T) {
	sent, want := sampleStream()
	in := stream{in: iotest.OneByteReader(bytes.NewReader(sent))}
	var got []byte
	for version := range uint64(2) {
		commit, err := in.next()
		if err != nil {
			t.Fatal(err)
		}
		claims := in.take(commit.Offset, func(log []byte) { got = append(got, log...) })
		if len(got) != int(commit.Offset) || len(claims) != 1 || claims[0].Version != version+1 {
			t.Fatalf("commit %d has %d bytes and %d claims", version, len(got), len(claims))
		}
	}
	if !bytes.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestALargeValueLeavesTheLogWholeAndTheBufferSmall(t *testing.T) {
	var sent, want resp.Writer
	var committed int // always a record behind
	for _, size := range []int{10, 5 * segmentSize, readSize, 20, 30, 40} {
		for _, w := range []*resp.Writer{&sent, &want} {
			w.Strings("SET", "k", strings.Repeat("abcdefg", size/7))
		}
		sent.Strings(topology.MsgCommit, fmt.Sprintf(`{"offset":%d}`, committed))
		committed = len(want.Buf)
	}
	sent.Strings(topology.MsgCommit, fmt.Sprintf(`{"offset":%d}`, committed))

	in := stream{in: bytes.NewReader(sent.Buf)}
	var got []byte
	for commit, err := in.next(); err == nil; commit, err = in.next() {
		in.take(commit.Offset, func(log []byte) { got = append(got, log...) })
	}
	if !bytes.Equal(got, want.Buf) || cap(in.buf) > segmentSize {
		t.Errorf("took %d bytes of %d, and kept room for %d", len(got), len(want.Buf), cap(in.buf))
	}
}

func TestALargeValueIsLetGoWhereverItStandsInItsCommand(t *testing.T) {
	var sent resp.Writer
	sent.Strings("HSET", "k", "f", strings.Repeat("x", 5*segmentSize))
	commit := fmt.Sprintf(`{"offset":%d}`, len(sent.Buf))
	sent.Strings(topology.MsgCommit, commit)
	sent.Strings(topology.MsgCommit, commit)

	in := &stream{in: bytes.NewReader(sent.Buf)}
	var large weak.Pointer[byte]
	for commit, err := in.next(); err == nil; commit, err = in.next() {
		in.take(commit.Offset, func(log []byte) {
			if len(log) > 0 {
				large = weak.Make(&log[0])
			}
		})
	}
	runtime.GC()
	if large.Value() != nil || in.start == 0 {
		t.Errorf("the stream holds on to the value, at offset %d", in.start)
	}
	runtime.KeepAlive(in)
}

func TestAValueMayBeLargerThanClientsMaySendByDefault(t *testing.T) {
	in := stream{in: strings.NewReader("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$600000000\r\nthe beginning")}
	if _, err := in.next(); !errors.Is(err, io.EOF) {
		t.Errorf("it has not waited for the rest: %v", err)
	}
}

func FuzzStream(f *testing.F) {
	sent, _ := sampleStream()
	f.Add(sent)
	f.Fuzz(func(t *testing.T, sent []byte) {
		in, taken := stream{in: bytes.NewReader(sent)}, 0
		for commit, err := in.next(); err == nil; commit, err = in.next() {
			in.take(commit.Offset, func(log []byte) { taken += len(log) })
			if taken != int(commit.Offset) {
				t.Fatalf("took %d bytes up to %d", taken, commit.Offset)
			}
		}
	})
}

func TestSegmentsThatOverlapAreReadOnce(t *testing.T) {
	var got string
	for _, p := range tile([]segment{{"f/", 0, 20}, {"f/", 10, 25}, {"f/", 12, 18}, {"f/", 30, 40}}, "f/", 5, 50) {
		got += fmt.Sprint(p.start, "-", p.end, " ", p.err == nil, "; ")
	}
	if want := "5-20 true; 20-25 true; 25-30 false; 30-40 true; 40-50 false; "; got != want {
		t.Errorf("got %s", got)
	}
}
