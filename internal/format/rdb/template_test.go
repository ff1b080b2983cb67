package rdb

import (
	"bytes"
	"strings"
	"testing"
)

// No server that writes these is at hand, so they are built from the format's description.
func TestHashesThatShareTheirNamesAreRead(t *testing.T) {
	pack := func(elements ...string) string {
		var body string
		for _, e := range elements {
			body += string([]byte{0x80 | byte(len(e))}) + e + string([]byte{1 + byte(len(e))})
		}
		size := byte(len(body) + 7)
		return string([]byte{size, size, 0, 0, 0, byte(len(elements)), 0}) + body + "\xff"
	}
	const template, metadata = "\xf2\x07\x02\x01a\x01b", "\xf3\x01kmet\x02\x05\x00"
	for _, item := range []string{
		"\x1e\x01h" + pack("7", "1", "2"),
		"\x20\x01h\x07\x011\x012",
		"\x1d\x01h\x00" + pack("a", "b") + pack("9", "1", "2"),
		metadata + "\x1f\x01h\x01\x02\x01a\x01b\x011\x012",
	} {
		var got []byte
		_, err := Decode(bytes.NewReader(file("REDIS0015", []byte(template+item))), func(batch []byte) error {
			got = append(got, batch...)
			return nil
		})
		if want := "$4 HSET $1 h $1 a $1 1 $1 b $1 2"; err != nil || !strings.HasSuffix(strings.Join(strings.Fields(string(got)), " "), want) {
			t.Errorf("%q gives %q, %v", item, got, err)
		}
	}
	for _, values := range []string{pack("7", "1"), pack("7", "1", "2", "3"), pack("x", "1", "2")} {
		if _, err := Verify(bytes.NewReader(file("REDIS0015", []byte(template+"\x1e\x01h"+values)))); err == nil {
			t.Errorf("%q is taken for two values", values)
		}
	}
}
