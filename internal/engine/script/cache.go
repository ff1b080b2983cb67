package script

import (
	"bytes"
	lru "container/list"

	"github.com/slotkv/slotkv/internal/engine"
)

// Past these limits the script that was used longest ago is dropped, and EVALSHA answers NOSCRIPT for it.
const (
	maxEvaluated = 500      // scripts that came with EVAL, as in Valkey
	maxLoaded    = 10000    // scripts that came with SCRIPT LOAD
	maxShelved   = 32 << 20 // bytes of source, for each of the two
)

// A Script is a cached script.
type Script struct {
	Program
	Source string

	digest digest
	shelf  *shelf
	place  *lru.Element
}

// Digest returns the name by which EVALSHA knows the script.
func (s *Script) Digest() []byte { return s.digest[:] }

// A shelf holds scripts, the last used first.
type shelf struct {
	scripts lru.List
	bytes   int
}

// A Cache holds compiled scripts. It is no part of the data: it is neither saved nor replicated.
type Cache struct {
	log               Logger
	runner            *runner // made for the first script
	byDigest          map[digest]*Script
	bySource          map[string]*Script // which spares EVAL the SHA-1
	evaluated, loaded shelf
	evictions         int64
}

// NewCache returns an empty Cache.
func NewCache(log Logger) *Cache {
	return &Cache{log: log, byDigest: map[digest]*Script{}, bySource: map[string]*Script{}}
}

// Flush drops all scripts, and the VM with whatever they have set in it.
func (c *Cache) Flush() {
	evictions := c.evictions
	*c = *NewCache(c.log)
	c.evictions = evictions
}

// Evictions returns how many scripts have been dropped for lack of room.
func (c *Cache) Evictions() int64 { return c.evictions }

// Usage returns the number of scripts, and the size of their sources.
func (c *Cache) Usage() (scripts, bytes int) {
	return len(c.byDigest), c.evaluated.bytes + c.loaded.bytes
}

// Find returns the script that has a digest, in any case, or nil.
func (c *Cache) Find(name []byte) *Script {
	if len(name) != len(digest{}) {
		return nil
	}
	s := c.byDigest[digest(name)]
	if s == nil {
		if lower := bytes.ToLower(name); len(lower) == len(name) {
			s = c.byDigest[digest(lower)]
		}
	}
	if s != nil {
		s.shelf.scripts.MoveToFront(s.place)
	}
	return s
}

// FlagsOf returns the flags of a script that may not be cached yet.
func (c *Cache) FlagsOf(source []byte) Flags {
	if !bytes.HasPrefix(source, []byte(shebang)) {
		return 0
	}
	if s := c.bySource[string(source)]; s != nil {
		return s.Flags
	}
	flags, _, _ := parseScript(string(source)) // running it gives the error
	return flags
}

// Add returns a script, which it compiles unless it is cached. Scripts that are only evaluated never
// push out those that were loaded.
func (c *Cache) Add(source []byte, loaded bool) (s *Script, err error) {
	s = c.bySource[string(source)]
	switch {
	case s == nil:
		if s, err = c.compile(string(source)); err != nil {
			return nil, err
		}
	case loaded && s.shelf == &c.evaluated:
		c.remove(s)
	default:
		s.shelf.scripts.MoveToFront(s.place)
		return s, nil
	}
	to, limit := &c.evaluated, maxEvaluated
	if loaded {
		to, limit = &c.loaded, maxLoaded
	}
	s.shelf, s.place, to.bytes = to, to.scripts.PushFront(s), to.bytes+len(source)
	c.byDigest[s.digest], c.bySource[s.Source] = s, s
	for to.scripts.Len() > limit || to.bytes > maxShelved {
		c.remove(to.scripts.Back().Value.(*Script))
		c.evictions++
	}
	return s, nil
}

func (c *Cache) remove(s *Script) {
	s.shelf.scripts.Remove(s.place)
	s.shelf.bytes -= len(s.Source)
	delete(c.byDigest, s.digest)
	delete(c.bySource, s.Source)
}

func (c *Cache) compile(source string) (*Script, error) {
	flags, code, err := parseScript(source)
	if err != nil {
		return nil, err
	}
	if c.runner == nil {
		c.runner = newRunner(c.log, false)
	}
	body, err := c.runner.Compile(code, c.runner.chunk)
	if err != nil {
		return nil, engine.Errorf("ERR Error compiling script (new function): %v", err)
	}
	return &Script{Program: Program{Flags: flags, runner: c.runner, body: body, stateless: true}, Source: source, digest: digestOf(source)}, nil
}
