package commands_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// bitRules say whether a bit is set, given whether the first source has it, and how many of n others do.
var bitRules = map[string]func(first bool, others, n int) bool{
	"AND":   func(first bool, others, n int) bool { return first && others == n },
	"OR":    func(first bool, others, _ int) bool { return first || others > 0 },
	"XOR":   func(first bool, others, _ int) bool { return first != (others%2 == 1) },
	"NOT":   func(first bool, _, _ int) bool { return !first },
	"DIFF":  func(first bool, others, _ int) bool { return first && others == 0 },
	"DIFF1": func(first bool, others, _ int) bool { return !first && others > 0 },
	"ANDOR": func(first bool, others, _ int) bool { return first && others > 0 },
	"ONE":   func(first bool, others, _ int) bool { return first && others == 0 || !first && others == 1 },
}

func combineBitByBit(operation string, sources []string) string {
	result := make([]byte, len(slices.MaxFunc(sources, func(a, b string) int { return len(a) - len(b) })))
	rule := bitRules[operation]
	for at := range 8 * len(result) {
		has := func(source string) bool { return at/8 < len(source) && source[at/8]>>(at%8)&1 == 1 }
		others := 0
		for _, source := range sources[1:] {
			if has(source) {
				others++
			}
		}
		if rule(has(sources[0]), others, len(sources)-1) {
			result[at/8] |= 1 << (at % 8)
		}
	}
	return string(result)
}

// The sources have any lengths, may repeat, and often have the destination among them.
func TestBitopAgainstSingleBitsUnderASnapshot(t *testing.T) {
	r, source := enginetest.NewRig(t), rand.NewChaCha8([32]byte{})
	c, random := r.Client(""), rand.New(source)
	operations := []string{"AND", "OR", "XOR", "NOT", "DIFF", "DIFF1", "ANDOR", "ONE"}
	for round := range 160 {
		var values [4]string
		for i := range values {
			value := make([]byte, 1+random.IntN([]int{100, 5000, 20_000}[random.IntN(3)]))
			_, _ = source.Read(value)
			values[i] = string(value)
			r.Send("", "SET", "{a}"+strconv.Itoa(i), values[i], "EX", "100000")
		}
		r.BeginSnapshots()
		operation, count := operations[round%len(operations)], 2+random.IntN(3)
		if operation == "NOT" || round%len(operations) < 3 && random.IntN(4) == 0 {
			count = 1
		}
		command, sources := []string{"BITOP", operation, "{a}0"}, []string{}
		for range count {
			i := random.IntN(len(values))
			command = append(command, "{a}"+strconv.Itoa(i))
			sources = append(sources, values[i])
		}
		r.Send("", command...)
		c.Replies()
		if c.Do("GET", "{a}0").Text != combineBitByBit(operation, sources) {
			t.Fatalf("round %d: %q has a wrong result", round, command)
		}
		c.Want("TTL {a}0", "(integer) -1")
		if round%10 == 9 {
			r.Check()
		}
	}
}
