package rdb

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestZipmaps(t *testing.T) {
	long := strings.Repeat("v", 300)
	whole := "\x02" + "\x01a\x01\x02x.." + "\x01b\xfe\x2c\x01\x00\x00\x00" + long + "\xff"
	holding := func(value string) []byte {
		var e Encoder
		e.Key(hashZipmap, []byte("h"))
		e.text(value)
		return file("REDIS0006", e.Buf)
	}
	if got, want := fmt.Sprint(mustDecode(t, holding(whole))), "[[SELECT 0] [HSET h a x b "+long+"]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for size := range len(whole) {
		if _, err := Verify(bytes.NewReader(holding(whole[:size]))); err == nil {
			t.Errorf("the first %d bytes pass for a zipmap", size)
		}
	}
}
