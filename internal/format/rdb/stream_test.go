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
