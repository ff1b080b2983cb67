package main

import (
	"bytes"
	"slices"
	"testing"
)

func TestRepliesAreCountedInAnyPieces(t *testing.T) {
	stream := []byte("+OK\r\n$4\r\n*\r\n-\r\n*2\r\n$0\r\n\r\n*-1\r\n$-1\r\n:7\r\n$2\r\nab\r\n")
	for size := 1; size <= len(stream); size++ {
		counter := replyCounter{missing: 6}
		for piece := range slices.Chunk(stream, size) {
			if counter.missing == 0 && counter.skip == 0 {
				t.Fatalf("pieces of %d: finished early", size)
			}
			if err := counter.take(piece); err != nil {
				t.Fatal(err)
			}
		}
		if counter.missing != 0 || counter.skip != 0 {
			t.Fatalf("pieces of %d: left with %+v", size, counter)
		}
	}
	if new(replyCounter).take([]byte("-OOM\r\n")) == nil {
		t.Error("an error was counted as work")
	}
}

func TestAFillUsesEachNumberOnce(t *testing.T) {
	l := load{command: []string{"HSET", number, number}, numbers: 4, fill: true, perKey: 2}
	request, renumber := bytes.Repeat(l.frame(), 2), l.numberer()
	want := "*3\r\n$4\r\nHSET\r\n$12\r\n000000000001\r\n$12\r\n000000000002\r\n*3\r\n$4\r\nHSET\r\n$12\r\n000000000001\r\n$12\r\n000000000003\r\n"
	renumber(request)
	if !renumber(request) || string(request) != want {
		t.Errorf("got %q", request)
	}
	if renumber(request) {
		t.Error("the fill goes on")
	}
}
