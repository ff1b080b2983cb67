package replication

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

var idA, idB = strings.Repeat("a", 40), strings.Repeat("b", 40)

// scripted returns a Client whose primary answers with a text, a byte at a time.
func scripted(answers string) (*Client, *bytes.Buffer) {
	sent := new(bytes.Buffer)
	return NewClient(bufio.NewReader(iotest.OneByteReader(strings.NewReader(answers))), sent), sent
}

func encoded(commands ...string) string {
	c, sent := scripted("")
	for _, command := range commands {
		_ = c.Send(strings.Fields(command)...)
	}
	return sent.String()
}

func TestSendWritesBulkStrings(t *testing.T) {
	if got := encoded("PSYNC ? -1"); got != "*3\r\n$5\r\nPSYNC\r\n$1\r\n?\r\n$2\r\n-1\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestANewReplicaAsksForEverything(t *testing.T) {
	c, sent := scripted("+OK\r\n-ERR unknown option\r\n\n\n+FULLRESYNC " + idA + " 77\r\n")
	next, full, err := c.PSYNC(Handshake{AnyType: true}, Stamp{})
	if err != nil || !full || next != (Stamp{History: History{ID: idA}, Offset: 77}) {
		t.Errorf("got %v, %v, %v", next, full, err)
	}
	if sent.String() != encoded("REPLCONF capa eof capa psync2", "REPLCONF version 9.0.0", "PSYNC ? -1") {
		t.Errorf("sent %q", sent)
	}
}

func TestANodeResumes(t *testing.T) {
	own := Stamp{History: History{ID: idA}, Offset: 99}
	promoted := History{ID: idB, Epoch: 3, PrevID: idA, PrevEpoch: 2, Fork: 120}
	for answer, want := range map[string]History{
		"CONTINUE " + idA: own.History,
		"CONTINUE " + idB: {ID: idB, PrevID: idA, Fork: 99},
		"CONTINUE " + idB + " " + Stamp{History: promoted}.String(): promoted,
	} {
		c, sent := scripted("+OK\r\n+" + answer + "\r\n")
		next, full, err := c.PSYNC(Handshake{Node: true, Port: 7000}, own)
		if err != nil || full || next.History != want {
			t.Errorf("%s: got %v, %v, %v", answer, next, full, err)
		}
		if sent.String() != encoded("REPLCONF listening-port 7000 capa eof capa psync2 capa slotkv", "PSYNC "+idA+" 100") {
			t.Errorf("sent %q", sent)
		}
	}
}

func TestWrongAnswersToPSYNC(t *testing.T) {
	for answers, want := range map[string]string{
		"-NOAUTH\r\n":                           `the peer answered "-NOAUTH"`,
		"+OK\r\n":                               "EOF",
		"+OK\r\n+\r\n":                          "answered PSYNC with",
		"+OK\r\n+CONTINUE " + idA + "\r\n":      "answered PSYNC with",
		"+OK\r\n+FULLRESYNC short 0\r\n":        "answered PSYNC with",
		"+OK\r\n+FULLRESYNC " + idA + " -1\r\n": "is not a position",
	} {
		c, _ := scripted(answers)
		if _, _, err := c.PSYNC(Handshake{}, Stamp{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", answers, err, want)
		}
	}
}

func TestASnapshotEndsWhereTheLogBegins(t *testing.T) {
	data := "REDIS" + idA[1:] + "x" // with most of the mark in it
	for _, framed := range []string{fmt.Sprintf("\n$%d\r\n%s", len(data), data), "\n$EOF:" + idA + "\r\n" + data + idA} {
		trickling, _ := scripted(framed + "log")
		for _, c := range []*Client{trickling, NewClient(bufio.NewReader(strings.NewReader(framed+"log")), nil)} {
			snapshot, err := c.Snapshot()
			if err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(snapshot)
			rest, _ := io.ReadAll(c.in)
			if err != nil || string(got) != data || string(rest) != "log" {
				t.Errorf("%q: got %q, then %q, and %v", framed, got, rest, err)
			}
		}
	}
}

func TestASnapshotWithoutItsMarkIsAnError(t *testing.T) {
	c, _ := scripted("$EOF:" + idA + "\r\nREDIS" + idB)
	snapshot, _ := c.Snapshot()
	if _, err := io.ReadAll(snapshot); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestAck(t *testing.T) {
	buf := make([]byte, 0, 128)
	for ack, want := range map[Ack]string{
		{Applied: 1234567890123}:   "REPLCONF ACK 1234567890123",
		{Applied: 9, Logs: true}:   "REPLCONF ACK 9 FACK 0",
		{Applied: 9, Persisted: 5}: "REPLCONF ACK 9 SAVED 5",
	} {
		if got := string(ack.Append(nil)); got != encoded(want) {
			t.Errorf("%+v: got %q", ack, got)
		}
		if n := testing.AllocsPerRun(10, func() { buf = ack.Append(buf[:0]) }); n > 0 {
			t.Errorf("%+v: %v allocations", ack, n)
		}
	}
}
