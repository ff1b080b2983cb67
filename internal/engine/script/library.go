package script

import (
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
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
}

// NewLibraries returns none.
func NewLibraries(log Logger) *Libraries { return &Libraries{log: log} }

// Clear removes all libraries.
func (l *Libraries) Clear() { *l = Libraries{log: l.log} }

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

// Delete removes a library, and reports whether there was one.
func (l *Libraries) Delete(name string) bool {
	library := l.byName[name]
	if library == nil {
		return false
	}
	for _, f := range library.Functions {
		delete(l.functions, strings.ToLower(f.Name))
	}
	delete(l.byName, name)
	l.sum -= library.sum
	return true
}

// Install loads all of some sources or none, and returns the name of the last. What has been accepted
// elsewhere is spared the limits on time and size.
func (l *Libraries) Install(sources []string, policy Policy, accepted bool) (name string, err error) {
	if l.loader == nil {
		l.loader = newLoader(l.log)
	}
	next := Libraries{log: l.log, loader: l.loader, byName: map[string]*Library{}, functions: map[string]*Function{}}
	if policy != Flush {
		maps.Copy(next.byName, l.byName)
		maps.Copy(next.functions, l.functions)
		next.sum = l.sum
	}
	var libraries []*Library
	for _, source := range sources {
		library, code, err := parseLibrary(source)
		if err != nil {
			return "", err
		}
		if next.Delete(library.Name) && policy == Append {
			return "", engine.Errorf("ERR Library '%s' already exists", library.Name)
		}
		if err := l.loader.load(library, code, accepted); err != nil {
			return "", err
		}
		libraries, name = append(libraries, library), library.Name
	}
	for _, library := range libraries {
		if err := next.add(library, policy); err != nil {
			return "", err
		}
	}
	if !accepted && next.size() > max(maxLibraryBytes, l.size()) {
		return "", engine.Error("ERR the function libraries would be larger than 64 MiB")
	}
	*l = next
	return name, nil
}

func (l *Libraries) add(library *Library, policy Policy) error {
	if l.byName[library.Name] != nil {
		return engine.Errorf("ERR Library '%s' already exists", library.Name)
	}
	for _, f := range library.Functions {
		if other := l.functions[strings.ToLower(f.Name)]; other != nil && policy != Displace {
			return engine.Errorf("ERR Function %s already exists", f.Name)
		} else if other != nil {
			all := l.All()
			l.Delete(all[slices.IndexFunc(all, func(o *Library) bool { return slices.Contains(o.Functions, other) })].Name)
		}
		l.functions[strings.ToLower(f.Name)] = f
	}
	l.byName[library.Name] = library
	l.sum += library.sum
	return nil
}

func (l *Libraries) size() (bytes int) {
	for _, library := range l.byName {
		bytes += len(library.Source)
	}
	return bytes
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
