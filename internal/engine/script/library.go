package script

import (
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/lua"
)

// maxLibraryBytes bounds the source of all libraries together. A client cannot load more.
const maxLibraryBytes = 64 << 20

// A Library is a source, and the functions that it has registered.
type Library struct {
	Name, Source string
	Functions    []*Function
	// Arrival, if not 0, is the Call.NextArrival of the slots with which the library came from another shard.
	Arrival int64

	sum uint32 // of Source
}

// A Function is a named Program.
type Function struct {
	Program
	Name        string
	Description *string

	library *Library
	kept    []lua.Value // its code, name and description, which the library's top level may have made large
}

// A Policy says what happens to the libraries that are there when others are installed.
type Policy uint8

// The policies.
const (
	Append   Policy = iota // none may have the name of a new one
	Replace                // a new one takes the place of its namesake
	Displace               // and of any that has one of its functions
	Flush                  // all go
)

// Libraries are all function libraries of a node.
type Libraries struct {
	log       Logger
	loader    *loader // made for the first library
	byName    map[string]*Library
	functions map[string]*Function // by the name in lower case
	sum       uint32               // of the libraries' sums
	bytes     int                  // of their sources
}

// NewLibraries returns none.
func NewLibraries(log Logger) *Libraries {
	return &Libraries{log: log, byName: map[string]*Library{}, functions: map[string]*Function{}}
}

// Clear removes all libraries.
func (l *Libraries) Clear() { *l = *NewLibraries(l.log) }

// All returns the libraries, by name.
func (l *Libraries) All() []*Library {
	return slices.SortedFunc(maps.Values(l.byName), func(a, b *Library) int { return strings.Compare(a.Name, b.Name) })
}

// Sources returns the code of the libraries, by name.
func (l *Libraries) Sources() (sources []string) {
	for _, library := range l.All() {
		sources = append(sources, library.Source)
	}
	return sources
}

// Named returns the library of a name, or nil.
func (l *Libraries) Named(name string) *Library { return l.byName[name] }

// Holding returns the library that has exactly some source, or nil.
func (l *Libraries) Holding(source string) *Library {
	if parsed, _, err := parseLibrary(source); err == nil {
		if library := l.byName[parsed.Name]; library != nil && library.Source == source {
			return library
		}
	}
	return nil
}

// Counts returns the number of libraries, and of functions.
func (l *Libraries) Counts() (libraries, functions int) { return len(l.byName), len(l.functions) }

// Sum is the same for the same sources, and 0 for none.
func (l *Libraries) Sum() uint32 { return l.sum }

// Find returns the function that has a name, in any case, or nil.
func (l *Libraries) Find(name []byte) *Function {
	var room [64]byte
	lower := append(room[:0], name...)
	for i, b := range lower {
		if b >= 'A' && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return l.functions[string(lower)]
}

// A Change takes some libraries away, and then adds others.
type Change struct{ Gone, Added []*Library }

// Apply makes a change, which Plan has made for the libraries as they are, or which adds none.
func (l *Libraries) Apply(change Change) {
	for _, library := range change.Gone {
		for _, f := range library.Functions {
			delete(l.functions, strings.ToLower(f.Name))
		}
		delete(l.byName, library.Name)
		l.sum -= library.sum
		l.bytes -= len(library.Source)
	}
	for _, library := range change.Added {
		for _, f := range library.Functions {
			l.functions[strings.ToLower(f.Name)] = f
		}
		l.byName[library.Name] = library
		l.sum += library.sum
		l.bytes += len(library.Source)
	}
}

// Plan loads some sources, and returns the change that would install them all. Its work does not depend on
// the libraries that stay. What has been accepted elsewhere is spared the limits on time and size.
func (l *Libraries) Plan(sources []string, policy Policy, accepted bool) (change Change, err error) {
	if l.loader == nil {
		l.loader = newLoader(l.log, l.functions)
	}
	defer l.loader.endPlan()
	gone, bytes := map[*Library]bool{}, l.bytes
	remove := func(library *Library) {
		if library != nil && !gone[library] {
			gone[library] = true
			change.Gone = append(change.Gone, library)
			bytes -= len(library.Source)
		}
	}
	if policy == Flush {
		for _, library := range l.All() {
			remove(library)
		}
	}
	added := map[string]bool{}
	for _, source := range sources {
		library, code, err := parseLibrary(source)
		if err != nil {
			return Change{}, err
		}
		if added[library.Name] || l.byName[library.Name] != nil && policy == Append {
			return Change{}, engine.Errorf("ERR Library '%s' already exists", library.Name)
		}
		if err := l.loader.load(library, code, accepted); err != nil {
			return Change{}, err
		}
		remove(l.byName[library.Name])
		added[library.Name] = true
		change.Added = append(change.Added, library)
		bytes += len(source)
	}
	registered := map[string]bool{}
	for _, library := range change.Added {
		for _, f := range library.Functions {
			name := strings.ToLower(f.Name)
			other := l.functions[name]
			if other != nil && policy == Displace {
				remove(other.library)
			}
			if registered[name] || other != nil && !gone[other.library] {
				return Change{}, engine.Errorf("ERR Function %s already exists", f.Name)
			}
			registered[name] = true
		}
	}
	if !accepted && bytes > max(maxLibraryBytes, l.bytes) {
		return Change{}, engine.Error("ERR the function libraries would be larger than 64 MiB")
	}
	return change, nil
}

// parseLibrary reads the shebang of a source, and returns a library without functions, and its code.
func parseLibrary(source string) (library *Library, code string, err error) {
	if !strings.HasPrefix(source, shebang) {
		return nil, "", engine.Error("ERR Missing library metadata")
	}
	words, code, ok := splitShebang(source)
	if !ok {
		return nil, "", engine.Error("ERR Invalid library metadata")
	}
	for _, word := range words[1:] {
		key, name, found := strings.Cut(word, "=")
		if !found || !strings.EqualFold(key, "name") {
			return nil, "", engine.Errorf("ERR Invalid metadata value given: %.128s", word)
		} else if library != nil {
			return nil, "", engine.Error("ERR Invalid metadata value, name argument was given multiple times")
		}
		library = &Library{Name: name, Source: source, sum: crc32.ChecksumIEEE([]byte(source))}
	}
	switch {
	case library == nil:
		return nil, "", engine.Error("ERR Library name was not given")
	case !isName(library.Name):
		return nil, "", engine.Error("ERR Library " + nameRule)
	case !strings.EqualFold(words[0], "lua"):
		return nil, "", engine.Errorf("ERR Engine '%.128s' not found", words[0])
	}
	return library, code, nil
}

const nameRule = "names can only contain letters, numbers, or underscores(_) and must be at least one character long"

func isName(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}
