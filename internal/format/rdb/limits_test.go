package rdb

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
)

// Neither file has the bytes that it announces, so the first fails too, but only for that.
func TestTheSizeOfAString(t *testing.T) {
	for size, over := range map[uint64]bool{maxString: false, maxString + 1: true} {
		_, err := Verify(bytes.NewReader(binary.BigEndian.AppendUint64([]byte("REDIS0010\x00\x01k\x81"), size)))
		if err == nil || strings.Contains(err.Error(), "over the limit") != over {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
