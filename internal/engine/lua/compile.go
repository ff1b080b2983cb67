package lua

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// Past these limits a chunk is refused.
const (
	maxSource   = 16 << 20
	maxCompiled = 256 << 20 // bytes
	maxDepth    = 2000      // of blocks and expressions, which are parsed by recursion
	maxLocals   = 200       // in one function
	maxUpvalues = 255       // of one function
)

// A compiler parses a chunk by recursive descent, and emits its code on the way.
type compiler struct {
	lexer
	*function // the innermost that is open
	depth     int
}

// A function is one whose end has not been read yet.
type function struct {
	*proto
	outer     *function
	firstLine int32 // 0 for the chunk itself

	active     []*local // in the order of their registers
	captured   []*local // in the order of captures
	scope      *scope
	free       int // the first register that holds neither a local nor a temporary
	constantAt map[constantKey]int32
}

type constantKey struct {
	p unsafe.Pointer
	n uint64
}

type local struct {
	symbol   *symbol
	shadowed *local
	owner    *function
	scope    *scope
	register uint8
	name     int // its place in the proto's locals
}

// A scope is a block.
type scope struct {
	outer    *scope
	first    int // the register of its first local
	captured bool
	loop     *scope // the innermost loop of its function, which may be itself
	breaks   jumps  // of a loop
	shared   bool   // of a loop: a closure has captured a local inside it
}

// Compile returns a chunk as a function. It does not keep the source.
func (vm *VM) Compile(source, name string) (f *Function, err error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("%s: the source is longer than 16 MiB", name)
	}
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case syntaxError:
			err = fault.error
		default:
			panic(fault)
		}
	}()
	c := compiler{lexer: lexer{
		source: source, chunk: &chunk{name: strings.Clone(name)}, line: 1,
		lenient: vm.Lenient, known: vm.names, symbols: map[string]*symbol{},
	}}
	c.openFunction(0)
	c.variadic = true
	c.next()
	c.statements()
	c.require(tokenEOF)
	return &Function{proto: c.closeFunction()}, nil
}

func (c *compiler) openFunction(line int32) {
	c.function = &function{proto: &proto{chunk: c.chunk}, outer: c.function, firstLine: line}
	c.scope = &scope{}
}

func (c *compiler) closeFunction() *proto {
	c.forget(0)
	c.emit(instruction{op: opReturn})
	p := c.proto
	p.leaf = !slices.ContainsFunc(p.code, instruction.calls)
	p.code, p.lines, p.constants = trim(c, p.code), trim(c, p.lines), trim(c, p.constants)
	p.inner, p.locals = trim(c, p.inner), trim(c, p.locals)
	c.grow(int(unsafe.Sizeof(*p)))
	c.function = c.outer
	return p
}

// trim counts a finished list, and drops its spare room.
func trim[T any](c *compiler, list []T) []T {
	c.grow(len(list) * int(unsafe.Sizeof(list[0])))
	if cap(list) > len(list)+len(list)/4+1 {
		return slices.Clone(list)
	}
	return list
}

func (c *compiler) grow(bytes int) {
	c.chunk.size += bytes
	if c.chunk.size > maxCompiled {
		c.fail("chunk takes more than 256 MiB when compiled")
	}
}

// descend goes one level deeper. The caller decrements depth when it is back.
func (c *compiler) descend() {
	c.depth++
	if c.depth > maxDepth {
		c.fail("chunk has too many syntax levels")
	}
}

func (c *compiler) tooMany(f *function, limit int, what string) {
	if f.firstLine == 0 {
		c.fail(fmt.Sprintf("main function has more than %d %s", limit, what))
	}
	c.fail(fmt.Sprintf("function at line %d has more than %d %s", f.firstLine, limit, what))
}

// accept passes the current token if it is t.
func (c *compiler) accept(t token) bool {
	if c.token != t {
		return false
	}
	c.next()
	return true
}

func (c *compiler) require(t token) {
	if c.token != t {
		c.failHere(fmt.Sprintf("'%s' expected", t))
	}
}

func (c *compiler) expect(t token) {
	c.require(t)
	c.next()
}

// expectClosing is expect for the counterpart of a token that stood in some line.
func (c *compiler) expectClosing(t, opening token, line int32) {
	if c.token != t && line != c.line {
		c.failHere(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", t, opening, line))
	}
	c.expect(t)
}

func (c *compiler) name() *symbol {
	s := c.symbol
	c.expect(tokenName)
	return s
}

// addLocal appends to the names that a statement is about to declare.
func (c *compiler) addLocal(names []*symbol, name *symbol) []*symbol {
	if len(c.active)+len(names) >= maxLocals {
		c.tooMany(c.function, maxLocals, "local variables")
	}
	return append(names, name)
}

// declare makes names visible, as the registers after those of the other locals.
func (c *compiler) declare(names ...*symbol) {
	for _, s := range names {
		s.local = &local{symbol: s, shadowed: s.local, owner: c.function, scope: c.scope, register: uint8(len(c.active)), name: len(c.locals)}
		c.locals = append(c.locals, localName{name: s.value.Text(), register: s.local.register, start: c.here()})
		c.active = append(c.active, s.local)
	}
}

// forget ends all but the first n locals.
func (c *compiler) forget(n int) {
	for _, l := range slices.Backward(c.active[n:]) {
		l.symbol.local = l.shadowed
		c.locals[l.name].end = c.here()
	}
	c.active = c.active[:n]
	c.free = n
}

func (c *compiler) openScope() {
	c.scope = &scope{outer: c.scope, first: len(c.active), loop: c.scope.loop}
}

func (c *compiler) openLoop() {
	c.openScope()
	c.scope.loop = c.scope
}

func (c *compiler) closeScope() {
	s := c.scope
	c.scope = s.outer
	c.forget(s.first)
	if s.captured {
		c.emit(instruction{op: opClose, a: uint8(s.first)})
	}
	c.landHere(s.breaks)
}

// variable returns what a name means here.
func (c *compiler) variable(s *symbol) expr {
	switch l := s.local; {
	case l == nil:
		return expr{kind: exprGlobal, index: c.constant(s.value)}
	case l.owner == c.function:
		return expr{kind: exprLocal, register: l.register}
	default:
		return expr{kind: exprUpvalue, index: int32(c.capture(c.function, l))}
	}
}

// capture returns the upvalue by which a function reaches a local of one around it.
func (c *compiler) capture(f *function, l *local) uint8 {
	if i := slices.Index(f.captured, l); i >= 0 {
		return uint8(i)
	}
	if len(f.captured) == maxUpvalues {
		c.tooMany(f, maxUpvalues, "upvalues")
	}
	added := capture{name: l.symbol.value.Text(), index: l.register, inRegister: l.owner == f.outer}
	if added.inRegister {
		l.scope.captured = true
		if l.scope.loop != nil {
			l.scope.loop.shared = true
		}
	} else {
		added.index = c.capture(f.outer, l)
	}
	c.grow(int(unsafe.Sizeof(added)))
	f.captured = append(f.captured, l)
	f.captures = append(f.captures, added)
	return uint8(len(f.captured) - 1)
}

// noteAssigned records an assignment to an upvalue, in each function through which that is reached.
func (f *function) noteAssigned(index uint8) {
	for ; !f.captures[index].assigned; f = f.outer {
		captured := &f.captures[index]
		captured.assigned = true
		if captured.inRegister {
			return
		}
		index = captured.index
	}
}

// constant returns the index of a number, a boolean, nil, or a symbol's string.
func (f *function) constant(v Value) int32 {
	const searched = 8 // so few need no map
	for i, known := range f.constants[:min(len(f.constants), searched)] {
		if known.p == v.p && known.n == v.n {
			return int32(i)
		}
	}
	key, index := constantKey{v.p, v.n}, int32(len(f.constants))
	if known, found := f.constantAt[key]; found {
		return known
	}
	if index == searched {
		f.constantAt = map[constantKey]int32{}
	}
	if index >= searched {
		f.constantAt[key] = index
	}
	f.constants = append(f.constants, v)
	return index
}
