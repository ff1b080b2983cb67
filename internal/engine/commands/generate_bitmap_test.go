package commands_test

import (
	"fmt"
	"slices"
	"strings"
)

func generateBitmap(g *generator) {
	k := g.key("bitmap")
	offset := g.pick(g.IntN(16), g.IntN(8*g.spread), g.IntN(8*g.spread), g.IntN(100*g.spread), 1<<32)
	span := []any{g.index(), g.index(), g.pick("BIT", "BIT", "byte")}[:g.IntN(4)]
	switch g.IntN(10) {
	case 0:
		g.add("SET", k, g.stretch()+g.stretch()+g.stretch())
	case 1:
		g.add("SETBIT", k, offset, g.IntN(2))
	case 2:
		g.add("GETBIT", k, offset)
	case 3:
		g.add("BITCOUNT", k, span)
	case 4, 5:
		g.add("BITPOS", k, g.IntN(2), span)
	case 6:
		operation := g.pick("AND", "OR", "xor", "NOT")
		if !g.compared && g.oneIn(2) {
			operation = g.pick("DIFF", "DIFF1", "andor", "ONE")
		}
		g.add("BITOP", operation, k, g.some(3, func() any { return g.key("bitmap") }))
	case 7:
		g.add("BITFIELD_RO", k, g.some(3, func() any { return g.pick([]any{"GET", g.bitField()}, g.fieldOperation()) }))
	default:
		operations := g.some(10, g.fieldOperation)
		if g.compared && slices.Contains(flatten(operations), any("fail")) {
			// If every write fails, only our WATCH sees that the string has grown. So one write must succeed.
			g.addIntact("BITFIELD", k, "INCRBY", "u1", 0, 1, operations)
		} else {
			g.add("BITFIELD", k, operations)
		}
	}
}

// stretch returns a run of one byte, which often has all bits alike.
func (g *generator) stretch() string {
	return strings.Repeat(string([]byte{g.pick(byte(0), byte(0xff), byte(g.IntN(256))).(byte)}), g.IntN(g.spread))
}

func (g *generator) bitField() any {
	return []any{
		fmt.Sprint(g.pick("i", "u"), g.pick(1, 8, 63, 1+g.IntN(63), 1+g.IntN(64), 1+g.IntN(64), 1+g.IntN(64))),
		fmt.Sprint(g.pick("", "", "#"), g.IntN(g.spread)),
	}
}

func (g *generator) fieldOperation() any {
	return g.pick(
		[]any{"GET", g.bitField()},
		[]any{"SET", g.bitField(), g.pick(g.integer(), g.edge())},
		[]any{"INCRBY", g.bitField(), g.pick(g.integer(), g.edge())},
		[]any{"OVERFLOW", g.pick("WRAP", "SAT", "fail")},
	)
}
