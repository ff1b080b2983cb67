package rdb

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// olderStream returns a file with the entries 5-0 and 5-2, of which the first is pending for ann.
func olderStream(kind Type, owners int) []byte {
	const (
		id   = "\x00\x00\x00\x00\x00\x00\x00\x05\x00\x00\x00\x00\x00\x00\x00\x00"
		time = "\x09\x00\x00\x00\x00\x00\x00\x00"
		pack = "\x28\x00\x00\x00\x0f\x00" + "\x02\x01\x00\x01\x01\x01\x81f\x02\x00\x01" +
			"\x02\x01\x00\x01\x00\x01\x81a\x02\x04\x01" + "\x02\x01\x00\x01\x02\x01\x81b\x02\x04\x01" + "\xff"
	)
	totals, read := "", ""
	if kind == Stream {
		totals, read = "\x05\x00\x05\x01\x03", "\x02"
	}
	consumers := "\x03ann" + time + string(byte(owners)) + strings.Repeat(id, owners)
	return file("REDIS0009", []byte(string(byte(kind))+"\x01s\x01\x10"+id+"\x28"+pack+"\x02\x05\x02"+totals+
		"\x01\x01g\x05\x00"+read+"\x01"+id+time+"\x04\x01"+consumers))
}

func TestStreamsOfOlderServers(t *testing.T) {
	for kind, middle := range map[Type]string{
		oldestStream: "[slotkv.stream s history 5-2 0-0 2] [XGROUP CREATE s g 5-0 ENTRIESREAD 1]",
		Stream:       "[slotkv.stream s history 5-2 5-1 3] [XGROUP CREATE s g 5-0 ENTRIESREAD 2]",
	} {
		want := "[[SELECT 0] [XADD s 5-0 f a] [XADD s 5-2 f b] " + middle + " [slotkv.stream s consumer g ann 9 9 5-0 9 4]]"
		if got := fmt.Sprint(mustDecode(t, olderStream(kind, 1))); got != want {
			t.Errorf("type %d gives %s, want %s", kind, got, want)
		}
	}
}

func TestAPendingEntryHasOneConsumer(t *testing.T) {
	for owners, want := range map[int]string{0: "a pending entry of no consumer", 2: "not pending for it"} {
		if _, err := Verify(bytes.NewReader(olderStream(Stream, owners))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %d owners: %v", owners, err)
		}
	}
}

// newerStream returns a value of Redis 8.6 or 8.8 with the entries 5-0 and 5-2, which it counts as so many.
func newerStream(kind Type, count byte) []byte {
	const (
		id   = "\x00\x00\x00\x00\x00\x00\x00\x05\x00\x00\x00\x00\x00\x00\x00\x00"
		time = "\x09\x00\x00\x00\x00\x00\x00\x00"
		pack = "\x28\x00\x00\x00\x0f\x00" + "\x02\x01\x00\x01\x01\x01\x81f\x02\x00\x01" +
			"\x02\x01\x00\x01\x00\x01\x81a\x02\x04\x01" + "\x02\x01\x00\x01\x02\x01\x81b\x02\x04\x01" + "\xff"
		producers = "\x40\x64\x40\x64" + "\x01\x01p\x02\x01i\x05\x00\x01j\x05\x02" + "\x02\x00"
	)
	owners := "\x01\x03ann" + time + time + "\x01" + id
	if kind == streamWithReleases {
		owners = "\x00" + "\x01" + id
	}
	return []byte("\x01\x10" + id + "\x28" + pack + string(count) + "\x05\x02\x05\x00\x00\x00\x02" +
		"\x01\x01g\x05\x00\x01\x01" + id + time + "\x04" + owners + producers)
}

func TestStreamsOfNewerServers(t *testing.T) {
	for kind, consumer := range map[Type]string{streamWithProducers: "ann 9 9", streamWithReleases: " 0 -1"} {
		want := "[[SELECT 0] [XADD s 5-0 f a] [XADD s 5-2 f b] [slotkv.stream s history 5-2 0-0 2] [XGROUP CREATE s g 5-0 ENTRIESREAD 1] " +
			"[slotkv.stream s consumer g " + consumer + " 5-0 9 4]]"
		for _, count := range []byte{2, 7} { // a wrong count is of no consequence
			if got := fmt.Sprint(mustDecode(t, file("REDIS0014", []byte{byte(kind), 1, 's'}, newerStream(kind, count)))); got != want {
				t.Errorf("type %d gives %s, want %s", kind, got, want)
			}
		}
		e := Encoder{}
		e.Buf = append([]byte{byte(kind)}, newerStream(kind, 2)...)
		e.EndPayload()
		if err := DecodePayload(e.Buf, []byte("s"), func([]byte) error { return nil }); err != nil {
			t.Errorf("a payload of type %d: %v", kind, err)
		}
	}
}
