package glob

import (
	"bytes"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		exact, folded bool
	}{
		{"", "", true, true}, {"", "a", false, false}, {"*", "", true, true}, {"**", "", false, false},
		{"a**", "a", true, true}, {"*b*d", "abcbd", true, true}, {"*b*d", "abcdb", false, false},
		{"?", "é", false, false}, {"??", "é", true, true}, {"a?c", "a\x00c", true, true},
		{"user:*", "USER:1", false, true}, {"É", "é", false, false},
		{"[a-c]", "b", true, true}, {"[c-a]", "b", true, true}, {"[a-c]", "B", false, true},
		{"[^a-c]", "b", false, false}, {"[^a-c]", "B", true, false}, {"[\x00-\xff]", "b", true, true},
		{"[]", "]", false, false}, {"[^]", "x", true, true}, {"[ab", "b", true, true}, {"[", "[", false, false},
		{"[a-]", "_", true, true}, {"[a-]", "-", false, false}, {`[\]]`, "]", true, true}, {`[\a]`, "A", false, false},
		{`\*`, "*", true, true}, {`\*`, "a", false, false}, {`a\`, `a\`, true, true}, {`\a`, "A", false, true},
	} {
		pattern, text := []byte(c.pattern), []byte(c.text)
		if exact, folded := Match(pattern, text), MatchFold(pattern, text); exact != c.exact || folded != c.folded {
			t.Errorf("%q on %q: Match %v, MatchFold %v; want %v, %v", pattern, text, exact, folded, c.exact, c.folded)
		}
	}
}

func TestEveryShortPatternMatchesAlikeInAllWays(t *testing.T) {
	var spell func(alphabet string, most int, word []byte, use func([]byte))
	spell = func(alphabet string, most int, word []byte, use func([]byte)) {
		use(word)
		for i := 0; i < len(alphabet) && len(word) < most; i++ {
			spell(alphabet, most, append(word, alphabet[i]), use)
		}
	}
	spell(`ab*?[]\`, 5, nil, func(pattern []byte) {
		compiled := Compile(pattern)
		spell("ab]", 3, nil, func(text []byte) {
			got := Match(pattern, text)
			if compiled.Match(text) != got || len(text) > 0 && got != matchAllWays(pattern, text, false) {
				t.Fatalf("%q on %q: Match %v, compiled %v", pattern, text, got, compiled.Match(text))
			}
		})
	})
}

// A matcher that tried every way to share the text among the stars would never finish.
func TestManyStarsFinishWithoutAllocating(t *testing.T) {
	pattern, text := append(bytes.Repeat([]byte("a*"), 5000), 'b'), bytes.Repeat([]byte("a"), 20000)
	allocations := testing.AllocsPerRun(2, func() {
		if Match(pattern, text) || MatchFold(pattern, text) {
			t.Error("matched a text with no b")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
