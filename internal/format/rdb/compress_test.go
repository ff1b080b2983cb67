package rdb

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(b)
	return b
}

func document(size int) (text []byte) {
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendf(text, `{"line":%d,"sku":"%x","state":"shipped"},`, i, i*i*7919)
	}
	return text[:size]
}

func TestChecksumAgreesWithGosAtEverySize(t *testing.T) {
	data, table := noise(700), crc64.MakeTable(jones)
	for size := range 600 {
		p, before := data[size%17:][:size], uint64(size)*0x123456789ABCDEF
		want := ^crc64.Update(^before, table, p) // Go inverts the value before and after; Redis does not.
		if checksum(before, p) != want || checksumByTable(before, p) != want {
			t.Fatalf("%d bytes: got %#x and %#x, want %#x", size, checksum(before, p), checksumByTable(before, p), want)
		}
	}
}

// roundTrip reports whether the data shrank to the limit.
func roundTrip(t interface{ Fatalf(string, ...any) }, c *compressor, data []byte, limit int) bool {
	packed, fits := c.compress([]byte("kept"), data, limit)
	if !bytes.HasPrefix(packed, []byte("kept")) || len(packed)-4 > limit {
		t.Fatalf("with a limit of %d, got %q", limit, packed)
	}
	if got, sound := expandLZF([]byte("kept"), packed[4:], len(data)); fits && (!sound || string(got) != "kept"+string(data)) {
		t.Fatalf("%.200q came back as %.200q", data, got)
	}
	return fits
}

func TestWhatIsCompressedExpandsToTheSame(t *testing.T) {
	var c compressor // with the places of earlier inputs
	edges := rapid.SampledFrom([]int{1, 2, 3, 8, 9, 16, 17, 32, 33, 264, 265, 267, 8191, 8192, 8193, 65536})
	rapid.Check(t, func(t *rapid.T) {
		var data []byte
		for range rapid.IntRange(0, 12).Draw(t, "pieces") {
			size, back := edges.Draw(t, "size"), rapid.OneOf(edges, rapid.Just(1<<30)).Draw(t, "back")
			if back > len(data) {
				data = append(data, noise(size)...)
				continue
			}
			for range size {
				data = append(data, data[len(data)-back])
			}
		}
		roundTrip(t, &c, data, rapid.IntRange(0, len(data)).Draw(t, "limit"))
		if !roundTrip(t, &c, data, 2*len(data)+8) {
			t.Fatal("it did not fit in twice its size")
		}
	})
}

// expandSlowly is the format's definition, a byte at a time.
func expandSlowly(in []byte) (out []byte, sound bool) {
	c := cursor{rest: in}
	for len(c.rest) > 0 {
		control := c.uint(1)
		count := control >> 5
		if count == 0 {
			out = append(out, c.take(control+1)...)
			continue
		}
		if count == 7 {
			count += c.uint(1)
		}
		back := int(control&0x1F<<8+c.uint(1)) + 1
		c.require(back <= len(out))
		for i := uint64(0); i < count+2 && !c.damaged; i++ {
			out = append(out, out[len(out)-back])
		}
	}
	return out, !c.damaged
}

func FuzzLZF(f *testing.F) {
	packed, _ := new(compressor).compress(nil, document(300), 300)
	for _, seed := range [][]byte{packed, document(300), noise(100), make([]byte, 600), []byte("\x00a\xe0\x05")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var c compressor
		roundTrip(t, &c, data, len(data))
		roundTrip(t, &c, data, 2*len(data))
		want, sound := expandSlowly(data)
		if got, ok := expandLZF(nil, data, len(want)); ok != sound || ok && !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q, %v", got, ok, want, sound)
		}
		if _, ok := expandLZF(nil, data, len(want)+1); ok {
			t.Fatal("a wrong size was taken")
		}
	})
}

// indexed returns what an Indexer makes of a file of strings, whose values are emptied out of the Encoder in steps.
func indexed(values [][]byte, step int) (out []byte) {
	var x Indexer
	e := Encoder{Noting: true}
	drain := func() {
		x.Add(e.Buf, e.Long, func(p []byte) { out = append(out, p...) })
		e.Buf, e.Long = e.Buf[:0], e.Long[:0]
	}
	e.Header()
	for i, value := range values {
		e.Key(String, fmt.Append(nil, i))
		e.StringHeader(len(value))
		for piece := range slices.Chunk(value, step) {
			if len(e.Buf) >= step {
				drain()
			}
			e.Buf = append(e.Buf, piece...)
		}
	}
	e.End()
	drain()
	return out
}

func inPieces(data []byte, size int) func() ([]byte, error) {
	in, buf := bytes.NewReader(data), make([]byte, size)
	return func() ([]byte, error) {
		n, err := in.Read(buf)
		return buf[:n], err
	}
}

func compressedFile(t *testing.T, values [][]byte, step, piece int) (data []byte, commands [][]string) {
	t.Helper()
	var out bytes.Buffer
	sealer := NewSealer(&out)
	if err := errors.Join(Compress(sealer, inPieces(indexed(values, step), piece)), sealer.Close()); err != nil {
		t.Fatal(err)
	}
	for i, value := range values {
		commands = append(commands, []string{"SET", fmt.Sprint(i), string(value)})
	}
	return out.Bytes(), commands
}

func assortedValues() (values [][]byte) {
	for _, size := range []int{0, 63, 64, 65, 1000, 1<<14 - 1, 1 << 14, 300_000} {
		values = append(values, document(size), noise(size), make([]byte, size))
	}
	return values
}

func TestACompressedFileIsTheSameInAnyPieces(t *testing.T) {
	for _, step := range []int{7, 1000, 1 << 20} {
		for _, piece := range []int{5, 4096, 1 << 20} {
			data, commands := compressedFile(t, assortedValues(), step, piece)
			wantContents(t, data, commands)
		}
	}
}

func TestWhichStringsAreCompressed(t *testing.T) {
	for _, c := range []struct {
		value       []byte
		least, most int
	}{
		{document(100_000), 0, 40_000},
		{noise(100_000), 100_000, 100_100},
		{make([]byte, maxCompressed), 0, maxCompressed / 80},
		{make([]byte, maxCompressed+1), maxCompressed, maxCompressed + 100},
	} {
		if data, _ := compressedFile(t, [][]byte{c.value}, 64<<10, flushSize); len(data) < c.least || len(data) > c.most {
			t.Errorf("%d bytes that start with %.8q make a file of %d", len(c.value), c.value, len(data))
		}
	}
}

func TestCompressPassesErrorsOn(t *testing.T) {
	input := indexed([][]byte{document(500)}, 100)
	if err := Compress(io.Discard, inPieces(input[:len(input)/2], 64)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("half of the input gave %v", err)
	}
	reader, writer := io.Pipe()
	_ = reader.Close()
	if err := Compress(writer, inPieces(input, 64)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a closed output gave %v", err)
	}
}

func BenchmarkLZF(b *testing.B) {
	for name, data := range map[string][]byte{"document": document(4000), "noise": noise(4000), "run": []byte(strings.Repeat("x", 4000))} {
		var c compressor
		var packed, expanded []byte
		b.Run("compress "+name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				packed, _ = c.compress(packed[:0], data, 2*len(data))
			}
			b.ReportMetric(float64(len(packed)), "bytes")
		})
		b.Run("expand "+name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				expanded, _ = expandLZF(expanded[:0], packed, len(data))
			}
		})
	}
}
