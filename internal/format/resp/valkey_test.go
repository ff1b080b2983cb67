//go:build valkey

package resp_test

import (
	"io"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/test/resptest"
)

func TestValkeyParsesTheSame(t *testing.T) {
	server := resptest.StartValkey(t)
	for _, s := range samples() {
		var want resp.Writer
		for _, text := range s.echoed {
			want.String(text)
		}
		if err := s.err(); err != nil {
			want.Error(err.Error())
		}
		conn := server.Dial(t)
		if _, err := io.WriteString(conn, s.stream); err != nil {
			t.Fatal(err)
		}
		_ = conn.Conn.(*net.UnixConn).CloseWrite() // Valkey may have closed it already
		if got, err := io.ReadAll(conn); string(got) != string(want.Buf) {
			t.Errorf("%.80q:\n got %q, %v\nwant %q", s.stream, got, err, want.Buf)
		}
	}
}

func TestValkeyPrintsTheSameFloats(t *testing.T) {
	conn, random := resptest.StartValkey(t).Dial(t), rand.New(rand.NewPCG(1, 1))
	texts := slices.Clone(floats)
	for range 2000 {
		digits := random.Int64N(int64(math.Pow10(1 + random.IntN(12))))
		texts = append(texts, strconv.FormatInt(digits, 10)+"e"+strconv.Itoa(random.IntN(60)-30))
	}
	for _, text := range texts {
		f, _ := strconv.ParseFloat(text, 64)
		conn.Do("ZADD", "z", text, "m")
		got, want := string(resp.AppendFloat(nil, f)), conn.Do("ZSCORE", "z", "m").Text
		// Valkey does not always find the fewest digits, and then uses 16 or 17.
		mantissa, _, _ := strings.Cut(strings.ReplaceAll(want, ".", ""), "e")
		if got != want && (len(strings.Trim(mantissa, "-0")) < 16 || slices.Contains(floats, text)) {
			t.Errorf("%s is %s, and in Valkey %s", text, got, want)
		}
	}
}
