package resp_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/slotkv/slotkv/internal/format/resp"
)

const echo = "*2\r\n$4\r\nECHO\r\n"

// A sample is a stream, the arguments of the ECHO commands in it, and the protocol error that ends it, if any.
// TestValkeyParsesTheSame holds Valkey to each.
type sample struct {
	stream string
	echoed []string
	fault  string
}

func samples() []sample {
	long := strings.Repeat("1", resp.MaxLine+1)
	return []sample{
		{stream: echo + "$0\r\n\r\n" + echo + "$4\r\n\r\n\x00*\r\n", echoed: []string{"", "\r\n\x00*"}},
		{stream: echo + "$10\r\n0123456789\r\n" + echo + "$100\r\n" + long[:100] + "\r\n", echoed: []string{"0123456789", long[:100]}},
		{stream: "*0\r\n*-1\r\n*-9\r\n\r\n\n \t\r\nECHO a\n  ECHO \t b \r\n", echoed: []string{"a", "b"}},
		{stream: `ECHO "a b\n\t\x41\x4g\"\\\q"` + "\r\n", echoed: []string{"a b\n\tAx4g\"\\q"}},
		{stream: `ECHO 'a\'b\n"'` + "\r\n" + `ECHO ""` + "\r\n", echoed: []string{`a'b\n"`, ""}},
		{stream: `ECHO a"b c"` + "\r\n" + `ECHO "a"'b'c` + "\r\n", echoed: []string{"ab c", "abc"}},

		// These wait for more.
		{stream: "*2147483647\r\n$1\r\na\r\n"},
		{stream: echo + "$536870912\r\nabc"},
		{stream: long[1:]},

		{stream: "ECHO a\r\nECHO \"b\r\n", echoed: []string{"a"}, fault: "unbalanced quotes in request"},
		{stream: "ECHO 'b\r\n", fault: "unbalanced quotes in request"},
		{stream: "*9223372036854775807\r\n", fault: "invalid multibulk length"},
		{stream: "*2147483648\r\n", fault: "invalid multibulk length"},
		{stream: "*\r\n", fault: "invalid multibulk length"},
		{stream: "*+1\r\n", fault: "invalid multibulk length"},
		{stream: "*01\r\n", fault: "invalid multibulk length"},
		{stream: "*1\r\n$-2\r\n", fault: "invalid bulk length"},
		{stream: "*1\r\n$-1\r\n", fault: "invalid bulk length"},
		{stream: "*1\r\n$9223372036854775807\r\n", fault: "invalid bulk length"},
		{stream: "*1\r\n$536870913\r\n", fault: "invalid bulk length"},
		{stream: "*1\r\n$04\r\nPING\r\n", fault: "invalid bulk length"},
		{stream: "*1\r\n$\r\n", fault: "invalid bulk length"},
		{stream: "*1\r\n:1\r\n", fault: "expected '$', got ':'"},
		{stream: "*1\r\nPING\r\n", fault: "expected '$', got 'P'"},
		{stream: echo + "$1\r\nabc\r\n", fault: "invalid CRLF in request"},
		{stream: "*1\rx$4\r\nPING\r\n", fault: "invalid CRLF in request"},
		{stream: "*1\r\n$4\rxPING\r\n", fault: "invalid CRLF in request"},
		{stream: long, fault: "too big inline request"},
		{stream: "*" + long, fault: "too big mbulk count string"},
		{stream: "*1\r\n$" + long, fault: "too big bulk count string"},
	}
}

func (s sample) err() error {
	if s.fault == "" {
		return nil
	}
	return resp.ProtocolError(s.fault)
}

// parse gives a parser a stream that arrives up to each of some places in turn, and then whole.
func parse(stream string, places ...int) (requests [][]string, err error) {
	var p resp.Parser
	used := 0
	for _, arrived := range append(places, len(stream)) {
		for {
			args, size, err := p.Next(slices.Clip([]byte(stream[used:arrived])), nil)
			if err != nil {
				return requests, err
			}
			if size == 0 {
				break
			}
			used += size
			if len(args) > 0 {
				requests = append(requests, words(args))
			}
		}
	}
	return requests, nil
}

func words(args [][]byte) (words []string) {
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words
}

func TestSamplesParseTheSameAtEverySplit(t *testing.T) {
	for _, s := range samples() {
		var want [][]string
		for _, text := range s.echoed {
			want = append(want, []string{"ECHO", text})
		}
		var places []int
		for at := 0; at < len(s.stream); at += 1 + len(s.stream)/200 {
			places = append(places, at)
		}
		for _, places := range append(slices.Collect(slices.Chunk(places, 1)), places) {
			if got, err := parse(s.stream, places...); !errors.Is(err, s.err()) || !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("%.80q split at %v gives %.80q, %v", s.stream, places, got, err)
			}
		}
	}
}

func FuzzParser(f *testing.F) {
	for _, s := range samples() {
		if len(s.stream) < resp.MaxLine {
			f.Add(s.stream, uint(len(s.stream)/2))
		}
	}
	f.Fuzz(func(t *testing.T, stream string, split uint) {
		stream = stream[:min(len(stream), resp.MaxLine)]
		whole, wholeErr := parse(stream)
		at := int(split % uint(len(stream)+1))
		if parts, err := parse(stream, at/2, at); !errors.Is(err, wholeErr) || !slices.EqualFunc(parts, whole, slices.Equal) {
			t.Fatalf("whole it gives %q, %v; in parts %q, %v", whole, wholeErr, parts, err)
		}
		var w resp.Writer
		for _, request := range whole {
			w.Strings(request...)
		}
		if again, err := parse(string(w.Buf)); err != nil || !slices.EqualFunc(again, whole, slices.Equal) {
			t.Fatalf("%q comes back as %q, %v", whole, again, err)
		}
	})
}

// Were the parser to start again at each call, it would meet the damage.
func TestAnIncompleteRequestIsNotReadAgain(t *testing.T) {
	var p resp.Parser
	buf := []byte("*1000000\r\n")
	for i := range 1000 {
		buf = append(buf, "$1\r\na\r\n"...)
		if _, size, err := p.Next(buf, nil); size != 0 || err != nil {
			t.Fatalf("argument %d: size %d, %v", i, size, err)
		}
		copy(buf[len(buf)-7:], "damaged")
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	args := make([][]byte, 0, 2)
	for _, stream := range []string{echo + "$1\r\na\r\n", "*2147483647\r\n$536870912\r\n"} {
		buf := []byte(stream)
		if n := testing.AllocsPerRun(10, func() { _, _, _ = new(resp.Parser).Next(buf, args) }); n != 0 {
			t.Errorf("%q takes %v allocations", stream, n)
		}
	}
}

func TestMaxBulk(t *testing.T) {
	for size, want := range map[int]error{5: nil, 6: resp.ProtocolError("invalid bulk length")} {
		p := resp.Parser{MaxBulk: 5}
		if _, _, err := p.Next(fmt.Appendf(nil, "*1\r\n$%d\r\n%s\r\n", size, strings.Repeat("a", size)), nil); !errors.Is(err, want) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestStream(t *testing.T) {
	const first, limit = echo + "$1\r\na\r\n", 100
	for rest, want := range map[string]error{
		"":               io.EOF,
		"\r\n*0\r\n":     io.EOF,
		echo:             io.ErrUnexpectedEOF,
		"*1\r\n$101\r\n": resp.ProtocolError("invalid bulk length"),
		"*x\r\n":         resp.ProtocolError("invalid multibulk length"),
		"*50\r\n" + strings.Repeat("$1\r\na\r\n", 49): resp.ProtocolError("too big request"),
		"*50\r\n" + strings.Repeat("$1\r\na\r\n", 50): resp.ProtocolError("too big request"),
	} {
		stream := "\n" + first + rest
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(stream)))} {
			s := resp.NewStream(source, limit)
			if args, frame, err := s.Next(); err != nil || string(frame) != first || !slices.Equal(words(args), []string{"ECHO", "a"}) {
				t.Fatalf("%q starts with %q in %q, %v", stream, args, frame, err)
			}
			if !bytes.HasPrefix([]byte(rest), s.Buffered()) {
				t.Errorf("%q leaves %q", stream, s.Buffered())
			}
			if _, _, err := s.Next(); !errors.Is(err, want) {
				t.Errorf("%q ends with %v, want %v", stream, err, want)
			}
		}
	}
}

func TestAwaitedFindsTheEndOfTheArgumentThatIsArriving(t *testing.T) {
	for stream, want := range map[string]int{
		"*2\r\n$3\r\nGET\r\n$100\r\nab":      121,
		"*1\r\n$5\r\nMULTI\r\n*1\r\n$10\r\n": 36,
		"*2\r\n$3\r\nGET\r\n":                0,
		"*2\r\n$3\r\nGET\r\n$10":             0,
		"*1\r\n$9223372036854775807\r\n":     0,
		"*1\r\n$-2\r\n":                      0,
		"GET " + strings.Repeat("x", 100):    0,
	} {
		if got := resp.Awaited([]byte(stream)); got != want {
			t.Errorf("%q: got %d, want %d", stream, got, want)
		}
	}
}
