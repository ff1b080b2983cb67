package engine_test

import (
	"bytes"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
)

func TestOnlyNumbersAreRespelledInDecimal(t *testing.T) {
	for logged, want := range map[string]string{
		"ZADD 0x1 NX 0x10 0x10 -0X.8P1 b":                     "ZADD 0x1 NX 16 0x10 -1 b",
		"zincrby z 0x1.8 0x2":                                 "zincrby z 1.5 0x2",
		"ZUNIONSTORE d 2 0x1 0x2 WEIGHTS 0x1 0x2":             "ZUNIONSTORE d 2 0x1 0x2 WEIGHTS 1 2",
		"GEORADIUS g 0x1 0x2 0x3 km STORE 0x4":                "GEORADIUS g 1 2 3 km STORE 0x4",
		"GEORADIUSBYMEMBER g 0x1 0x2 km STORE 0x4":            "GEORADIUSBYMEMBER g 0x1 2 km STORE 0x4",
		"GEOSEARCHSTORE d 0x1 FROMMEMBER 0x2 BYBOX 0x3 0x4 m": "GEOSEARCHSTORE d 0x1 FROMMEMBER 0x2 BYBOX 3 4 m",
		"ZADD z 0xg a": "ZADD z 0xg a",
		"SET k 0x10":   "SET k 0x10",
	} {
		args := bytes.Fields([]byte(logged))
		found := engine.InDecimal(args)
		if got := string(bytes.Join(args, []byte(" "))); got != want || found != (want != logged) {
			t.Errorf("%s: got %s and %v", logged, got, found)
		}
	}
}
