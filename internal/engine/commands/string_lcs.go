package commands

import (
	"math/bits"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// maxLCSCells bounds the product of the lengths, each plus one, as Valkey does. A cell takes up to three bits.
const maxLCSCells = 512 << 20 / 4

type lcsOptions struct {
	length, places, withLengths bool
	shortest                    int64
}

func parseLCS(args [][]byte) (o lcsOptions, err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		switch arg := args[i]; {
		case engine.Is(arg, "len"):
			o.length = true
		case engine.Is(arg, "idx"):
			o.places = true
		case engine.Is(arg, "withmatchlen"):
			o.withLengths = true
		case engine.Is(arg, "minmatchlen") && i+1 < len(args):
			i++
			o.shortest, err = parseInt(args[i])
		default:
			err = engine.ErrSyntax
		}
	}
	if err == nil && o.length && o.places {
		err = engine.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

// LCS key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]
func lcs(c *engine.Call) error {
	first, err1 := c.Find(1, keyspace.String)
	second, err2 := c.Find(2, keyspace.String)
	if err1 != nil || err2 != nil {
		return engine.Error("ERR The specified keys must contain string values")
	}
	o, err := parseLCS(c.Args[3:])
	if err != nil {
		return err
	}
	a, b := stringOf(&first), stringOf(&second)
	if (len(a)+1)*(len(b)+1) > maxLCSCells {
		return engine.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	runs := commonRuns(a, b)
	common := make([]byte, 0, min(len(a), len(b)))
	for _, run := range slices.Backward(runs) {
		common = append(common, a[run.a:run.a+run.size]...)
	}
	switch {
	case o.places:
		c.Reply.Map(2)
		c.Reply.String("matches")
		o.replyRuns(c, runs)
		c.Reply.String("len")
		c.Reply.Count(len(common))
	case o.length:
		c.Reply.Count(len(common))
	default:
		c.Reply.Bulk(common)
	}
	return nil
}

func (o lcsOptions) replyRuns(c *engine.Call, runs []commonRun) {
	runs = slices.DeleteFunc(runs, func(run commonRun) bool { return int64(run.size) < o.shortest })
	c.Reply.Array(len(runs))
	for _, run := range runs {
		mark, n := c.Reply.Mark(), 2
		for _, start := range []int{run.a, run.b} {
			c.Reply.Array(2)
			c.Reply.Count(start)
			c.Reply.Count(start + run.size - 1)
		}
		if o.withLengths {
			c.Reply.Count(run.size)
			n++
		}
		c.Reply.ArrayAt(mark, n)
	}
}

// A commonRun is a stretch of a common subsequence that is unbroken in both strings.
type commonRun struct{ a, b, size int }

// commonRuns returns a longest common subsequence, last run first.
func commonRuns(a, b []byte) (runs []commonRun) {
	skipA := lcsChoices(a, b)
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		size := 0
		for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
			size++
		}
		switch cell := i*len(b) + j; {
		case size > 0:
			runs = append(runs, commonRun{i + 1, j + 1, size})
		case skipA[cell/64]>>(cell%64)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs
}

// lcsChoices returns a bit for each pair of places. Where the bytes differ, it is set if the strings up
// to there have more in common without the byte of a than without that of b.
//
// That is so where the length of the common subsequence rises from one byte of b to the next. Those
// places follow from the last row's by one long addition (Crochemore and others, "A fast and practical
// bit-vector algorithm for the longest common subsequence problem").
func lcsChoices(a, b []byte) []uint64 {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	words := (len(b) + 63) / 64
	rowOf, places := lcsPlaces(a, b, words)
	skipA := make([]uint64, len(a)*len(b)/64+2)
	level := slices.Repeat([]uint64{1<<64 - 1}, words) // where the length does not rise
	for i, x := range a {
		var carry uint64
		row, shift := skipA[i*len(b)/64:], uint(i*len(b))%64
		for w, equal := range places[int(rowOf[x]-1)*words:][:words] {
			var sum uint64
			sum, carry = bits.Add64(level[w], level[w]&equal, carry)
			level[w] = sum | level[w]&^equal
			row[w] |= ^level[w] << shift
			row[w+1] |= ^level[w] >> (64 - shift)
		}
	}
	return skipA
}

// lcsPlaces returns, for each byte that a has, a row of so many words with a bit for its places in b. Rows count from 1.
func lcsPlaces(a, b []byte, words int) (rowOf [256]uint16, places []uint64) {
	var rows uint16
	for _, x := range a {
		if rowOf[x] == 0 {
			rows++
			rowOf[x] = rows
		}
	}
	places = make([]uint64, int(rows)*words)
	for j, x := range b {
		if rowOf[x] > 0 {
			places[int(rowOf[x]-1)*words+j/64] |= 1 << (j % 64)
		}
	}
	return rowOf, places
}
