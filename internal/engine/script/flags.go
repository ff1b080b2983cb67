package script

import (
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// Flags are what a program says of itself.
type Flags uint8

// The flags, in the order of flagNames.
const (
	NoWrites Flags = 1 << iota
	AllowOOM
	AllowStale
	NoCluster
	AllowCrossSlot

	// Declared is set for a function, and for a script with a shebang. Any other script may or may not write.
	Declared
)

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

func (f *Flags) add(name string) (known bool) {
	i := slices.Index(flagNames, name)
	if i >= 0 {
		*f |= 1 << i
	}
	return i >= 0
}

// Names returns the flags as a script spells them.
func (f Flags) Names() (names []string) {
	for i, name := range flagNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Demand returns the flags by which a call of a program is admitted, if its command has those given.
// One that may write is admitted like PUBLISH, and each of its writes on its own.
func (f Flags) Demand(command engine.Flags) engine.Flags {
	if f&(Declared|AllowStale) == Declared {
		command &^= engine.Stale
	}
	switch {
	case command&engine.ReadOnly != 0 || f&NoWrites != 0:
		return command | engine.ReadOnly
	case f&Declared == 0:
		return command | engine.ReadOnly | engine.Publishes
	case f&AllowOOM != 0:
		return command | engine.Write
	}
	return command | engine.Write | engine.DenyOOM
}

const shebang = "#!"

// splitShebang returns the words of a source's first line, without the #!, and the rest. That starts
// with the line's end, so that line numbers stay right.
func splitShebang(source string) (words []string, body string, ok bool) {
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return nil, "", false
	}
	split, ok := resp.SplitWords([]byte(source[:end]), nil)
	for _, word := range split {
		words = append(words, string(word))
	}
	if ok {
		words[0] = strings.TrimPrefix(words[0], shebang)
	}
	return words, source[end:], ok
}

// parseScript returns the flags in a script's shebang, if it has one, and its code.
func parseScript(source string) (flags Flags, body string, err error) {
	if !strings.HasPrefix(source, shebang) {
		return 0, source, nil
	}
	words, body, ok := splitShebang(source)
	switch {
	case body == "":
		return 0, "", engine.Error("ERR Invalid script shebang")
	case !ok:
		return 0, "", engine.Error("ERR Invalid engine in script shebang")
	}
	for _, option := range words[1:] {
		names, found := strings.CutPrefix(option, "flags=")
		if !found {
			return 0, "", engine.Errorf("ERR Unknown lua shebang option: %.128s", option)
		}
		for name := range strings.SplitSeq(names, ",") {
			if names != "" && !flags.add(name) {
				return 0, "", engine.Errorf("ERR Unexpected flag in script shebang: %.128s", name)
			}
		}
	}
	if !strings.EqualFold(words[0], "lua") {
		return 0, "", engine.Errorf("ERR Could not find scripting engine '%.128s'", words[0])
	}
	return flags | Declared, body, nil
}
