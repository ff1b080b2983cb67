package slots

import (
	"testing"

	"github.com/sigurn/crc16"
	"pgregory.net/rapid"
)

func TestChecksumIsXMODEM(t *testing.T) {
	if got := checksum([]byte("123456789")); got != 0x31C3 {
		t.Errorf("the check value is %#x", got)
	}
	table := crc16.MakeTable(crc16.CRC16_XMODEM)
	rapid.Check(t, func(t *rapid.T) {
		p := rapid.SliceOfN(rapid.Byte(), rapid.IntRange(0, 40).Draw(t, "least"), -1).Draw(t, "bytes")
		if got, want := checksum(p), crc16.Checksum(p, table); got != want {
			t.Fatalf("got %#x, want %#x", got, want)
		}
	})
}

func TestOnlyTheFirstHashTagCounts(t *testing.T) {
	for key, hashed := range map[string]string{
		"": "", "plain": "plain", "{a}": "a", "x{a}y": "a", "{a}{b}": "a", "{{a}}": "{a", "}{a}": "a", "{\x00}": "\x00",
		"{}": "{}", "{}{a}": "{}{a}", "{a": "{a", "a}": "a}", "}a{": "}a{",
	} {
		if got, want := Of([]byte(key)), Slot(checksum([]byte(hashed))%Count); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	if got := Of([]byte("foo")); got != 12182 {
		t.Errorf("foo is in slot %d", got)
	}
}
