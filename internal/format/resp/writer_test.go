package resp_test

import (
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/format/resp"
)

func TestFramesOfBothProtocols(t *testing.T) {
	type writer = resp.Writer
	for _, test := range []struct {
		write        func(*writer)
		resp2, resp3 string
	}{
		{(*writer).Null, "$-1\r\n", "_\r\n"},
		{(*writer).NullArray, "*-1\r\n", "_\r\n"},
		{func(w *writer) { w.Bool(true); w.Bool(false) }, ":1\r\n:0\r\n", "#t\r\n#f\r\n"},
		{func(w *writer) { w.Float(1.5) }, "$3\r\n1.5\r\n", ",1.5\r\n"},
		{func(w *writer) { w.Text("a\n") }, "$2\r\na\n\r\n", "=6\r\ntxt:a\n\r\n"},
		{func(w *writer) { w.Map(6); w.Set(2); w.Push(3) }, "*12\r\n*2\r\n*3\r\n", "%6\r\n~2\r\n>3\r\n"},
		{func(w *writer) { w.OK(); m := w.Mark(); w.BulkInt(-7); w.SetAt(m, 1) }, "+OK\r\n*1\r\n$2\r\n-7\r\n", "+OK\r\n~1\r\n$2\r\n-7\r\n"},
		{func(w *writer) { w.Error("ERR a\r\n+b"); w.Status("c\nd") }, "-ERR a  +b\r\n+c d\r\n", "-ERR a  +b\r\n+c d\r\n"},
	} {
		for resp3, want := range map[bool]string{false: test.resp2, true: test.resp3} {
			w := writer{RESP3: resp3}
			test.write(&w)
			if string(w.Buf) != want {
				t.Errorf("got %q, want %q", w.Buf, want)
			}
		}
	}
}

func TestParseIntAcceptsExactlyWhatIsPrinted(t *testing.T) {
	edges := rapid.SampledFrom([]string{"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "18446744073709551617"})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(edges, rapid.StringMatching(`[-+ ]?[0-9]{0,21}[ .x]?`)).Draw(t, "text")
		want, err := strconv.ParseInt(text, 10, 64)
		valid := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := resp.ParseInt([]byte(text)); ok != valid || ok && got != want {
			t.Fatalf("got %d, %v", got, ok)
		}
	})
}

// floats lie on both sides of each change of notation. TestValkeyPrintsTheSameFloats holds Valkey to them.
var floats = []string{
	"0", "-1", "0.1", "inf", "-inf", "123456.789", "0.000001", "1e-7", "-1.5e-7", "0.0012345678", "1.2345678e-4",
	"4611686018427387904", "1e+19", "12345678901234567000", "1.234567890123e+20", "1.7976931348623157e+308", "5e-324",
}

func TestAppendFloat(t *testing.T) {
	for _, want := range append(floats, "-0", "nan") {
		f, _ := strconv.ParseFloat(want, 64)
		if got := resp.AppendFloat(nil, f); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "f")
		text := string(resp.AppendFloat(nil, f))
		if back, err := strconv.ParseFloat(text, 64); err != nil || math.Float64bits(back) != math.Float64bits(f) {
			t.Fatalf("%s reads back as %v, %v", text, back, err)
		}
	})
}
