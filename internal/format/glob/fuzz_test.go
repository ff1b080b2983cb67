package glob

import "testing"

// matchAllWays tries every way to share the text among the stars, a row of pattern at a time.
func matchAllWays(pattern, text []byte, fold bool) bool {
	reached := make([]bool, len(text)+1) // by how much of the text has been matched
	for reached[0] = true; len(pattern) > 0; {
		next, size := make([]bool, len(reached)), 1
		for i, c := range text {
			if pattern[0] == '*' {
				next[i] = next[i] || reached[i]
				next[i+1] = next[i] || reached[i+1]
				continue
			}
			var ok bool
			size, ok = matchByte(pattern, c, fold)
			next[i+1] = reached[i] && ok
		}
		reached, pattern = next, pattern[size:]
	}
	return reached[len(text)]
}

func FuzzMatch(f *testing.F) {
	for _, pattern := range []string{"*", "a*b*c", "?[^a-c]*", `\**[\]]`, "[", "[^", "[a-", `a\`, "*[z-a]*?"} {
		f.Add([]byte(pattern), []byte("aXbb]c"))
	}
	f.Fuzz(func(t *testing.T, pattern, text []byte) {
		if compiled := Compile(pattern); compiled.Match(text) != Match(pattern, text) {
			t.Fatalf("%q on %q: compiled, got %v", pattern, text, compiled.Match(text))
		}
		for _, fold := range []bool{false, true} {
			if got := match(pattern, text, fold); len(text) > 0 && got != matchAllWays(pattern, text, fold) {
				t.Fatalf("%q on %q, folded %v: got %v", pattern, text, fold, got)
			}
		}
	})
}
